#include "gen/CppWriter.h"
#include "gen/Text.h"

#include <algorithm>
#include <utility>

namespace onnxrule::gen {

using dsl::Node;
using dsl::Symbol;
using dsl::Syntax;

namespace {

std::string atLine(const Node &node) { return "at(" + std::to_string(node.span.line()) + ");\n"; }

void addOnce(std::vector<const Symbol *> &symbols, const Symbol *symbol) {
  if (!std::ranges::contains(symbols, symbol))
    symbols.push_back(symbol);
}

void collectVariables(const Node &target, std::vector<const Symbol *> &variables) {
  if (target.symbol)
    addOnce(variables, target.symbol);
  if (target.is(Syntax::Tuple))
    for (const Node *part : target.children)
      collectVariables(*part, variables);
}

} // namespace

std::string CppWriter::frame(const Node &node) {
  return "Frame frame(file, " + std::to_string(node.span.line()) + ");\n";
}

std::string CppWriter::declare(const Symbol &symbol, const std::string &value) {
  return "Value " + nameOf(symbol) + " = " + value + ";\n";
}

std::string CppWriter::given(const Symbol &symbol) {
  switch (symbol.role) {
  case Symbol::Operand:
    return "op.operand(" + std::to_string(symbol.position) + ")";
  case Symbol::Attribute:
    return "op.attribute(" + cppString(symbol.name) + ")";
  case Symbol::GroupRecord:
    return "op.attributes({" +
           joined(symbol.declaration->children, [](const Node *member) { return cppString(member->text()); }) + "})";
  case Symbol::TypeVariable:
    return "op.typeVariable(" + cppString(symbol.name) + ")";
  case Symbol::Opset:
    return "op.opset()";
  case Symbol::OutputCount:
    return "op.outputCount()";
  case Symbol::Hardware:
    return "hardware()";
  default:
    return "";
  }
}

std::string CppWriter::givens(const Node &node) {
  std::string code;
  dsl::walk(node, [&](const Node &use) {
    if (use.symbol && !names.contains(use.symbol))
      if (std::string value = given(*use.symbol); !value.empty())
        code += declare(*use.symbol, value);
  });
  return code;
}

std::string CppWriter::assigned(const Node &construct) {
  std::vector<const Symbol *> variables;
  dsl::walk(construct, [&](const Node &node) {
    if (node.is(Syntax::Assign))
      collectVariables(node[0], variables);
  });
  std::erase_if(variables, [&](const Symbol *variable) {
    return variable->declaration->span.text.data() >= construct.span.text.data();
  });
  return "{" + joined(variables, [&](const Symbol *variable) { return "&" + nameOf(*variable); }) + "}";
}

std::string CppWriter::bind(const Node &target, const std::string &value) {
  if (target.is(Syntax::Spread))
    return bind(target[0], value);
  if (target.is(Syntax::Index)) {
    std::string element = temporary("element");
    return "Value " + element + " = " + value + ";\nstore(" + expression(target[0]) + ", " + items(target.from(1)) +
           ", " + element + ");\n";
  }
  if (target.isWildcard())
    return "(void)(" + value + ");\n";
  if (target.is(Syntax::Name)) {
    const Symbol &symbol = *target.symbol;
    if (symbol.role == Symbol::Result)
      return declare(symbol, "op.lower(" + std::to_string(symbol.position) + ", " + value + ")");
    if (symbol.role == Symbol::BoundType)
      return declare(symbol, "op.bindType(" + cppString(symbol.name) + ", " + value + ")");
    return symbol.declaration == &target ? declare(symbol, value) : nameOf(symbol) + " = " + value + ";\n";
  }
  auto star = std::ranges::find(target.children, Syntax::Spread, &Node::kind);
  std::string parts = temporary("parts");
  std::string code = "Args " + parts + " = unpack(" + value + ", " + std::to_string(target.children.size()) +
                     (star == target.children.end() ? "" : ", " + std::to_string(star - target.children.begin())) +
                     ");\n";
  for (size_t i = 0; i < target.children.size(); ++i)
    if (!target[i].isWildcard())
      code += bind(target[i], parts + "[" + std::to_string(i) + "]");
  return code;
}

std::string CppWriter::functionBody(const Node &function) {
  const std::vector<Node *> &parameters = function[0].children;
  auto required = std::ranges::count_if(parameters, [](const Node *parameter) { return !parameter->optional(2); });
  std::string code = "expectArguments(args, " + std::to_string(required) + ", " + std::to_string(parameters.size()) +
                     ");\n" + frame(function);
  for (size_t i = 0; const Node *parameter : parameters) {
    std::string position = std::to_string(i++), value = "args[" + position + "]";
    if (parameter->optional(2))
      value = "args.size() > " + position + " ? " + value + " : " + expression((*parameter)[2]);
    code += bind((*parameter)[0], value);
  }
  return code + returning(function[1]);
}

std::string CppWriter::statements(const Node &block) {
  return joined(block.children, [&](const Node *node) { return statement(*node); }, "");
}

std::string CppWriter::returning(const Node &node) {
  if (node.is(Syntax::Match)) {
    std::string subject = temporary("subject"), code = "Value " + subject + " = " + expression(node[0]) + ";\n";
    return code + cases(node, 1, subject);
  }
  if (node.is(Syntax::If) && !node.optional(2))
    return statement(node) + "return none;\n";
  if (!node.is(Syntax::Block))
    return "return " + expression(node) + ";\n";
  if (!dsl::endsInValue(node))
    return statements(node) + "return none;\n";
  std::string code;
  for (const Node *child : node.from(0).first(node.children.size() - 1))
    code += statement(*child);
  const Node &last = *node.children.back();
  return code + (last.children.empty() ? "" : atLine(last)) + returning(last);
}

std::string CppWriter::statement(const Node &node) {
  std::string code = atLine(node);
  switch (node.kind) {
  case Syntax::Example:
    return "";
  case Syntax::Let:
  case Syntax::Assign:
  case Syntax::Lower:
    return code + bind(node[0], expression(node[1]));
  case Syntax::Verify:
    code += "verify(" + expression(node[0]);
    return code + ", " + thunk(node[1]) + ");\n";
  case Syntax::Shape: {
    std::string dims = expression(node[1]);
    if (node[0].is(Syntax::Tuple)) {
      std::string shared = temporary("dims");
      code += "Value " + shared + " = " + std::exchange(dims, shared) + ";\n";
    }
    for (const Node *result : dsl::resultsNamedBy(node))
      code += "op.shape(" + std::to_string(result->symbol->position) + ", " + dims + ");\n";
    return code;
  }
  case Syntax::LowerElements: {
    std::string element = "[&](Value position) {\n" + bind(node[1], "position");
    element += returning(node[2]) + "}";
    return code + declare(*node[0].symbol,
                          "op.lowerElements(" + std::to_string(node[0].symbol->position) + ", " + element + ")");
  }
  case Syntax::ForEach: {
    std::string item = temporary("item");
    code += "for (Value " + item + " : itemsOf(" + expression(node[1]) + ")) {\n";
    code += bind(node[0], item);
    return code + statements(node[2]) + "}\n";
  }
  case Syntax::ForRange:
    code += (node.optional(0) ? "parallelFor(" : "forLoop(") + extents(node[1]) + ", " + assigned(node[2]) + ", ";
    return code + boundBody(node[1], node[2]) + ");\n";
  case Syntax::While:
    code += "whileLoop(" + assigned(node) + ", " + thunk(node[0]);
    return code + ", " + thunk(node[1]) + ");\n";
  case Syntax::If:
    if (node.optional(2))
      break;
    code += "ifThen(" + expression(node[0]) + ", " + assigned(node);
    return code + ", " + thunk(node[1]) + ");\n";
  default:
    break;
  }
  return code + "(void)(" + expression(node) + ");\n";
}

} // namespace onnxrule::gen

#include "gen/CppWriter.h"
#include "gen/Text.h"

#include <algorithm>
#include <limits>
#include <sstream>
#include <stdexcept>

namespace onnxrule::gen {

using dsl::Node;
using dsl::Symbol;
using dsl::Syntax;

namespace {

std::string enumerator(std::string_view type) {
  std::string name(type);
  bool isWord = type == "bool" || type == "string";
  std::transform(name.begin(), isWord ? name.begin() + 1 : name.end(), name.begin(), toupper);
  return "DType::" + name;
}

std::string lambda(const std::string &body) { return "[&] {\n" + body + "}"; }

/// The function of Rule.h for an operator that C++ has no overload for, or nothing.
std::string_view functionFor(std::string_view op) {
  static const std::map<std::string_view, std::string_view> functions = {
      {"//", "floorDiv"},    {"++", "concat"},    {"..", "range"},  {"==", "equal"}, {"!=", "notEqual"},
      {"and", "logicalAnd"}, {"or", "logicalOr"}, {"??", "orElse"}, {"in", "isIn"},
  };
  auto entry = functions.find(op);
  return entry == functions.end() ? "" : entry->second;
}

std::string applied(std::string_view op, const std::string &left, const std::string &right) {
  if (op.starts_with("not"))
    return "logicalNot(" + applied("in", left, right) + ")";
  if (std::string_view function = functionFor(op); !function.empty())
    return std::string(function) + "(" + left + ", " + right + ")";
  return left + " " + std::string(op) + " " + right;
}

/// Whether staging `node` may fail, add to the program or assign.
bool hasEffects(const Node *node) {
  if (!node || node->is(Syntax::Lambda))
    return false;
  if (node->is(Syntax::Call)) {
    const Symbol *callee = (*node)[0].symbol;
    if (!callee || (callee->role != Symbol::ElementType && callee->role != Symbol::TypeVariable))
      return true;
  }
  return node->is(Syntax::Block) || std::ranges::any_of(node->children, hasEffects);
}

std::string suffixed(std::string_view name) {
  // C++ reserves names that start with `_`.
  return name.starts_with('_') ? "v" + std::string(name) + "_0" : std::string(name) + "_";
}

} // namespace

std::string globalName(const Node &declaration) {
  return suffixed(declaration.text()) + (declaration.span.file->isOwn() ? "own" : "");
}

std::string typeMask(dsl::TypeMask types) {
  if (types == dsl::allElementTypes())
    return "anyType";
  std::ostringstream text;
  text << "0x" << std::hex << types << " /* " << dsl::describeTypes(types) << " */";
  return text.str();
}

const std::string &CppWriter::nameOf(const Symbol &symbol) {
  std::string &name = names[&symbol];
  if (name.empty()) {
    int count = ++uses[symbol.name];
    name = suffixed(symbol.name) + (count > 1 ? std::to_string(count) : "");
  }
  return name;
}

std::string CppWriter::name(const Node &node) {
  const Symbol &symbol = *node.symbol;
  switch (symbol.role) {
  case Symbol::ElementType:
    return "elementType(" + enumerator(symbol.name) + ")";
  case Symbol::TypeSet:
    return "typeSet(" + typeMask(symbol.types) + ")";
  case Symbol::Builtin:
    return "function(builtin::" + std::string(symbol.name) + ")";
  case Symbol::Function:
    return "function(fn::" + globalName(*symbol.declaration) + ")";
  case Symbol::Constant:
    return "fn::" + globalName(*symbol.declaration) + "()";
  default:
    return nameOf(symbol);
  }
}

std::string CppWriter::integer(const Node &node, bool isNegated) {
  constexpr uint64_t largest = std::numeric_limits<int64_t>::max();
  uint64_t value = *dsl::integerValue(node);
  std::string sign = isNegated ? "-" : "", digits = std::to_string(value);
  if (writesFloats)
    return "real(" + sign + digits + ".0)";
  if (value <= largest)
    return "integer(" + sign + digits + ")";
  if (isNegated && value == largest + 1)
    return "integer(std::numeric_limits<int64_t>::min())";
  return sign + "unsignedInteger(" + digits + "U)";
}

std::string CppWriter::string(const Node &node) {
  if (std::optional<std::string> text = dsl::plainString(node))
    return "text(" + cppString(*text) + ")";
  return "interpolate(" + items(node.children) + ")";
}

std::string CppWriter::operand(const Node &node) {
  bool isInfix = (node.is(Syntax::Binary) && functionFor(node.text()).empty()) || node.is(Syntax::Comparison) ||
                 (node.is(Syntax::Unary) && !node[0].is(Syntax::Integer));
  return isInfix && !evaluated.contains(&node) ? "(" + expression(node) + ")" : expression(node);
}

std::string CppWriter::items(Nodes nodes) {
  return "{" + joined(nodes, [&](const Node *node) { return expression(*node); }) + "}";
}

std::string CppWriter::fields(Nodes nodes) {
  auto field = [&](const Node *node) {
    return "{" + cppString(node->is(Syntax::Named) ? node->text() : "") + ", " + expression((*node)[0]) + "}";
  };
  return "{" + joined(nodes, field) + "}";
}

std::string CppWriter::thunk(const Node &node) {
  if (node.is(Syntax::Block) || node.is(Syntax::If))
    return lambda(returning(node));
  return "[&] { return " + expression(node) + "; }";
}

// C++ leaves the order of arguments open, except in braces.
std::string CppWriter::inOrder(Nodes early, Nodes late, const Write &write) {
  std::string code;
  if (std::ranges::any_of(late, hasEffects))
    for (const Node *node : early) {
      if (node && node->is(Syntax::Spread))
        node = &(*node)[0];
      if (!hasEffects(node) && !(node && node->symbol && node->symbol->role == Symbol::Var))
        continue;
      std::string first = temporary("first");
      code += "Value " + first + " = " + expression(*node) + ";\n";
      evaluated[node] = first;
    }
  return code.empty() ? write() : lambda(code + "return " + write() + ";\n") + "()";
}

std::string CppWriter::unary(const Node &node) {
  if (node.text() == "not")
    return "logicalNot(" + expression(node[0]) + ")";
  if (node.text() == "-" && node[0].is(Syntax::Integer))
    return integer(node[0], true);
  bool isPrefixed = node[0].is(Syntax::Unary);
  return std::string(node.text()) + (isPrefixed ? "(" + expression(node[0]) + ")" : operand(node[0]));
}

std::string CppWriter::binary(const Node &node) {
  std::string_view op = node.text();
  if (op == "??" && node[0].is(Syntax::Index)) {
    const Node &index = node[0];
    return inOrder(index.from(0).first(1), index.from(1), [&] {
      return "indexOr(" + expression(index[0]) + ", " + items(index.from(1)) + ", " + thunk(node[1]) + ")";
    });
  }
  if (op == "??" || op == "and" || op == "or") {
    std::string left = expression(node[0]);
    return applied(op, left, thunk(node[1]));
  }
  return inOrder(node.from(0).first(1), node.from(1), [&] {
    bool isInfix = functionFor(op).empty();
    std::string left = isInfix ? operand(node[0]) : expression(node[0]);
    return applied(op, left, isInfix ? operand(node[1]) : expression(node[1]));
  });
}

/// The links of a chain from child `link` on. Each operand is staged once.
std::string CppWriter::comparison(const Node &node, size_t link, const std::string &left) {
  std::string_view op = node[link].text();
  const Node &right = node[link + 1];
  if (link + 2 == node.children.size())
    return applied(op, left, operand(right));
  std::string middle = right.is(Syntax::Name) ? expression(right) : temporary("middle");
  std::string value = right.is(Syntax::Name) ? "" : expression(right);
  std::string chain =
      "logicalAnd(" + applied(op, left, middle) + ", [&] { return " + comparison(node, link + 2, middle) + "; })";
  return value.empty() ? chain : lambda("Value " + middle + " = " + value + ";\nreturn " + chain + ";\n") + "()";
}

std::string CppWriter::call(const Node &node) {
  const Symbol *callee = node[0].symbol;
  Nodes arguments = node[1].children, attributes = node[2].children;
  if (callee && callee->op)
    return inOrder(arguments, attributes, [&] {
      std::string code =
          "callOperator(" + cppString(callee->op->domain) + ", " + cppString(callee->name) + ", " + items(arguments);
      return code + (attributes.empty() ? "" : ", " + fields(attributes)) + ")";
    });
  if (callee && callee->role == Symbol::Builtin)
    return "call(builtin::" + std::string(callee->name) + ", " + items(arguments) + ")";
  if (callee && callee->role == Symbol::Function)
    return "call(fn::" + globalName(*callee->declaration) + ", " + items(arguments) + ")";
  return inOrder(node.from(0).first(1), arguments, [&] {
    std::string code = "call(" + expression(node[0]);
    return code + ", " + items(arguments) + ")";
  });
}

std::string CppWriter::comprehension(const Node &node) {
  std::string list = temporary("items"), code = "Value " + list + " = newList();\n", closing;
  for (const Node *clause : node.from(1)) {
    std::string item = temporary("item");
    code += "for (Value " + item + " : itemsOf(" + expression((*clause)[1]) + ")) {\n";
    code += bind((*clause)[0], item);
    if (clause->optional(2))
      code += "if (!keeps(" + expression((*clause)[2]) + ")) continue;\n";
    closing += "}\n";
  }
  return lambda(code + "push(" + list + ", " + expression(node[0]) + ");\n" + closing + "return " + list + ";\n") +
         "()";
}

/// Statements that return the value of the arms from child `arm` on.
std::string CppWriter::cases(const Node &match, size_t arm, const std::string &subject) {
  Nodes alternatives = match[arm][0].children;
  const Node &value = match[arm][1];
  if (std::ranges::any_of(alternatives, &Node::isWildcard))
    return returning(value);
  std::string condition = joined(
      alternatives,
      [&](const Node *alternative) {
        bool isSet = alternative->symbol && alternative->symbol->role == Symbol::TypeSet;
        return applied(isSet ? "in" : "==", subject, expression(*alternative));
      },
      " | ");
  if (arm + 1 == match.children.size())
    return "verify(" + condition + ", [&] { return interpolate({text(\"no case matches \"), " + subject + "}); });\n" +
           returning(value);
  std::string code = "return ifElse(" + condition + ", " + assigned(match) + ", " + thunk(value);
  return code + ", " + lambda(cases(match, arm + 1, subject)) + ");\n";
}

std::string CppWriter::extents(const Node &bounds) {
  return "{" + joined(bounds.children, [&](const Node *bound) { return expression((*bound)[1]); }) + "}";
}

std::string CppWriter::boundBody(const Node &bounds, const Node &body) {
  std::string code = "[&](Args indices) {\n";
  for (size_t i = 0; const Node *bound : bounds.children)
    code += bind((*bound)[0], "indices[" + std::to_string(i++) + "]");
  return code + returning(body) + "}";
}

std::string CppWriter::reduction(const Node &node) {
  return inOrder(node.from(1).first(2), node[0].children, [&] {
    std::string reducer(node.text());
    reducer[0] = char(toupper(reducer[0]));
    std::string code = reducer == "Tensor"   ? "makeTensor("
                       : reducer == "Reduce" ? "reduceWith(" + expression(node[2]) + ", "
                                             : "reduce(Reducer::" + reducer + ", ";
    code += extents(node[0]) + ", ";
    code += reducer == "Tensor" ? "" : optional(node.optional(1)) + ", ";
    return code + boundBody(node[0], node[3]) + ")";
  });
}

std::string CppWriter::update(const Node &node) {
  std::string code = "update({" + joined(node[0].children, [&](const Node *named) { return expression((*named)[0]); }) +
                     "}, [&](Args tensors) {\n";
  for (size_t i = 0; const Node *named : node[0].children)
    code += declare(*named->symbol, "tensors[" + std::to_string(i++) + "]");
  return code + statements(node[1]) + "return none;\n})";
}

std::string CppWriter::floats(const Node &node) {
  writesFloats = true;
  std::string code = expression(node);
  writesFloats = false;
  return code;
}

std::string CppWriter::expression(const Node &node) {
  if (auto entry = evaluated.find(&node); entry != evaluated.end())
    return entry->second;
  switch (node.kind) {
  case Syntax::Integer:
    return integer(node, false);
  case Syntax::Float:
    if (node.text() == "inf" || node.text() == "nan")
      return std::string("real(std::numeric_limits<double>::") +
             (node.text() == "inf" ? "infinity())" : "quiet_NaN())");
    return "real(" + std::string(node.text()) + ")";
  case Syntax::Bool:
    return "boolean(" + std::string(node.text()) + ")";
  case Syntax::None:
    return "none";
  case Syntax::String:
    return string(node);
  case Syntax::Text:
    return "text(" + cppString(dsl::textValue(node)) + ")";
  case Syntax::Name:
    return name(node);
  case Syntax::Spread:
    return "spread(" + expression(node[0]) + ")";
  case Syntax::List:
    return "list(" + items(node.children) + ")";
  case Syntax::Tuple:
    return "tuple(" + items(node.children) + ")";
  case Syntax::Record:
    return "record(" + fields(node.children) + ")";
  case Syntax::Comprehension:
    return comprehension(node);
  case Syntax::Lambda:
    return "closure([=](Args args) {\n" + functionBody(node) + "})";
  case Syntax::Block:
  case Syntax::Match:
    return lambda(returning(node)) + "()";
  case Syntax::If: {
    std::string code = expression(node[0]) + ", " + assigned(node) + ", ";
    if (!node.optional(2))
      return "(ifThen(" + code + thunk(node[1]) + "), none)";
    code += thunk(node[1]);
    return "ifElse(" + code + ", " + thunk(node[2]) + ")";
  }
  case Syntax::Unary:
    return unary(node);
  case Syntax::Binary:
    return binary(node);
  case Syntax::Comparison:
    return inOrder(node.from(0).first(1), node.from(1), [&] { return comparison(node, 1, operand(node[0])); });
  case Syntax::Call:
    return call(node);
  case Syntax::Index:
    return inOrder(node.from(0).first(1), node.from(1),
                   [&] { return "index(" + expression(node[0]) + ", " + items(node.from(1)) + ")"; });
  case Syntax::Slice:
    return inOrder(node.from(0).first(node.optional(2) ? 2 : 1), node.from(node.optional(2) ? 2 : 1), [&] {
      return "slice(" + joined(node.children, [&](const Node *part) { return optional(part); }) + ")";
    });
  case Syntax::Field:
    return "field(" + expression(node[0]) + ", " + cppString(node.text()) + ")";
  case Syntax::Reduction:
    return reduction(node);
  case Syntax::Update:
    return update(node);
  default:
    throw std::logic_error("not an expression: " + std::string(node.span.text));
  }
}

} // namespace onnxrule::gen

// The C++ file for one rule file: its functions, the bodies and descriptors of its operators, and its rewrites.
#include "gen/CppWriter.h"
#include "gen/Emitters.h"
#include "gen/Text.h"

#include <filesystem>

namespace onnxrule::gen {
namespace {

using dsl::Node;
using dsl::Symbol;
using dsl::Syntax;

std::string origin(const Node &declaration) {
  std::string path = cppString(declaration.span.file->path);
  return "// " + path.substr(1, path.size() - 2) + ":" + std::to_string(declaration.span.line()) + "\n";
}

std::string location(const Node &declaration) {
  return ".file = file, .line = " + std::to_string(declaration.span.line());
}

std::string flag(std::string_view name, bool isSet) { return isSet ? ", ." + std::string(name) + " = true" : ""; }

/// Declares the array `name`, and adds the designated initializer that refers to it. C++ has no empty arrays.
template <typename Items, typename Describe>
std::string table(std::string_view type, const std::string &name, const Items &items, Describe describe,
                  std::string_view member, std::string &initializers) {
  if (items.empty())
    return "";
  initializers += ", ." + std::string(member) + " = " + name;
  return "constexpr " + std::string(type) + " " + name + "[] = {\n" + joined(items, describe, ",\n") + ",\n};\n";
}

// Functions and constants.

std::string prototype(const Node &declaration) {
  return "Value " + globalName(declaration.text()) + (declaration.is(Syntax::Function) ? "(Args args)" : "()");
}

/// Each file declares just what it uses, so that a new function elsewhere rebuilds nothing here.
std::string prototypes(const dsl::RuleFile &file) {
  std::set<std::string> lines;
  auto collect = [&](const Node &node) {
    if (node.symbol && (node.symbol->role == Symbol::Function || node.symbol->role == Symbol::Constant))
      lines.insert(prototype(*node.symbol->declaration) + ";\n");
  };
  for (const Node *declaration : file.declarations)
    dsl::walk(*declaration, collect);
  for (const dsl::Version *version : file.versions)
    for (const Node *group : version->groups)
      dsl::walk(*group, collect);
  return joined(lines, std::identity(), "");
}

std::string definition(const Node &declaration) {
  std::string body = declaration.is(Syntax::Function)
                         ? CppWriter().functionBody(declaration)
                         : CppWriter::frame(declaration) + CppWriter().returning(declaration[0]);
  return "\n" + origin(declaration) + indented(prototype(declaration) + " {\n" + body + "}\n");
}

// Operators.

std::string namespaceOf(const dsl::Version &version) {
  return "op_" + std::string(version.op->name) + "_" + std::to_string(version.since);
}

std::string constraint(const dsl::ElementConstraint &element) {
  return element.variable.empty() ? "{.types = " + typeMask(element.types) + "}"
                                  : "{.name = " + cppString(element.variable) + "}";
}

std::string parameter(const dsl::Port &port) {
  static constexpr const char *containers[] = {"Container::Tensor",   "Container::Sequence",
                                               "Container::Optional", "Container::OptionalSequence",
                                               "Container::Map",      "Container::Any"};
  return "{.name = " + cppString(port.name) + ", .container = " + containers[int(port.container)] +
         ", .element = " + constraint(port.element) +
         (port.container == dsl::Container::Map ? ", .key = " + constraint(port.key) : "") +
         flag("isOptional", port.isOptional) + flag("isVariadic", port.isVariadic) +
         flag("isPromoted", port.isPromoted) + "}";
}

std::string attributeDescriptor(const dsl::Attribute &attribute, std::string &tables) {
  std::string kind(dsl::nameOf(attribute.kind));
  kind[0] = char(toupper(kind[0]));
  std::string code = "{.name = " + cppString(attribute.name) + ", .kind = AttributeKind::" + kind +
                     flag("isList", attribute.isList) + flag("isOptional", attribute.isOptional);
  tables += table("std::string_view", "choices_" + std::string(attribute.name), attribute.choices, cppString, "choices",
                  code);
  if (const Node *value = attribute.defaultValue()) {
    bool isFloat = attribute.kind == dsl::AttributeKind::Float;
    code += ", .defaultValue = [] { return " + (isFloat ? CppWriter().floats(*value) : CppWriter().expression(*value)) +
            "; }";
  }
  return code + "}";
}

std::string descriptor(const dsl::Version &version) {
  std::string members = ".domain = " + cppString(version.op->domain) + ", .name = " + cppString(version.op->name) +
                        ", .since = " + std::to_string(version.since) +
                        (version.until ? ", .until = " + std::to_string(*version.until) : "") +
                        flag("isInternal", version.isInternal) + flag("isRandom", version.isRandom);
  auto variable = [](const dsl::TypeVariable &variable) {
    return "{" + cppString(variable.name) + ", " + typeMask(variable.types) + "}";
  };
  std::string choices;
  auto attribute = [&](const dsl::Attribute &attribute) { return attributeDescriptor(attribute, choices); };
  std::string code = table("TypeVariable", "typeVariables", version.typeVariables, variable, "typeVariables", members);
  code += table("Parameter", "operands", version.operands, parameter, "operands", members);
  code += table("AttributeDescriptor", "attributes", version.attributes, attribute, "attributes", members);
  code += table("Parameter", "results", version.results, parameter, "results", members);
  return indented(choices + code + "constexpr Descriptor descriptor = {\n" + members + ",\n" + location(*version.node) +
                  ", .body = body,\n};\n");
}

// Rewrites.

/// Writes the statements that return `none` unless a pattern matches, and that declare its names.
class PatternWriter {
public:
  explicit PatternWriter(CppWriter &writer) : writer(writer) {}

  void matchCall(const Node &pattern, const std::string &call) {
    bool takesRest = false;
    for (size_t i = 0; const Node *operand : pattern[4].children) {
      takesRest = operand->is(Syntax::OperandPattern) && operand->optional(2) && (*operand)[2].text() == "...";
      std::string position = std::to_string(i++);
      takesRest ? matchRest(*operand, call, position)
                : matchOperand(*operand, call + ".listedOperand(" + position + ")");
    }
    if (!takesRest)
      failIf("!" + call + ".endsAt(" + std::to_string(pattern[4].children.size()) + ")");
    matchAttributes(pattern[5], call);
  }

  void bind(const Node *name, const std::string &value, bool isOperand) {
    if (!name || !name->symbol)
      return;
    if (bound.insert(name->symbol).second)
      code += writer.declare(*name->symbol, value);
    else if (const std::string &earlier = writer.nameOf(*name->symbol); isOperand)
      failIf(earlier + ".object != " + value + ".object");
    else
      failIf("!holds(equal(" + earlier + ", " + value + "))");
  }

  void failIf(const std::string &condition) { code += "if (" + condition + ") return none;\n"; }

  std::string code;

private:
  void matchOperand(const Node &pattern, const std::string &value) {
    if (pattern.is(Syntax::OperandPattern)) {
      bool mustBeKnown = pattern.optional(0), mayBeAbsent = pattern.optional(2);
      if (mustBeKnown)
        failIf((mayBeAbsent ? "!" + value + ".isNone() && " : "") + "!isKnown(" + value + ")");
      else if (!mayBeAbsent)
        failIf(value + ".isNone()");
      return bind(&pattern[1], value, true);
    }
    const dsl::Operator &op = *pattern[3].symbol->op;
    std::string producer = writer.temporary("producer");
    code += "const Call *" + producer + " = producerOf(" + value + ", " + cppString(op.domain) + ", " +
            cppString(op.name) + (pattern.optional(0) || pattern.optional(2) ? ", true);\n" : ", false);\n");
    failIf("!" + producer);
    bind(pattern.optional(1), value, true);
    matchCall(pattern, "(*" + producer + ")");
  }

  void matchRest(const Node &pattern, const std::string &call, const std::string &first) {
    std::string rest = writer.temporary("rest"), operand = call + ".listedOperand(i)";
    code += "Value " + rest + " = newList();\nfor (size_t i = " + first + "; !" + call + ".endsAt(i); ++i) {\n";
    if (pattern.optional(0))
      failIf("!isKnown(" + operand + ")");
    code += "push(" + rest + ", " + operand + ");\n}\n";
    bind(&pattern[1], rest, true);
  }

  void matchAttributes(const Node &patterns, const std::string &call) {
    std::vector<std::string> named;
    for (const Node *pattern : patterns.children) {
      if (pattern->is(Syntax::Fields))
        continue;
      named.push_back(cppString(pattern->text()));
      std::string value = call + ".attribute(" + named.back() + ")";
      if (pattern->optional(0))
        failIf("!holds(equal(" + value + ", " + writer.expression((*pattern)[0]) + "))");
      bind(pattern->optional(1) ? pattern->optional(1) : pattern, value, false);
    }
    for (const Node *pattern : patterns.children)
      if (pattern->is(Syntax::Fields))
        bind(&(*pattern)[0], call + ".attributesExcept({" + joined(named, std::identity()) + "})", false);
  }

  CppWriter &writer;
  std::set<const Symbol *> bound;
};

std::string rewriteFunction(const Node &rewrite) {
  CppWriter writer;
  PatternWriter pattern(writer);
  pattern.code = CppWriter::frame(rewrite) + writer.givens(rewrite);
  pattern.bind(rewrite[0].optional(1), "root.result()", true);
  pattern.matchCall(rewrite[0], "root");
  if (rewrite.optional(1))
    pattern.failIf("!holds(" + writer.expression(rewrite[1]) + ")");
  return "\n" + origin(rewrite) +
         indented("Value rewrite_" + std::string(rewrite.text()) + "(const Call &root) {\n" + pattern.code +
                  writer.returning(rewrite[2]) + "}\n");
}

std::string rewriteDescriptor(const Node *rewrite) {
  const dsl::Operator &root = *(*rewrite)[0][3].symbol->op;
  return "{.name = " + cppString(rewrite->text()) + ", .domain = " + cppString(root.domain) +
         ", .root = " + cppString(root.name) + ", " + location(*rewrite) + ", .apply = rewrite_" +
         std::string(rewrite->text()) + "}";
}

std::string ruleSetDeclaration(const dsl::RuleFile &file) { return "extern const RuleSet file_" + outputName(file); }

} // namespace

std::string outputName(const dsl::RuleFile &file) {
  std::string name = std::filesystem::path(file.source.path).replace_extension().string();
  for (char &character : name)
    character = std::isalnum(character & 0xFF) ? character : '_';
  return std::isdigit(name[0]) ? "_" + name : name;
}

std::string emitCppBody(const dsl::Version &version) {
  CppWriter writer;
  std::string code = CppWriter::frame(*version.node) + writer.givens(version.body());
  if (version.hasStatements())
    code += joined(version.body().children, [&](const Node *statement) { return writer.statement(*statement); }, "");
  else
    code += "op.lowerAll(" + writer.expression(version.body()) + ");\n";
  return origin(*version.node) + indented("void body(Call &op) {\n" + code + "}\n");
}

std::string emitCpp(const dsl::RuleFile &file) {
  std::string functions, rules;
  std::vector<const Node *> rewrites;
  for (const dsl::Version *version : file.versions)
    rules += "\nnamespace " + namespaceOf(*version) + " {\n" + emitCppBody(*version) + descriptor(*version) +
             "} // namespace " + namespaceOf(*version) + "\n";
  for (const Node *declaration : file.declarations) {
    if (declaration->is(Syntax::Function) || declaration->is(Syntax::Constant))
      functions += definition(*declaration);
    if (declaration->is(Syntax::Rewrite)) {
      rewrites.push_back(declaration);
      rules += rewriteFunction(*declaration);
    }
  }
  auto reference = [](const dsl::Version *version) { return namespaceOf(*version) + "::descriptor"; };
  std::string members, tables = table("Descriptor", "operators", file.versions, reference, "operators", members);
  tables += table("Rewrite", "rewrites", rewrites, rewriteDescriptor, "rewrites", members);

  return "// Generated by onnxgen. Edit the rule file instead.\n#include \"gen/stage/Rule.h\"\n\n#include <limits>\n\n"
         "namespace onnxrule::rules {\nusing namespace stage;\n\nconstexpr const char *file = " +
         cppString(file.source.path) + ";\n\nnamespace fn {\n" + prototypes(file) + functions +
         "} // namespace fn\n\nnamespace {\n" + rules + "\n" + indented(tables) + "} // namespace\n\n" +
         ruleSetDeclaration(file) + " = {" + members.erase(0, 2) + "};\n\n} // namespace onnxrule::rules\n";
}

std::string emitRegistration(const dsl::Database &database) {
  auto declaration = [](const dsl::RuleFile &file) { return ruleSetDeclaration(file) + ";\n"; };
  auto addition = [](const dsl::RuleFile &file) { return "  registry.add(file_" + outputName(file) + ");\n"; };
  return "// Generated by onnxgen.\n#include \"gen/Rules.h\"\n#include \"gen/stage/Registry.h\"\n\n"
         "namespace onnxrule::rules {\nusing namespace stage;\n\n" +
         joined(database.files, declaration, "") + "\nvoid registerAll(Registry &registry) {\n" +
         joined(database.files, addition, "") + "}\n\n} // namespace onnxrule::rules\n";
}

} // namespace onnxrule::gen

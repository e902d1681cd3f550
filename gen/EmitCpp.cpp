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
  return "Value " + globalName(declaration) + (declaration.is(Syntax::Function) ? "(Args args)" : "()");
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

std::string rewriteFunction(const Node &rewrite) {
  return "\n" + origin(rewrite) +
         indented("Value rewrite_" + std::string(rewrite.text()) + "(const Call &root) {\n" + rewriteBody(rewrite) +
                  "}\n");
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

void checkOutputNames(const std::vector<const dsl::RuleFile *> &files) {
  std::map<std::string, const dsl::RuleFile *> names;
  for (const dsl::RuleFile *file : files)
    if (auto [other, isNew] = names.emplace(outputName(*file), file); !isNew)
      throw std::runtime_error(file->source.path + " and " + other->second->source.path + " would both be written to " +
                               other->first + ".cpp; rename one");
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
  std::string members = ".libraryPath = " + cppString(file.source.libraryPath);
  std::string tables = table("Descriptor", "operators", file.versions, reference, "operators", members);
  tables += table("Rewrite", "rewrites", rewrites, rewriteDescriptor, "rewrites", members);

  return "// Generated by onnxgen. Edit the rule file instead.\n#include \"gen/stage/Rule.h\"\n\n#include <limits>\n\n"
         "namespace onnxrule::rules {\nusing namespace stage;\n\nconstexpr const char *file = " +
         cppString(file.source.path) + ";\n\nnamespace fn {\n" + prototypes(file) + functions +
         "} // namespace fn\n\nnamespace {\n" + rules + "\n" + indented(tables) + "} // namespace\n\n" +
         ruleSetDeclaration(file) + " = {" + members + "};\n\n} // namespace onnxrule::rules\n";
}

std::string emitRegistration(const std::vector<const dsl::RuleFile *> &files) {
  auto declaration = [](const dsl::RuleFile *file) { return ruleSetDeclaration(*file) + ";\n"; };
  auto address = [](const dsl::RuleFile *file) { return "  &file_" + outputName(*file) + ",\n"; };
  return "// Generated by onnxgen.\n#include \"gen/stage/Descriptor.h\"\n\n"
         "namespace onnxrule::rules {\nusing namespace stage;\n\n" +
         joined(files, declaration, "") + "\nconstexpr const RuleSet *sets[] = {\n" + joined(files, address, "") +
         "};\n\nextern \"C\" [[gnu::visibility(\"default\")]] const RuleSets onnxrule_rule_sets = sets;\n\n"
         "} // namespace onnxrule::rules\n";
}

} // namespace onnxrule::gen

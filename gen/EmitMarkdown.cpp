// The operator reference.
#include "gen/Emitters.h"
#include "gen/Text.h"

#include <algorithm>
#include <llvm/ADT/STLExtras.h>

namespace onnxrule::gen {
namespace {

using dsl::Node;

/// Keeps `text` inside one cell of a table.
std::string cell(std::string_view text) {
  std::string result;
  for (char character : text)
    result += character == '|' ? "\\|" : std::string(1, character == '\n' ? ' ' : character);
  return result;
}

std::string code(std::string_view text) { return "`" + cell(text) + "`"; }

std::string opsetsOf(const dsl::Version &first, const dsl::Version &last) {
  std::string since = std::to_string(first.since);
  if (!last.until)
    return since + " and later";
  return *last.until == first.since + 1 ? since : since + " to " + std::to_string(*last.until - 1);
}

std::string row(std::string_view role, const Node &node, std::string_view type, const std::string &note) {
  std::string documentation = cell(node.span.documentation());
  return "| " + std::string(role) + " | " + code(node.text()) + " | " + code(type) + " | " + note +
         (note.empty() || documentation.empty() ? "" : ". ") + documentation + " |\n";
}

std::string portRow(std::string_view role, const dsl::Port &port) {
  return row(role, *port.node, port.typeText(),
             port.isOptional   ? "May be left out"
             : port.isVariadic ? "Any number"
                               : "");
}

std::string sectionOf(const dsl::Version &version, const std::string &examples) {
  std::string text = "\n### Opset " + opsetsOf(version, version) + "\n\n";
  if (std::string documentation = version.node->span.documentation(); !documentation.empty())
    text += documentation + "\n\n";
  text += "Defined in " + code(version.node->span.file->path) + ".\n\n| | Name | Type | Notes |\n|---|---|---|---|\n";
  for (const dsl::Port &operand : version.operands)
    text += portRow("Operand", operand);
  for (const dsl::Attribute &attribute : version.attributes)
    text += row("Attribute", *attribute.node, attribute.typeText(),
                attribute.defaultValue() ? "Default " + code(attribute.defaultValue()->span.text)
                : attribute.isOptional   ? "May be left out"
                                         : "Required");
  for (const dsl::Port &result : version.results)
    text += portRow("Result", result);
  for (const dsl::TypeVariable &variable : version.typeVariables)
    text += row("Type", *variable.node, dsl::describeTypes(variable.types), "");
  return examples.empty() ? text : text + "\n```\n" + examples + "```\n";
}

std::string anchorOf(const dsl::Operator &op) {
  std::string anchor = op.qualifiedName();
  std::erase(anchor, '.');
  std::ranges::transform(anchor, anchor.begin(), tolower);
  return anchor;
}

} // namespace

std::string emitMarkdown(const dsl::Database &database) {
  std::map<const dsl::Version *, std::string> examples;
  for (const dsl::RuleFile &file : database.files)
    dsl::forEachExample(file, [&](const Node &example, const dsl::Version *enclosing) {
      examples[&dsl::exampleVersion(*example[0][0].symbol->op, enclosing)] += std::string(example.span.text) + "\n";
    });
  std::map<std::pair<std::string_view, std::string_view>, const dsl::Operator *> sorted;
  for (const dsl::RuleFile &file : database.files)
    for (const dsl::Version *version : file.versions)
      if (file.isNamed && !version->isInternal)
        sorted[{version->op->domain, version->op->name}] = version->op;

  std::string overview = "# Operators\n\n`onnxgen docs` writes this page from the rules.\n\n"
                         "| Operator | Opsets | Summary |\n|---|---|---|\n";
  std::string sections;
  for (const auto &[key, op] : sorted) {
    overview += "| [" + op->qualifiedName() + "](#" + anchorOf(*op) + ") | " +
                opsetsOf(*op->versions.front(), op->newest()) + " | " +
                cell(firstSentence(op->newest().node->span.documentation())) + " |\n";
    sections += "\n## " + op->qualifiedName() + "\n";
    for (const dsl::Version *version : llvm::reverse(op->versions))
      sections += sectionOf(*version, examples[version]);
  }
  return overview + sections;
}

} // namespace onnxrule::gen

#include "gen/lsp/Document.h"

#include "dsl/Format.h"
#include "gen/Files.h"
#include "gen/Text.h"

#include <llvm/ADT/StringExtras.h>

namespace onnxrule::gen::lsp {
namespace {

using dsl::Node;
using dsl::Symbol;
using dsl::Syntax;
using Kind = protocol::CompletionItemKind;

/// The protocol counts columns in units of UTF-16.
int unitsOf(char byte) { return (byte & 0xC0) == 0x80 ? 0 : (byte & 0xF8) == 0xF0 ? 2 : 1; }

protocol::Position positionOf(const dsl::SourceFile &file, const char *place) {
  size_t line = file.lineOf(place);
  int column = 0;
  for (const char *byte = file.line(line).begin(); byte != place; ++byte)
    column += unitsOf(*byte);
  return {int(line) - 1, column};
}

protocol::Range rangeOf(dsl::Span span) {
  return {positionOf(*span.file, span.text.begin()), positionOf(*span.file, span.text.end())};
}

protocol::Location locationOf(dsl::Span span) {
  return {llvm::cantFail(protocol::URIForFile::fromFile(span.file->path)), rangeOf(span)};
}

std::string validText(const std::string &text) { return llvm::json::fixUTF8(text); }

bool holds(dsl::Span span, const char *place) { return span.text.begin() <= place && place <= span.text.end(); }

/// A declaration without its body.
std::string headOf(const Node &declaration) {
  std::string_view text = declaration.span.text;
  if (declaration.is(Syntax::Operator) || declaration.is(Syntax::Function))
    text = {text.begin(), declaration.children.back()->span.text.begin()};
  else if (declaration.is(Syntax::Name))
    text = declaration.span.file->line(declaration.span.line());
  return validText(llvm::StringRef(text).ltrim().rtrim("= \n").str());
}

std::string describeBuiltIn(const Symbol &symbol) {
  if (symbol.role != Symbol::Builtin)
    return std::string(symbol.name) + (symbol.role == Symbol::ElementType ? ": an element type" : ": built in");
  auto parameters = dsl::split(dsl::builtins()[symbol.position].parameters, ' ');
  return "fn " + std::string(symbol.name) + "(" + joined(parameters, std::identity()) + ")";
}

/// The operator whose attributes `node` lists, if it is a call or a pattern.
const dsl::Operator *calleeOf(const Node &node) {
  const Symbol *callee = node.is(Syntax::Call)          ? node[0].symbol
                         : node.is(Syntax::CallPattern) ? node[3].symbol
                                                        : nullptr;
  return callee ? callee->op : nullptr;
}

protocol::CompletionItem itemFor(const Symbol &symbol) {
  bool isCallable = symbol.role == Symbol::Function || symbol.role == Symbol::Builtin || symbol.op;
  protocol::CompletionItem item(symbol.name, isCallable          ? Kind::Function
                                             : symbol.types      ? Kind::TypeParameter
                                             : symbol.isGlobal() ? Kind::Constant
                                                                 : Kind::Variable);
  const Node *declaration = symbol.op ? symbol.op->newest().node : symbol.declaration;
  item.detail = declaration ? onOneLine(headOf(*declaration)) : describeBuiltIn(symbol);
  if (declaration && !declaration->span.documentation().empty())
    item.documentation = {protocol::MarkupKind::Markdown, validText(declaration->span.documentation())};
  return item;
}

} // namespace

Document::Document(const std::string &path, const std::string &text)
    : database(withLibrary({{path, text}})), file(*std::ranges::find(database.files, true, &dsl::RuleFile::isNamed)) {
  database.addWarnings();
}

const char *Document::placeOf(protocol::Position position) const {
  if (position.line < 0 || size_t(position.line) >= file.source.lineCount())
    return std::string_view(file.source.text).end();
  std::string_view line = file.source.line(position.line + 1);
  return std::ranges::find_if(line, [&](char byte) { return (position.character -= unitsOf(byte)) < 0; });
}

std::vector<const Node *> Document::nodesAround(const char *place) const {
  std::vector<const Node *> nodes;
  for (std::span<Node *const> level = file.declarations;;) {
    auto inner = std::ranges::find_if(
        level, [&](const Node *node) { return node && !node->span.text.empty() && holds(node->span, place); });
    if (inner == level.end())
      return nodes;
    level = nodes.emplace_back(*inner)->children;
  }
}

std::vector<protocol::Diagnostic> Document::diagnostics() const {
  std::vector<protocol::Diagnostic> results;
  for (dsl::Diagnostic &found : database.diagnostics.sorted()) {
    // A mistake inside another file's function is shown at this file's call of it.
    std::vector<dsl::Remark> remarks = found.notes;
    remarks.insert(remarks.begin(), found.what);
    auto here = std::ranges::find(remarks, &file.source, [](const dsl::Remark &remark) { return remark.span.file; });
    if (here == remarks.end())
      continue;
    protocol::Diagnostic &result = results.emplace_back(protocol::Diagnostic{
        rangeOf(here->span),
        found.isWarning ? protocol::DiagnosticSeverity::Warning : protocol::DiagnosticSeverity::Error, "onnxgen",
        validText(found.what.message)});
    remarks.erase(here);
    result.relatedInformation.emplace();
    for (const dsl::Remark &remark : remarks)
      result.relatedInformation->emplace_back(locationOf(remark.span), validText(remark.message));
  }
  return results;
}

std::optional<Document::Meaning> Document::meaningAt(protocol::Position position) const {
  const char *place = placeOf(position);
  std::vector<const Node *> nodes = nodesAround(place);
  if (nodes.empty() || !holds(nodes.back()->label, place))
    return std::nullopt;
  const Node &node = *nodes.back();
  if (node.is(Syntax::Named) || node.is(Syntax::AttributePattern))
    if (const dsl::Operator *op = calleeOf(*nodes.end()[-3]))
      if (const dsl::Attribute *attribute = findNamed(op->newest().attributes, node.text()))
        return Meaning{node.label, {attribute->node}};
  if (node.is(Syntax::NamedType))
    for (const dsl::Version *version : file.versions)
      if (const dsl::TypeVariable *variable = findNamed(version->typeVariables, node.text());
          variable && version->node == nodes.front())
        return Meaning{node.label, {variable->node}};
  const Symbol *symbol = node.symbol         ? node.symbol
                         : nodes.size() == 1 ? database.findGlobal(node.label, file.domain)
                                             : database.globalUsedBy(node);
  if (!symbol)
    return std::nullopt;
  if (!symbol->declaration)
    return Meaning{node.label, {}, describeBuiltIn(*symbol)};
  if (!symbol->op)
    return Meaning{node.label, {symbol->declaration}};
  Meaning meaning{node.label};
  for (const dsl::Version *version : llvm::reverse(symbol->op->versions))
    meaning.declarations.push_back(version->node);
  return meaning;
}

std::optional<protocol::Hover> Document::hover(protocol::Position position) const {
  std::optional<Meaning> meaning = meaningAt(position);
  if (!meaning)
    return std::nullopt;
  const Node *declaration = meaning->declarations.empty() ? nullptr : meaning->declarations.front();
  protocol::Hover result(rangeOf(meaning->name));
  result.contents.value = "```onnxrule\n" + (declaration ? headOf(*declaration) : meaning->builtIn) + "\n```\n" +
                          (declaration ? validText(declaration->span.documentation()) : "");
  return result;
}

std::vector<protocol::Location> Document::definitions(protocol::Position position) const {
  std::vector<protocol::Location> locations;
  for (Meaning meaning = meaningAt(position).value_or(Meaning()); const Node *node : meaning.declarations)
    locations.push_back(locationOf(node->label));
  return locations;
}

std::vector<protocol::CompletionItem> Document::completions(protocol::Position position) const {
  const char *place = placeOf(position);
  llvm::StringRef before(file.source.text.data(), place - file.source.text.data());
  while (!before.empty() && (llvm::isAlnum(before.back()) || before.back() == '_'))
    before = before.drop_back();

  std::map<std::string_view, protocol::CompletionItem> items;
  if (before.ends_with(".") && !before.ends_with("..")) {
    for (const dsl::BuiltinField &field : dsl::builtinFields())
      (items[field.name] = {field.name, Kind::Field}).detail = field.result;
    return {llvm::make_second_range(items).begin(), llvm::make_second_range(items).end()};
  }
  for (std::string_view word :
       dsl::split("op fn rewrite type const attrs domain example internal random since until let "
                  "var if else match for while parallel verify shape lower when update reduce "
                  "known shared promote true false none",
                  ' '))
    items[word] = {word, Kind::Keyword};
  for (const auto &[name, symbol] : database.globals)
    items[name] = itemFor(*symbol);
  std::vector<const Node *> nodes = nodesAround(place);
  // A local is in scope from its name to the end of the block or declaration around that.
  for (const Symbol &symbol : database.symbols) {
    const Node *declaration = symbol.isGlobal() ? nullptr : symbol.declaration;
    if (nodes.empty() || !declaration || declaration->span.file != &file.source ||
        declaration->label.text.end() >= place || !holds(nodes.front()->span, declaration->label.text.end()))
      continue;
    if (std::ranges::all_of(nodesAround(declaration->label.text.end()),
                            [&](const Node *outer) { return !outer->is(Syntax::Block) || holds(outer->span, place); }))
      items[symbol.name] = itemFor(symbol);
  }
  for (const Node *node : nodes)
    if (const dsl::Operator *op = calleeOf(*node); op && std::string_view(node->span.text.begin(), place).contains(';'))
      for (const dsl::Attribute &attribute : op->newest().attributes)
        (items[attribute.name] = {attribute.name, Kind::Property}).detail = headOf(*attribute.node);
  return {llvm::make_second_range(items).begin(), llvm::make_second_range(items).end()};
}

std::vector<protocol::TextEdit> Document::formatting() const {
  dsl::Diagnostics ignored;
  std::optional<std::string> text = dsl::format(file.source, ignored);
  if (!text || *text == file.source.text)
    return {};
  return {{rangeOf({&file.source, file.source.text}), *text}};
}

} // namespace onnxrule::gen::lsp

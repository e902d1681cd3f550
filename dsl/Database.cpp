#include "dsl/Database.h"

#include <algorithm>

namespace onnxrule::dsl {

std::string_view nameOf(AttributeKind kind) {
  static constexpr std::string_view names[] = {"int", "float", "bool", "string", "type", "tensor", "graph"};
  return names[static_cast<size_t>(kind)];
}

bool Version::hasStatements() const {
  return body().is(Syntax::Block) &&
         (std::ranges::any_of(body().children,
                              [](const Node *statement) {
                                return statement->is(Syntax::Shape) || statement->is(Syntax::Lower) ||
                                       statement->is(Syntax::LowerElements) || statement->is(Syntax::Example);
                              }) ||
          !endsInValue(body()));
}

std::string_view Version::signature() const {
  std::string_view text = node->span.text.substr(0, body().span.text.data() - node->span.text.data());
  return text.substr(0, text.find_last_not_of("= \t\n") + 1);
}

void Database::addFile(std::string path, std::string text) {
  RuleFile &file = files.emplace_back(std::move(path), std::move(text));
  file.declarations = parse(file.source, nodes, diagnostics);
}

void Database::analyze() {
  declareGlobals(*this);
  resolveNames(*this);
  if (checkCycles(*this))
    checkKinds(*this);
}

const Symbol *Database::findGlobal(std::string_view name, std::string_view domain) const {
  const Symbol *best = nullptr;
  auto [first, last] = globals.equal_range(name);
  for (auto entry = first; entry != last; ++entry) {
    const Symbol *symbol = entry->second;
    if (symbol->op && symbol->op->domain == domain)
      return symbol;
    if (!best || (symbol->op && symbol->op->domain.empty()))
      best = symbol;
  }
  return best;
}

std::vector<std::string_view> Database::globalNames() const {
  std::vector<std::string_view> names;
  for (const auto &[name, symbol] : globals)
    names.push_back(name);
  return names;
}

void forEachExample(const RuleFile &file, const std::function<void(const Node &, const Version *)> &visit) {
  for (const Version *version : file.versions)
    if (version->body().is(Syntax::Block))
      for (const Node *statement : version->body().children)
        if (statement->is(Syntax::Example))
          visit(*statement, version);
  for (const Node *declaration : file.declarations)
    if (declaration->is(Syntax::Example))
      visit(*declaration, nullptr);
}

const Version &exampleVersion(const Operator &called, const Version *enclosing) {
  return enclosing && enclosing->op == &called ? *enclosing : called.newest();
}

} // namespace onnxrule::dsl

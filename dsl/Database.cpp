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

Database::Database(const std::vector<Input> &inputs) {
  for (const Input &input : inputs) {
    RuleFile &file = files.emplace_back(input);
    file.declarations = parse(file.source, nodes, diagnostics);
  }
  declareGlobals(*this);
  resolveNames(*this);
  if (checkCycles(*this))
    checkKinds(*this);
}

void Database::addWarnings() {
  if (diagnostics.count() > 0)
    return;
  warnOfUnusedNames(*this);
  warnOfFutileRewrites(*this);
}

Symbol *Database::findGlobal(Span name, std::string_view domain) const {
  auto preference = [&](const Symbol *symbol) {
    return std::tuple(symbol->isOwn(), symbol->op && symbol->op->domain == domain,
                      symbol->op && symbol->op->domain.empty());
  };
  Symbol *best = nullptr;
  auto [first, last] = globals.equal_range(name.text);
  for (auto entry = first; entry != last; ++entry)
    if (Symbol *symbol = entry->second;
        (name.file->isOwn() || !symbol->isOwn()) && (!best || preference(symbol) > preference(best)))
      best = symbol;
  return best;
}

const Symbol *Database::globalUsedBy(const Node &node) const {
  if (node.symbol)
    return node.symbol->isGlobal() ? node.symbol : nullptr;
  return node.is(Syntax::Name) || node.is(Syntax::NamedType) ? findGlobal(node.label) : nullptr;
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

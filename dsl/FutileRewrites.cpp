// Warns of rewrites that can never fire, and of those that undo each other. It goes by their text alone, so it speaks
// only where no `when` could make a difference.
#include "dsl/Database.h"

#include <algorithm>

namespace onnxrule::dsl {
namespace {

/// A pattern, or a right side that only calls operators on what its pattern matched.
struct Term {
  /// Null for a leaf.
  const Operator *op = nullptr;
  /// What it is called in its rewrite, if anything.
  const Symbol *name = nullptr;
  bool isKnown = false, isOptional = false, isShared = false;
  std::vector<Term> operands;
  /// The attributes that are required or given, as written.
  std::map<std::string_view, std::string_view> attributes;
};

using Bindings = std::map<const Symbol *, const Term *>;

std::optional<Term> patternTerm(const Node &node) {
  if (node.is(Syntax::OperandPattern)) {
    if (node.optional(2) && node[2].text() == "...")
      return std::nullopt;
    return Term{.name = node[1].symbol, .isKnown = bool(node.optional(0)), .isOptional = bool(node.optional(2))};
  }
  Term term{.op = node[3].symbol->op,
            .name = node.optional(1) ? node[1].symbol : nullptr,
            .isShared = node.optional(0) || node.optional(2)};
  for (const Node *operand : node[4].children) {
    std::optional<Term> part = patternTerm(*operand);
    if (!part)
      return std::nullopt;
    term.operands.push_back(std::move(*part));
  }
  for (const Node *attribute : node[5].children) {
    if (attribute->is(Syntax::Fields))
      continue;
    // A name that stands twice is a condition.
    if (const Node *name = attribute->optional(1) ? attribute->optional(1) : attribute;
        name->symbol && name->symbol->declaration != name)
      return std::nullopt;
    if (attribute->optional(0))
      term.attributes[attribute->text()] = (*attribute)[0].span.text;
  }
  return term;
}

bool isSame(const Term &left, const Term &right) {
  if (left.op != right.op)
    return false;
  return left.op ? std::ranges::equal(left.operands, right.operands, isSame) : left.name && left.name == right.name;
}

/// Whether `pattern` matches whatever `term` stands for.
bool covers(const Term &pattern, const Term &term, Bindings &bindings) {
  if (pattern.name)
    if (auto [entry, isNew] = bindings.emplace(pattern.name, &term); !isNew && !isSame(*entry->second, term))
      return false;
  if (!pattern.op)
    return (!pattern.isKnown || term.isKnown) && (pattern.isOptional || !term.isOptional);
  if (pattern.op != term.op || (term.isShared && !pattern.isShared) || term.operands.size() > pattern.operands.size() ||
      !std::ranges::includes(term.attributes, pattern.attributes))
    return false;
  for (size_t i = 0; i < pattern.operands.size(); ++i)
    if (i < term.operands.size() ? !covers(pattern.operands[i], term.operands[i], bindings)
                                 : !pattern.operands[i].isOptional)
      return false;
  return true;
}

std::optional<Term> rightSide(const Node &node, const Bindings &bindings) {
  if (node.is(Syntax::Name) && bindings.contains(node.symbol))
    return *bindings.at(node.symbol);
  if (!node.is(Syntax::Call) || !node[0].symbol || !node[0].symbol->op)
    return std::nullopt;
  Term term{.op = node[0].symbol->op};
  for (const Node *operand : node[1].children) {
    std::optional<Term> part = rightSide(*operand, bindings);
    if (!part)
      return std::nullopt;
    term.operands.push_back(std::move(*part));
  }
  for (const Node *attribute : node[2].children)
    if (attribute->is(Syntax::Named))
      term.attributes[attribute->text()] = (*attribute)[0].span.text;
  return term;
}

struct Rewrite {
  const Node &node;
  bool isNamed;
  std::optional<Term> pattern;

  /// Whether it is sure to fire on `term`.
  bool takes(const Term &term, Bindings &bindings) const {
    return pattern && !node.optional(1) && covers(*pattern, term, bindings);
  }
  std::optional<Term> appliedTo(const std::optional<Term> &term) const {
    Bindings bindings;
    return term && takes(*term, bindings) ? rightSide(node[2], bindings) : std::nullopt;
  }
  std::string_view conditionText() const { return node.optional(1) ? node[1].span.text : ""; }
};

/// Why the rewrite's own text rules it out.
std::optional<Remark> findContradiction(const Node &rewrite) {
  std::optional<Remark> found;
  const Node *condition = rewrite.optional(1);
  for (; condition;
       condition = condition->is(Syntax::Binary) && condition->text() == "and" ? &(*condition)[0] : nullptr)
    for (const Node *part : {condition, condition->text() == "and" ? &(*condition)[1] : condition})
      if (part->is(Syntax::Bool) && part->text() == "false")
        found = {part->span, "its condition is false"};
  walk(rewrite[0], [&](const Node &call) {
    if (!call.is(Syntax::CallPattern))
      return;
    if (const Port &result = call[3].symbol->op->newest().results[0];
        &call != &rewrite[0] &&
        (result.isVariadic || (result.container != Container::Tensor && result.container != Container::Any)))
      found = {call[3].span, "a nested call matches only a first result that is one tensor"};
    if (!call.optional(1) || !call[1].symbol)
      return;
    int count = 0;
    walk(rewrite[0], [&](const Node &name) { count += name.symbol == call[1].symbol; });
    if (count > 1 && &call == &rewrite[0])
      found = {call[1].span, "a node cannot use its own result"};
    else if (count > 1 && !call.optional(0) && !call.optional(2))
      found = {call[1].span, "the pattern uses this result twice, so its call must be marked 'shared'"};
  });
  return found;
}

bool preempts(const Rewrite &earlier, const Rewrite &later) {
  Bindings bindings;
  return (later.pattern && earlier.takes(*later.pattern, bindings)) ||
         (earlier.node[0].span.text == later.node[0].span.text && earlier.conditionText() == later.conditionText() &&
          earlier.node[0][3].symbol == later.node[0][3].symbol);
}

bool undoes(const Rewrite &second, const Rewrite &first) {
  std::optional<Term> result = second.appliedTo(first.appliedTo(first.pattern));
  Bindings bindings;
  return result && isSame(*result, *first.pattern) && first.takes(*result, bindings);
}

} // namespace

void warnOfFutileRewrites(Database &database) {
  // In the order in which they are tried.
  std::vector<Rewrite> rewrites;
  for (bool isOwn : {true, false})
    for (const RuleFile &file : database.files)
      for (const Node *declaration : file.declarations)
        if (declaration->is(Syntax::Rewrite) && file.source.isOwn() == isOwn)
          rewrites.push_back({*declaration, file.isNamed, patternTerm((*declaration)[0])});

  for (const Rewrite &rewrite : rewrites) {
    if (!rewrite.isNamed)
      continue;
    Span name = rewrite.node.label;
    const Rewrite *first = rewrites.data(), *end = first + rewrites.size();
    const Rewrite *earlier =
        std::find_if(first, &rewrite, [&](const Rewrite &other) { return preempts(other, rewrite); });
    const Rewrite *inverse = std::find_if(first, end, [&](const Rewrite &other) { return undoes(other, rewrite); });
    if (std::optional<Remark> reason = findContradiction(rewrite.node))
      database.diagnostics.warn(name, quoted(name.text) + " can never fire", {*reason});
    else if (earlier != &rewrite)
      database.diagnostics.warn(name, quoted(name.text) + " can never fire",
                                {{earlier->node.label, "this one comes first, and matches all that it does"}});
    else if (inverse == &rewrite)
      database.diagnostics.warn(name, quoted(name.text) + " undoes itself; give it a 'when'");
    else if (inverse != end)
      database.diagnostics.warn(name, quoted(name.text) + " is undone by " + quoted(inverse->node.text()),
                                {{inverse->node.label, "that one is here"}});
  }
}

} // namespace onnxrule::dsl

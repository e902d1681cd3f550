#include "gen/stage/values/Bounds.h"

#include "gen/stage/ExprInternal.h"
#include "gen/stage/values/Context.h"

#include <algorithm>

namespace onnxrule::stage {
namespace {

/// Each bound costs a pass over all expressions, and each step an evaluation.
constexpr int maxLearnedBounds = 64;
constexpr int64_t maxSteps = 1024;

/// Finds the least value that each dim can have, by the parts of the condition that depend on it alone.
void findBounds(Expr condition, std::vector<std::pair<Expr, int64_t>> &bounds) {
  if (condition->op == Op::And) {
    for (Expr part : condition->operands)
      findBounds(part, bounds);
  } else if (condition->freeVars.size() == 1) {
    Expr dim = condition->freeVars[0];
    int64_t low = dim->range.low;
    while (low < dim->range.low + maxSteps && isFalse(substitute(condition, {{dim, intConst(low)}})))
      ++low;
    if (low > dim->range.low)
      bounds.emplace_back(dim, low);
  }
}

bool binds(const Statement &statement, Expr dim) {
  if (const auto *let = std::get_if<Let>(&statement))
    return let->var == dim;
  const auto *unbox = std::get_if<Unbox>(&statement);
  return unbox != nullptr && std::ranges::count(unbox->binds, dim) != 0;
}

/// Whether it runs no code that could rely on a bound too early.
bool isPreamble(const Statement &statement) {
  if (const auto *let = std::get_if<Let>(&statement))
    return context().unboundedDims.contains(let->var);
  if (const auto *check = std::get_if<Verify>(&statement))
    return std::ranges::any_of(check->condition->freeVars,
                               [](Expr var) { return context().unboundedDims.contains(var); });
  return std::holds_alternative<Unbox>(statement);
}

} // namespace

bool learnBounds(const Verify &check) {
  Context &state = context();
  Exprs parts = check.message.arguments;
  parts.push_back(check.condition);
  if (state.region != state.top.get() || state.learnedBounds >= maxLearnedBounds ||
      std::ranges::any_of(parts, [](Expr part) { return part->readsData || part->hasCheck; }))
    return false;
  std::vector<std::pair<Expr, int64_t>> bounds;
  findBounds(check.condition, bounds);
  if (bounds.empty())
    return false;

  std::vector<Statement> &statements = state.top->block.statements;
  auto bindingOf = [&](Expr dim) {
    return std::ranges::find_if(statements, [&](const Statement &each) { return binds(each, dim); });
  };
  auto first = std::ranges::min(bounds, {}, [&](auto bound) { return bindingOf(bound.first); }).first;
  if (bindingOf(first) == statements.end())
    return false;
  auto place = std::find_if_not(bindingOf(first) + 1, statements.end(), isPreamble);
  Exprs dims;
  for (Expr part : parts)
    for (Expr dim : part->freeVars)
      if (std::ranges::count(dims, dim) == 0)
        dims.push_back(dim);
  if (std::ranges::any_of(dims, [&](Expr dim) { return bindingOf(dim) >= place; }))
    return false;

  // The check reads copies of the dims, or it would simplify to nothing under the bounds that it guards.
  std::vector<Statement> moved;
  Substitution copies;
  for (Expr dim : dims) {
    copies[dim] = *state.unboundedDims.insert(newDim(dim->text)).first;
    moved.emplace_back(Let{copies[dim], dim});
  }
  Verify own = {substitute(check.condition, copies), check.message};
  for (Expr &argument : own.message.arguments)
    argument = substitute(argument, copies);
  moved.emplace_back(std::move(own));
  statements.insert(place, std::make_move_iterator(moved.begin()), std::make_move_iterator(moved.end()));
  for (auto [dim, low] : bounds)
    raiseLowerBound(dim, low);
  ++state.learnedBounds;
  return true;
}

} // namespace onnxrule::stage

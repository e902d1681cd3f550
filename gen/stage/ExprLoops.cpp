// Loops inside expressions.
#include "gen/stage/ExprInternal.h"
#include "gen/stage/Program.h"

#include <algorithm>
#include <ranges>

namespace onnxrule::stage {
namespace {

/// Loops this short over shapes are unrolled, so that a product of dims is a polynomial.
constexpr int64_t maxSymbolicSteps = 8;

Exprs step(const LoopView &loop, ExprSpan state, Substitution values) {
  for (size_t position = 0; position < state.size(); ++position)
    values[loop.carried[position]] = state[position];
  Exprs next;
  for (Expr update : loop.next)
    next.push_back(substitute(update, values));
  return next;
}

Exprs unroll(const LoopView &loop, int64_t steps) {
  Exprs state = loop.initial;
  for (int64_t count = 0; count < steps; ++count) {
    Substitution values;
    int64_t rest = count;
    for (Expr index : std::views::reverse(loop.indices)) {
      auto extent = static_cast<int64_t>(extentOf(index)->bits);
      values[index] = intConst(rest % extent);
      rest /= extent;
    }
    state = step(loop, state, std::move(values));
  }
  return state;
}

std::optional<Exprs> runWhile(const LoopView &loop, int64_t maxSteps) {
  Exprs state = loop.initial;
  LoopView test{.carried = loop.carried, .next = {loop.condition}};
  for (int64_t count = 0; count <= maxSteps; ++count) {
    Expr goesOn = step(test, state, {})[0];
    if (isFalse(goesOn))
      return state;
    if (!isTrue(goesOn))
      break;
    state = step(loop, state, {});
  }
  return std::nullopt;
}

/// The results of a loop that is cheap to run now.
std::optional<Exprs> runEarly(Expr node, const LoopView &loop) {
  bool isKnown = node->freeVars.empty() && readsOnlyKnown(node);
  if (node->op == Op::While)
    return runWhile(loop, isKnown ? eagerWorkLimit / 16 : 0);
  Exprs extents = extentsOf(loop.indices);
  if (!std::ranges::all_of(extents, isConst) || workOf(node) > eagerWorkLimit)
    return std::nullopt;
  auto steps = static_cast<int64_t>(product(extents)->bits);
  bool isOverShapes = steps > 0 && steps <= maxSymbolicSteps &&
                      std::ranges::none_of(node->freeVars, [](Expr var) { return var->op == Op::Index; }) &&
                      std::ranges::none_of(loop.carried, [](Expr var) { return isFloat(var->type); });
  if (isKnown || isOverShapes)
    return unroll(loop, steps);
  return std::nullopt;
}

} // namespace

// Operands: the indices or the condition, then carried, initial and next. `bits` counts the carried values.
LoopView viewLoop(Expr loop) {
  auto count = static_cast<ptrdiff_t>(loop->bits);
  auto carried = loop->operands.end() - 3 * count;
  LoopView view{.carried = Exprs(carried, carried + count),
                .initial = Exprs(carried + count, carried + 2 * count),
                .next = Exprs(carried + 2 * count, loop->operands.end())};
  if (loop->op == Op::While)
    view.condition = loop->operands[0];
  else
    view.indices.assign(loop->operands.begin(), carried);
  return view;
}

Exprs makeLoop(LoopView loop, bool keepEmpty) {
  if (loop.carried.empty())
    return {};
  if (loop.condition == nullptr) {
    if (!keepEmpty && std::ranges::any_of(loop.indices, [](Expr index) { return extentOf(index)->range.high <= 0; }))
      return loop.initial;
    Substitution single;
    for (Expr index : loop.indices)
      if (asInt(extentOf(index)) == 1)
        single[index] = intConst(0);
    if (single.size() == loop.indices.size())
      return step(loop, loop.initial, single);
    std::erase_if(loop.indices, [&](Expr index) { return single.contains(index); });
    loop.next = step(loop, {}, single);
  }

  Exprs operands = loop.condition != nullptr ? Exprs{loop.condition} : loop.indices;
  for (const Exprs *part : {&loop.carried, &loop.initial, &loop.next})
    operands.insert(operands.end(), part->begin(), part->end());
  Expr node = intern(loop.condition != nullptr ? Op::While : Op::Fold, DType::Bool, operands, loop.carried.size());
  if (auto results = runEarly(node, loop))
    return *results;

  Exprs results;
  for (size_t position = 0; position < loop.carried.size(); ++position)
    results.push_back(loop.next[position] == loop.carried[position]
                          ? loop.initial[position]
                          : intern(Op::Result, loop.carried[position]->type, {node}, position));
  return results;
}

std::optional<Reduction> asReduction(Expr fold) {
  if (fold->op != Op::Fold || fold->bits != 1)
    return std::nullopt;
  LoopView loop = viewLoop(fold);
  Expr next = loop.next[0];
  Expr carried = loop.carried[0];
  Op op = next->op;
  if (op != Op::Add && op != Op::Mul && op != Op::Min && op != Op::Max && op != Op::And && op != Op::Or)
    return std::nullopt;
  Exprs rest = next->operands;
  if (std::erase(rest, carried) != 1)
    return std::nullopt;
  Expr term = rest.size() == 1 ? rest[0] : rebuild(next, rest);
  if (dependsOn(term, carried))
    return std::nullopt;
  return Reduction{op, loop.indices, loop.initial[0], term};
}

Expr makeReduction(const Reduction &reduction) {
  Expr total = newVar(reduction.term->type, "total");
  return makeLoop({.indices = reduction.indices,
                   .carried = {total},
                   .initial = {reduction.initial},
                   .next = {binary(reduction.op, total, reduction.term)}},
                  true)[0];
}

} // namespace onnxrule::stage

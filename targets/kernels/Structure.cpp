#include "targets/kernels/Structure.h"

#include "targets/kernels/Passes.h"
#include "targets/kernels/Uses.h"

#include <set>

namespace onnxrule::kernels {

using namespace stage;

namespace {

void collectConjuncts(Expr condition, std::set<Expr> &into) {
  if (condition->op != Op::And) {
    into.insert(condition);
    return;
  }
  for (Expr operand : condition->operands)
    collectConjuncts(operand, into);
}

std::unordered_map<Expr, int64_t> &typicalValues() {
  static auto *values = new std::unordered_map<Expr, int64_t>;
  return *values;
}

} // namespace

Expr threadCount() {
  static Expr count = retain(newVar(DType::I64, "threads", false, {1, maxDim}));
  return count;
}

void assumeTypical(Expr var, int64_t value) { typicalValues()[retain(var)] = value; }

void guessDims(Program &program) {
  constexpr int64_t typicalSide = 12, largestGuess = 1 << 20;
  forEachMap(program.body, [&](Tensor *map, Tensors &) {
    Exprs divided;
    std::ranges::copy_if(map->shape, std::back_inserter(divided), [](Expr dim) {
      bool divides = false;
      walk(dim, [&](Expr node) { return !(divides |= node->op == Op::FloorDiv && isConst(node->operands[1])); });
      return divides && dim->freeVars.size() == 1 && dim->range.high > largestGuess;
    });
    for (Expr dim : divided) {
      Expr var = dim->freeVars[0];
      while (estimate(dim) < typicalSide && estimate(var) < std::min(largestGuess, var->range.high))
        assumeTypical(var, estimate(var) * 5 / 4 + 1);
    }
  });
}

int64_t estimate(Expr value, int64_t anyDim) {
  Substitution samples;
  for (Expr var : value->freeVars) {
    auto typical = typicalValues().find(var);
    if (var->type == DType::I64)
      samples[var] = intConst(
          std::clamp(typical != typicalValues().end() ? typical->second : anyDim, var->range.low, var->range.high));
  }
  return asInt(substitute(value, samples)).value_or(anyDim);
}

int64_t estimateCount(ExprSpan indices) {
  double count = 1;
  for (Expr index : indices)
    count *= static_cast<double>(std::max<int64_t>(estimate(extentOf(index)), 1));
  return static_cast<int64_t>(std::min(count, 1e15));
}

Exprs nonUnit(ExprSpan indices) {
  Exprs result;
  std::ranges::copy_if(indices, std::back_inserter(result), [](Expr index) { return index->range.high > 0; });
  return result;
}

Exprs indicesUsedBy(Expr expr, ExprSpan indices) {
  Exprs used = nonUnit(indices);
  std::erase_if(used, [&](Expr index) { return !dependsOn(expr, index); });
  return used;
}

Exprs loopsOver(Expr body, ExprSpan indices) {
  Exprs loops;
  walk(body, [&](Expr node) {
    if ((node->op == Op::Fold || node->op == Op::While) && std::ranges::all_of(node->freeVars, [&](Expr var) {
          return std::ranges::contains(indices, var) || dependsOn(body, var);
        }))
      loops.push_back(node);
    return node->hasLoop;
  });
  return loops;
}

Exprs loopVariablesIn(Expr expr) {
  Exprs variables;
  walk(expr, [&](Expr node) {
    if (node->op == Op::Fold || node->op == Op::While) {
      LoopView loop = viewLoop(node);
      std::ranges::copy(loop.indices, std::back_inserter(variables));
      std::ranges::copy(loop.carried, std::back_inserter(variables));
    }
    return node->hasLoop;
  });
  return variables;
}

bool isLaunchSize(Expr extent) {
  bool holds = extent->range.low >= 0 && !extent->hasLoop && !extent->hasCheck;
  walk(extent,
       [&](Expr node) { return holds &= node->op != Op::Index && node->op != Op::Load && node->op != Op::Host; });
  return holds;
}

bool isView(const Tensor *map) {
  Expr body = map->body;
  if (body->hasLoop || body->hasCheck)
    return false;
  if (!body->readsData)
    return workOf(body) <= 4;
  return body->op == Op::Load && isTrue(guardOf(body)) && workOf(body) <= 64 && loadsIn(body).size() == 1;
}

bool isStencil(Expr body) {
  constexpr int minLoads = 6;
  std::unordered_map<const Tensor *, int> counts;
  return !body->hasLoop &&
         std::ranges::any_of(loadsIn(body), [&](Expr load) { return ++counts[load->tensor] >= minLoads; });
}

bool callsHost(Expr expr) {
  bool calls = false;
  walk(expr, [&](Expr node) { return !(calls |= node->op == Op::Host) && node->readsData; });
  return calls;
}

bool guardsOwnBounds(Expr load) {
  std::set<Expr> guard;
  std::set<Expr> bounds;
  collectConjuncts(guardOf(load), guard);
  collectConjuncts(inBounds(indicesOf(load), load->tensor->shape), bounds);
  // A test that the guard lacks is of an index that the rule vouches for.
  return std::ranges::includes(bounds, guard);
}

std::optional<SoleReduction> asSoleReduction(Expr body, ExprSpan indices) {
  Exprs results;
  walk(body, [&](Expr node) {
    if (node->op == Op::Result)
      results.push_back(node);
    return node->hasLoop && node->op != Op::Result;
  });
  if (results.size() != 1)
    return std::nullopt;
  std::optional<Reduction> reduction = asReduction(results[0]->operands[0]);
  if (!reduction || reduction->term->hasLoop || reduction->initial->hasLoop ||
      indicesUsedBy(results[0], indices) != nonUnit(indices) ||
      std::ranges::any_of(reduction->indices, [&](Expr index) { return dependsOnAny(extentOf(index), indices); }))
    return std::nullopt;
  return SoleReduction{*reduction, results[0]};
}

std::optional<Contraction> asContraction(Expr body, ExprSpan indices) {
  std::optional<SoleReduction> sum = asSoleReduction(body, indices);
  if (!sum || sum->op != Op::Add || !std::ranges::all_of(summandsOf(sum->term), [](Expr part) {
        return part->op == Op::Mul && part->operands.size() == 2;
      }))
    return std::nullopt;
  Exprs factors = sum->term->op == Op::Mul ? sum->term->operands : loadsIn(sum->term);
  Contraction contraction{*sum};
  auto &[first, second] = contraction.sides;
  for (Expr factor : factors) {
    auto joins = [&](const Exprs &side) {
      return side.empty() || indicesUsedBy(side[0], indices) == indicesUsedBy(factor, indices);
    };
    if (!factor->readsData || !dependsOnAny(factor, sum->indices) || (!joins(first) && !joins(second)))
      return std::nullopt;
    (joins(first) ? first : second).push_back(factor);
  }
  return second.empty() ? std::nullopt : std::optional(contraction);
}

Exprs summandsOf(Expr term) {
  if (term->op != Op::Add)
    return {term};
  Exprs summands;
  for (Expr operand : term->operands)
    std::ranges::copy(summandsOf(operand), std::back_inserter(summands));
  return summands;
}

Expr replace(Expr body, Expr from, Expr to) {
  return transform(body, [&](Expr node) { return node == from ? to : node; });
}

Tensor *newPart(Exprs indices, Expr body, std::string origin) {
  Tensor *map = newTensor(body->type, extentsOf(indices), std::move(origin));
  map->indices = std::move(indices);
  map->body = body;
  return map;
}

std::pair<Tensor *, Expr> materialize(Expr value, ExprSpan indices, std::string origin) {
  Exprs own = newIndices(extentsOf(indices));
  Substitution renamed;
  for (size_t axis = 0; axis < own.size(); ++axis)
    renamed[indices[axis]] = own[axis];
  Tensor *map = newMap(own, substitute(value, renamed), std::move(origin));
  return {map, load(map, indices)};
}

} // namespace onnxrule::kernels

#include "targets/kernels/Cost.h"

#include "targets/kernels/Structure.h"
#include "targets/kernels/Uses.h"

namespace onnxrule::kernels {

using namespace stage;

namespace {

bool isArithmetic(Expr node) { return node->readsData && node->op >= Op::Add && node->op <= Op::Select; }

/// Whether a loop's extent is the same throughout the kernel.
bool isUniform(Expr extent, ExprSpan carried) {
  bool uniform = !dependsOnAny(extent, carried) && !extent->hasLoop && !extent->hasCheck;
  walk(extent,
       [&](Expr node) { return uniform &= node->op != Op::Index && node->op != Op::Load && node->op != Op::Host; });
  return uniform;
}

} // namespace

Cost costOf(const Tensor *map, ExprSpan indices, int64_t termsPerStep) {
  Exprs counted, carried, steps;
  walk(map->body, [&](Expr node) {
    if (node->op == Op::Fold || node->op == Op::While) {
      LoopView loop = viewLoop(node);
      std::ranges::copy(loop.carried, std::back_inserter(carried));
      std::ranges::copy(loop.indices, std::back_inserter(steps));
    } else if (node->op == Op::Load || isArithmetic(node)) {
      counted.push_back(node);
    }
    return node->readsData;
  });

  // A node has one value for each point of the indices that it depends on.
  auto valuesOf = [&](Expr node) {
    Exprs extents = {intConst(dependsOnAny(node, steps) ? termsPerStep : 1)};
    for (Expr var : node->freeVars)
      if (std::ranges::contains(indices, var) || std::ranges::contains(steps, var))
        extents.push_back(isUniform(extentOf(var), carried) ? extentOf(var) : intConst(1));
    return product(extents);
  };
  Cost cost{.bytes = mul(map->size(), intConst(byteSize(map->type)))};
  std::vector<std::pair<Tensor *, Expr>> reads;
  for (Expr node : counted) {
    if (node->op != Op::Load) {
      cost.operations = add(cost.operations, valuesOf(node));
      continue;
    }
    auto read = std::ranges::find(reads, sourceOf(node), &std::pair<Tensor *, Expr>::first);
    if (read == reads.end())
      reads.emplace_back(sourceOf(node), valuesOf(node));
    else
      read->second = add(read->second, valuesOf(node));
  }
  for (auto [tensor, count] : reads)
    cost.bytes = add(cost.bytes, mul(minimum(count, tensor->size()), intConst(byteSize(tensor->type))));
  return cost;
}

} // namespace onnxrule::kernels

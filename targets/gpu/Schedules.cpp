#include "targets/gpu/Schedules.h"

#include "gen/stage/Polynomial.h"
#include "targets/gpu/Attention.h"
#include "targets/gpu/Products.h"
#include "targets/kernels/Uses.h"

namespace onnxrule::gpu {

using namespace stage;
using kernels::estimate;
using kernels::Nest;

namespace {

/// A product with run-time rows has a schedule for each of these counts, which serves up to twice as many.
constexpr int64_t typicalRows[] = {2, 16, 128, 2048};

Launch emitUntiled(Kernels &kernels, Tensor *map) {
  Nest nest = flatNestOf(map);
  std::optional<Launch> rows = emitRows(kernels, map, nest);
  return rows ? *rows : emitElements(kernels, map, nest, /*isPlain=*/false);
}

Variants scheduleProduct(Kernels &kernels, Tensor *map, const Product &sum) {
  auto emitWith = [&](std::optional<Tile> tile) {
    return tile ? emitTiles(kernels, map, sum, *tile) : emitUntiled(kernels, map);
  };
  Expr rows = product(extentsOf(sum.rows));
  if (isConst(rows))
    return {emitWith(chooseTile(kernels.getDevice(), sum, estimate(rows)))};

  Variants variants;
  Expr isOpen = boolConst(true);
  for (const int64_t &count : typicalRows) {
    std::optional<Tile> tile = chooseTile(kernels.getDevice(), sum, count);
    bool isLast = &count + 1 == std::end(typicalRows);
    if (!isLast && tile == chooseTile(kernels.getDevice(), sum, (&count)[1]))
      continue;
    Expr suits = isLast ? boolConst(true) : atMost(rows, intConst(2 * count));
    if (!isFalse(both(isOpen, suits))) {
      Launch &launch = variants.emplace_back(emitWith(tile));
      launch.groups = select(both(isOpen, suits), launch.groups, intConst(0));
    }
    isOpen = both(isOpen, negation(suits));
  }
  return variants;
}

} // namespace

Variants scheduleMap(Kernels &kernels, Tensor *map, bool optimize) {
  if (!optimize)
    return {emitElements(kernels, map, flatNestOf(map), /*isPlain=*/true)};
  if (std::optional<Attention> attention = asAttention(map))
    return {emitAttention(kernels, map, *attention)};
  if (std::optional<Product> sum = asProduct(map))
    return scheduleProduct(kernels, map, *sum);
  return {emitUntiled(kernels, map)};
}

Nest flatNestOf(Tensor *map) {
  Nest nest = Nest::of(map);
  nest.splitDivisions();
  nest.flatten(map);
  Exprs loops = kernels::loopsOver(nest.body, nest.indices);
  nest.mergeNeighbours([&](Expr outer, Expr inner) {
    return llvm::all_of(loops, [&](Expr loop) { return dependsOn(loop, outer) == dependsOn(loop, inner); });
  });
  return nest;
}

std::optional<int64_t> strideOf(Expr expr, Expr index) {
  Expr largest = nullptr;
  for (Expr load : kernels::loadsIn(expr))
    if (dependsOn(load->operands[0], index) &&
        (largest == nullptr || estimate(load->tensor->size()) > estimate(largest->tensor->size())))
      largest = load;
  Expr stride = largest != nullptr ? strideIn(largest->operands[0], index) : nullptr;
  return stride != nullptr ? std::optional(std::abs(estimate(stride))) : std::nullopt;
}

Exprs inMemoryOrder(Exprs indices, Expr expr) {
  std::multimap<int64_t, Expr, std::greater<>> byStride;
  for (Expr index : indices)
    byStride.emplace(strideOf(expr, index).value_or(maxDim), index);
  llvm::copy(llvm::make_second_range(byStride), indices.begin());
  return indices;
}

Expr neutralOf(const Reduction &reduction) {
  DType type = reduction.term->type;
  if (reduction.op == Op::Add)
    return isFloat(type) ? floatConst(-0.0, type) : zero(type);
  // The other operations may take a value in any number of times.
  return reduction.op == Op::Mul ? intConst(1, type) : reduction.initial;
}

} // namespace onnxrule::gpu

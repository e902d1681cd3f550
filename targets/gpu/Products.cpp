// Recognises products, packs their weights and chooses their tiles.
#include "targets/gpu/Products.h"

#include "targets/gpu/Schedules.h"
#include "targets/kernels/Uses.h"

namespace onnxrule::gpu {

using namespace stage;
using kernels::estimateCount;
using kernels::Nest;

namespace {

constexpr Tile tiles[] = {{128, 128, 8, 8}, {128, 64, 8, 8}, {64, 128, 8, 8}, {64, 64, 8, 8}, {128, 32, 8, 8},
                          {32, 128, 8, 8},  {64, 64, 8, 4},  {64, 32, 8, 4},  {32, 64, 4, 8}, {16, 128, 4, 8},
                          {128, 16, 8, 4},  {32, 32, 4, 4},  {16, 64, 4, 4},  {64, 16, 4, 4}, {128, 8, 4, 4}};
constexpr Tile matrixTiles[] = {{128, 128, 4, 16, true}, {128, 64, 2, 16, true}, {64, 128, 2, 16, true},
                                {64, 64, 2, 16, true},   {64, 32, 2, 8, true},   {32, 64, 1, 16, true},
                                {32, 32, 1, 8, true},    {16, 64, 1, 8, true},   {64, 16, 1, 8, true}};
/// With fewer rows or columns, most of any tile would be padding.
constexpr int64_t minSide = 5;

/// Packed factors are read in any order, so the other one decides.
Exprs orderSteps(const Exprs &steps, Expr left, Expr right) {
  return inMemoryOrder(steps, readsOnlyKnown(left) ? right : left);
}

/// Has a constant's load read a copy in which the indices are the axes, in this order.
Expr pack(Expr load, Exprs order, Tensor *map, kernels::Tensors &ahead) {
  std::erase_if(order, [&](Expr index) { return !dependsOn(load, index) || index->range.high == 0; });
  Substitution units;
  for (Expr var : load->freeVars) {
    if (var->op == Op::Index && var->range.high == 0)
      units[var] = intConst(0);
    else if (!std::ranges::contains(order, var) || !isConst(extentOf(var)))
      return load;
  }
  Expr value = substitute(load, units);
  if (value->op != Op::Load || estimateCount(order) > 2 * kernels::estimate(load->tensor->size()) ||
      kernels::addressOf(value->tensor, indicesOf(value)) == kernels::ravel(order))
    return load;
  auto [packed, element] = kernels::materialize(value, order, map->origin);
  ahead.push_back(packed);
  return element;
}

bool suitsMatrices(const Product &sum) {
  Expr left = asHalves(sum.left);
  Expr right = asHalves(sum.right);
  return left != nullptr && right != nullptr && left->type == right->type;
}

/// What a thread pays for one step of the sum, in multiply-adds.
double costOfStep(const Description &device, Tile tile) {
  auto products = static_cast<double>(tile.threadRows * tile.threadColumns);
  double staging =
      device.stagingCost * static_cast<double>(tile.rows + tile.columns) / static_cast<double>(tile.threads());
  // Matrix instructions multiply four times as fast, and read two elements at the cost of one.
  if (tile.usesMatrices)
    return products / 4 + staging +
           device.sharedReadCost / 2 *
               (static_cast<double>(tile.threadRows) + static_cast<double>(tile.threadColumns) / matrixShare);
  return products + device.sharedReadCost * static_cast<double>(tile.threadRows + tile.threadColumns) + staging;
}

} // namespace

std::optional<Product> asProduct(Tensor *map) {
  if (!map->body->hasLoop)
    return std::nullopt;
  Nest nest = Nest::of(map);
  nest.splitDivisions();
  nest.flatten(map);
  std::optional<kernels::Contraction> sum = kernels::asContraction(nest.body, nest.indices);
  if (!sum || sum->term->op != Op::Mul || nest.indices.empty() ||
      !llvm::all_of(extentsOf(sum->indices), kernels::isLaunchSize))
    return std::nullopt;
  Expr left = sum->sides[0][0];
  Expr right = sum->sides[1][0];
  if (dependsOn(left, nest.indices.back()))
    std::swap(left, right);
  if (dependsOn(left, nest.indices.back()))
    return std::nullopt;
  Axes axes;
  for (Expr index : nest.indices)
    (!dependsOn(right, index) ? axes.rows : dependsOn(left, index) ? axes.batch : axes.columns).push_back(index);
  sum->indices = orderSteps(sum->indices, left, right);
  return Product{axes, nest, *sum, left, right};
}

void packWeights(Program &program) {
  kernels::forEachMap(program.body, [](Tensor *map, kernels::Tensors &ahead) {
    if (map->isKnown || !map->body->hasLoop)
      return;
    Nest splitSteps{{}, {}, map->body, boolConst(true)};
    splitSteps.splitDivisions();
    std::optional<kernels::Contraction> sum = kernels::asContraction(splitSteps.body, map->indices);
    if (!sum)
      return;
    Exprs steps = orderSteps(sum->indices, kernels::flatten(sum->sides[0][0]), kernels::flatten(sum->sides[1][0]));
    Exprs order = Nest::of(map).indices;
    // A product reads quads of steps. Otherwise, as in a depthwise convolution, a thread takes a quad of elements.
    order.insert(asProduct(map) ? order.end() : order.begin(), steps.begin(), steps.end());
    Expr term = transform(sum->term, [&](Expr node) {
      bool isWeight = node->op == Op::Load && readsOnlyKnown(node) && dependsOnAny(node, steps);
      return isWeight ? pack(node, order, map, ahead) : node;
    });
    map->body =
        kernels::replace(splitSteps.body, sum->result, makeReduction({sum->op, sum->indices, sum->initial, term}));
  });
}

std::optional<Tile> chooseTile(const Description &device, const Product &sum, int64_t rows) {
  int64_t columns = estimateCount(sum.columns);
  if (rows < minSide || columns < minSide)
    return std::nullopt;
  std::optional<Tile> best;
  double bestTime = 0;
  for (const Tile &tile : device.multipliesMatrices &&suitsMatrices(sum) ? llvm::ArrayRef(matrixTiles) : tiles) {
    int64_t sharedBytes = (tile.rows + tile.columns + 2 * quad) * panelDepth * byteSize(sum.left->type);
    if (tile.threads() > device.groupSize || sharedBytes > device.sharedBytes)
      continue;
    double threads = static_cast<double>(estimateCount(sum.batch)) *
                     static_cast<double>(llvm::divideCeil(rows, tile.rows) * llvm::divideCeil(columns, tile.columns)) *
                     static_cast<double>(tile.threads());
    double time = std::max(threads, static_cast<double>(device.busyThreads)) * costOfStep(device, tile);
    if (!best || time < bestTime) {
      best = tile;
      bestTime = time;
    }
  }
  return best;
}

} // namespace onnxrule::gpu

#include "targets/cpu/TilePlan.h"

#include "gen/stage/Polynomial.h"
#include "targets/cpu/Dots.h"
#include "targets/cpu/MapKernel.h"
#include "targets/kernels/Structure.h"

namespace onnxrule::cpu {

using namespace stage;
using kernels::ceilDiv;
using kernels::estimate;
using kernels::estimateCount;

namespace {

constexpr int64_t maxRows = 14;
constexpr int64_t maxVectors = 8;
/// Rows whose distance is not a constant each need a pointer register.
constexpr int64_t maxRowPointers = 6;
constexpr int64_t maxUnrolledTaps = 7;
/// Shorter reductions overlap with their neighbours without any tile.
constexpr int64_t minPlainReduction = 32;

int64_t divideUp(int64_t dividend, int64_t divisor) { return (dividend + divisor - 1) / divisor; }

/// The stride of the first load that moves with the index, or null if it is uneven.
Expr strideOf(Expr factor, Expr index) {
  for (Expr load : kernels::loadsIn(factor))
    if (dependsOn(load, index))
      return strideIn(load->operands[0], index);
  return intConst(0);
}

class Planner {
public:
  Planner(Tensor *map, const Description &cpu, kernels::Tensors &ahead) : map(map), cpu(cpu), ahead(ahead) {}

  std::optional<TilePlan> run() {
    kernels::Nest &nest = plan.nest = kernels::Nest::of(map);
    nest.splitDivisions();
    nest.flatten(map);
    std::optional<kernels::SoleReduction> sum = kernels::asSoleReduction(nest.body, nest.indices);
    if (!sum || nest.indices.empty() || !canVectorize(nest.body, nest.indices.back()) || nest.body->hasCheck)
      return std::nullopt;
    std::optional<kernels::Contraction> contraction = kernels::asContraction(nest.body, nest.indices);
    bool isContraction = contraction.has_value();
    if (!isContraction && (estimateCount(sum->indices) < minPlainReduction ||
                           prefersLanesInLoops(nest.body, nest.indices, nest.indices.back(), cpu)))
      return std::nullopt;

    plan.reduction = *sum;
    plan.total = newVar(sum->result->type, "total");
    nest.body = kernels::replace(nest.body, sum->result, plan.total);
    plan.column = nest.indices.back();
    vectorFactors = {sum->term};
    if (isContraction)
      assignFactors(*contraction);
    mergeColumns();
    findRows();
    if (isContraction && !isWorthTiling(*sum))
      return std::nullopt;
    orderReduction();
    if (!plan.unrollsInnermost)
      mergeReduction();
    groupTerms();
    chooseTile();
    chooseOrder();
    if (shouldPack())
      packFactors();
    return plan;
  }

private:
  void assignFactors(const kernels::Contraction &contraction) {
    auto rank = [&](Expr factor) {
      return std::tuple(dependsOn(factor, plan.column), readsOnlyKnown(factor),
                        -static_cast<int>(kernels::indicesUsedBy(factor, plan.nest.indices).size()));
    };
    int side = rank(contraction.sides[1][0]) > rank(contraction.sides[0][0]) ? 1 : 0;
    vectorFactors = contraction.sides[side];
    otherFactors = contraction.sides[1 - side];
  }

  /// All factors of a side move alike, so the first speaks for them.
  [[nodiscard]] Expr vectorFactor() const { return vectorFactors[0]; }
  [[nodiscard]] Expr otherFactor() const { return otherFactors.empty() ? nullptr : otherFactors[0]; }
  [[nodiscard]] bool isInOther(Expr index) const { return !otherFactors.empty() && dependsOn(otherFactor(), index); }

  void substituteInSum(const Substitution &values) {
    for (Exprs *side : {&vectorFactors, &otherFactors})
      for (Expr &factor : *side)
        factor = substitute(factor, values);
    plan.reduction.term = substitute(plan.reduction.term, values);
    plan.reduction.initial = substitute(plan.reduction.initial, values);
  }

  Expr merge(Expr outer, Expr inner) {
    Expr merged = plan.nest.merge(outer, inner);
    substituteInSum(kernels::unravel(merged, Exprs{outer, inner}));
    return merged;
  }

  /// A known factor is no obstacle, since packing puts it in any order.
  void mergeReduction() {
    Exprs &indices = plan.reduction.indices;
    for (size_t place = indices.size(); place-- > 1;) {
      Exprs pair = {indices[place - 1], indices[place]};
      bool willPack = !otherFactors.empty() && readsOnlyKnown(vectorFactor());
      auto isSteady = [&](Expr factor) { return !dependsOn(factor, pair[1]); };
      if (llvm::any_of(vectorFactors, isSteady) ||
          !kernels::isContiguous(willPack ? otherFactor() : plan.reduction.term, pair[0], pair[1]))
        continue;
      indices[place - 1] = newIndex(product(extentsOf(pair)));
      indices.erase(indices.begin() + static_cast<ptrdiff_t>(place));
      substituteInSum(kernels::unravel(indices[place - 1], pair));
    }
  }

  /// Takes the innermost index several elements at a time, where the CPU has an instruction for that.
  void groupTerms() {
    Expr &innermost = plan.reduction.indices.back();
    auto narrowTypeOf = [](const Exprs &side) {
      bool widens = side.size() == 1 && side[0]->op == Op::Cast && byteSize(side[0]->type) == 4 &&
                    side[0]->operands[0]->op == Op::Load;
      return widens && isFloat(side[0]->type) == isHalf(side[0]->operands[0]->type) ? side[0]->operands[0]->type
                                                                                    : DType::F32;
    };
    Dots dots = dotsOf(cpu, narrowTypeOf(otherFactors), narrowTypeOf(vectorFactors));
    int64_t count = termsPerDot(narrowTypeOf(otherFactors));
    if (dots == Dots::None || isInOther(plan.column) || !isTrue(guardOf(otherFactor()->operands[0])) ||
        strideOf(otherFactor(), innermost) != intConst(1) || asInt(mod(extentOf(innermost), intConst(count))) != 0)
      return;
    if (dots == Dots::SignedBytes) {
      Exprs indices = plan.batch;
      indices.push_back(plan.column);
      Expr total = makeReduction({Op::Add, plan.reduction.indices, zero(DType::I32), vectorFactor()});
      auto [offsets, offset] =
          kernels::materialize(mul(total, intConst(signedDotOffset, DType::I32)), indices, map->origin);
      ahead.push_back(offsets);
      plan.reduction.initial = add(plan.reduction.initial, kernels::flatten(offset));
    }
    Expr word = newIndex(floorDiv(extentOf(innermost), intConst(count)));
    inDot = newIndex(intConst(count));
    substituteInSum({{innermost, add(mul(word, intConst(count)), inDot)}});
    innermost = word;
    plan.termsPerStep = count;
    plan.dots = dots;
    plan.unrollsInnermost = asInt(extentOf(word)).value_or(maxDim) <= 2;
  }

  /// Copies each known load that only the columns move into their order, as a bias that several phases share.
  Expr lineUpKnown(Expr expr, ExprSpan columns) {
    return transform(expr, [&](Expr node) {
      if (node->op != Op::Load || !readsOnlyKnown(node) || kernels::isContiguous(node, columns[0], columns[1]) ||
          !llvm::all_of(node->freeVars, [&](Expr var) { return std::ranges::contains(columns, var); }))
        return node;
      auto [copy, element] = kernels::materialize(node, columns, map->origin);
      ahead.push_back(copy);
      return kernels::flatten(element);
    });
  }

  void mergeColumns() {
    kernels::Nest &nest = plan.nest;
    while (nest.indices.size() > 1) {
      Exprs pair = {nest.indices[nest.indices.size() - 2], plan.column};
      auto joins = [&](Expr expr) { return expr == nullptr || kernels::isContiguous(expr, pair[0], pair[1]); };
      if (!kernels::isContiguousAddress(nest.position[0], pair[0], pair[1]) || !joins(otherFactor()) ||
          !dependsOn(vectorFactor(), pair[0]) || !(readsOnlyKnown(vectorFactor()) || joins(vectorFactor())))
        return;
      nest.body = lineUpKnown(nest.body, pair);
      plan.reduction.initial = lineUpKnown(plan.reduction.initial, pair);
      if (!joins(nest.body) || !joins(plan.reduction.initial))
        return;
      plan.column = merge(pair[0], pair[1]);
    }
  }

  /// Rows only have to be evenly spaced in the factor. The epilogue can afford a division for each.
  void findRows() {
    Exprs rows;
    for (Expr index : plan.nest.indices)
      if (index != plan.column)
        (dependsOn(vectorFactor(), index) ? plan.batch : rows).push_back(index);
    if (rows.empty())
      return;
    plan.row = rows.back();
    for (rows.pop_back(); !rows.empty() && kernels::isContiguous(otherFactor(), rows.back(), plan.row); rows.pop_back())
      plan.row = merge(rows.back(), plan.row);
    plan.outerRows = rows;
  }

  [[nodiscard]] int64_t rowCount() const {
    return plan.row != nullptr ? estimate(extentOf(plan.row)) * estimateCount(plan.outerRows) : 1;
  }

  [[nodiscard]] bool readsAdjacentColumns() const {
    Expr stride = strideOf(vectorFactor(), plan.column);
    return stride != nullptr && asInt(stride) == 1;
  }

  /// Dot products need no copy of a factor, and fill their vectors even if there are few columns.
  [[nodiscard]] bool isWorthTiling(const Reduction &sum) const {
    if (adjacentIndexOf(mergeIndices(sum), cpu) == nullptr)
      return true;
    return 4 * estimate(extentOf(plan.column)) >= cpu.lanes() &&
           (readsOnlyKnown(vectorFactor()) || readsAdjacentColumns() || rowCount() > 2);
  }

  /// How many elements of each row's window wait in registers for another row, if the innermost loop is unrolled.
  [[nodiscard]] int64_t sharedPerRow() const {
    if (plan.row == nullptr || otherFactor() == nullptr)
      return 0;
    Expr tap = plan.reduction.indices.back();
    Expr rowStride = strideOf(otherFactor(), plan.row);
    Expr tapStride = strideOf(otherFactor(), tap);
    if (rowStride == nullptr || tapStride == nullptr || estimate(tapStride) == 0)
      return 0;
    int64_t step = divideUp(std::abs(estimate(rowStride)), std::abs(estimate(tapStride)));
    return std::clamp<int64_t>(estimate(extentOf(tap)) - step, 0, step);
  }

  /// The innermost loop takes the shortest steps through the factor that is not packed.
  void orderReduction() {
    Exprs &indices = plan.reduction.indices;
    Expr leader = otherFactor() != nullptr ? otherFactor() : vectorFactor();
    std::ranges::sort(indices, {}, [&](Expr index) {
      Expr stride = strideOf(leader, index);
      return std::pair(stride != nullptr ? -std::abs(estimate(stride)) : -maxDim, index->id);
    });
    bool isShort = asInt(extentOf(indices.back())).value_or(maxDim) <= maxUnrolledTaps;
    // A wide tile has no registers to spare for what its rows share.
    bool overlaps = sharedPerRow() > 0 && estimate(extentOf(plan.column)) > cpu.lanes();
    plan.unrollsInnermost =
        isShort && (isInOther(plan.column) ||
                    (!overlaps && (indices.size() == 1 ||
                                   !kernels::isContiguous(leader, indices[indices.size() - 2], indices.back()))));
  }

  /// Cycles for one step of a tile, on a core with two multipliers, two load ports and a latency of four.
  [[nodiscard]] double stepCost(int64_t rows, int64_t vectors) const {
    // Each product needs an addition, and each vector of bytes is widened.
    if (plan.dots == Dots::Words)
      return static_cast<double>(2 * rows * vectors + 2 * vectors + rows) / 4 + 0.25;
    auto sums = static_cast<double>(rows * vectors);
    auto loads = static_cast<double>(isInOther(plan.column) ? (rows + 2) * vectors / 2 + vectors : rows + vectors);
    double fromSecondCache = 2.0 * static_cast<double>(vectors);
    return std::max({sums / 2, loads / 2, fromSecondCache, 4.0}) + 0.08 * loads + 0.25;
  }

  [[nodiscard]] int64_t wordsPerColumn() const {
    auto changes = [&](Expr factor) { return dependsOn(factor, plan.reduction.indices.back()); };
    return estimateCount(plan.reduction.indices) * std::max<int64_t>(llvm::count_if(vectorFactors, changes), 1);
  }

  void chooseTile() {
    int64_t bytes = std::max(byteSize(plan.total->type), 4);
    int64_t registers = cpu.vectorRegisters * 4 / bytes;
    int64_t columnVectors = divideUp(estimate(extentOf(plan.column)), cpu.lanes());
    int64_t rowExtent = plan.row != nullptr ? estimate(extentOf(plan.row)) : 1;
    bool isDynamic = plan.row != nullptr && !isConst(extentOf(plan.row));
    Expr rowStride = plan.row != nullptr ? strideOf(otherFactor(), plan.row) : nullptr;
    int64_t rowLimit = std::min(rowExtent, maxRows);
    if (isDynamic || rowStride == nullptr || !isConst(rowStride))
      rowLimit = std::min(rowLimit, maxRowPointers);
    else if (estimate(rowStride) * bytes / plan.termsPerStep % 4096 == 0)
      rowLimit = std::min<int64_t>(rowLimit, 8);
    int64_t depth = wordsPerColumn();

    double best = HUGE_VAL;
    for (int64_t vectors = 1; vectors <= std::clamp<int64_t>(columnVectors, 1, maxVectors); ++vectors) {
      for (int64_t rows = 1; rows <= std::max<int64_t>(rowLimit, 1); ++rows) {
        int64_t inputs = isInOther(plan.column) ? rows * std::max<int64_t>(sharedPerRow(), 1) + 1 : 0;
        // A sum of several products holds several factors of each side at a time, and their sums.
        int64_t operands = vectorFactors.size() > 1 ? 3 * vectors + 5 : vectors + 1;
        operands += plan.dots == Dots::Words ? 1 : 0;
        if (rows * vectors + std::max(operands, inputs * vectors) + (cpu.isX86() ? 0 : 1) > registers)
          continue;
        int64_t wholeTiles = rowExtent / rows;
        double cost = isDynamic ? stepCost(rows, vectors) / static_cast<double>(rows)
                                : static_cast<double>(wholeTiles) * stepCost(rows, vectors) +
                                      (rowExtent % rows != 0 ? stepCost(rowExtent % rows, vectors) : 0);
        cost *= static_cast<double>(divideUp(columnVectors, vectors));
        if (plan.row != nullptr && depth * vectors * cpu.lanes() * bytes > cpu.l2Bytes * 5 / 8)
          cost *= 1.15;
        if (cost < best)
          std::tie(best, plan.rows, plan.vectors) = std::tuple(cost, rows, vectors);
      }
    }
  }

  /// Keeps either all the columns or a block of rows in the second cache.
  void chooseOrder() {
    int64_t bytes = byteSize(plan.total->type);
    int64_t depth = wordsPerColumn();
    int64_t panelBytes = depth * plan.vectors * cpu.lanes() * bytes;
    // Weights come from memory, a panel at a time, even if each batch's share of them is small.
    int64_t batches = readsOnlyKnown(vectorFactor()) ? estimateCount(plan.batch) : 1;
    if (plan.row == nullptr || isInOther(plan.column) ||
        batches * depth * estimate(extentOf(plan.column)) * bytes <= cpu.l2Bytes / 4)
      return;
    Expr stride = strideOf(otherFactor(), plan.row);
    // Windows overlap, so a row brings in no more than the distance to the next.
    int64_t rowBytes =
        std::clamp<int64_t>(stride != nullptr ? 2 * estimate(stride) / plan.termsPerStep : depth, 1, depth) * bytes;
    int64_t room = std::max(cpu.l2Bytes * 3 / 4 - panelBytes, cpu.l2Bytes / 2);
    plan.rowTilesPerPanel = std::max<int64_t>(room / (rowBytes * plan.rows), 8);
  }

  [[nodiscard]] bool shouldPack() const {
    if (otherFactor() == nullptr)
      return false;
    if (readsOnlyKnown(vectorFactor()) || plan.termsPerStep > 1)
      return true;
    if (isInOther(plan.column))
      return false;
    int64_t span =
        estimateCount(plan.reduction.indices) * estimate(extentOf(plan.column)) * byteSize(vectorFactor()->type);
    return !readsAdjacentColumns() ||
           (rowCount() >= 4 * plan.rows && (vectorFactor()->op != Op::Load || span > cpu.l1Bytes));
  }

  /// Factors that change at the same steps lie side by side. Those of a block's scale change at few.
  void packFactors() {
    llvm::SmallVector<std::pair<Exprs, Exprs>> groups;
    for (Expr factor : vectorFactors) {
      Exprs steps = plan.reduction.indices;
      while (vectorFactors.size() > 1 && steps.size() > 1 && !dependsOn(factor, steps.back()))
        steps.pop_back();
      auto *group = llvm::find_if(groups, [&](const auto &each) {
        return each.first == steps && storedOf(each.second[0])->type == storedOf(factor)->type;
      });
      (group != groups.end() ? *group : groups.emplace_back(steps, Exprs())).second.push_back(factor);
    }
    for (const auto &[steps, factors] : groups)
      if (Tensor *packed = pack(steps, factors); steps == plan.reduction.indices)
        plan.packed = packed;
  }

  /// Narrow weights stay narrow in memory.
  static Expr storedOf(Expr factor) { return factor->op == Op::Cast ? factor->operands[0] : factor; }

  Tensor *pack(ExprSpan steps, ExprSpan factors) {
    Expr width = intConst(plan.vectors * cpu.lanes());
    Expr panel = newIndex(ceilDiv(extentOf(plan.column), plan.vectors * cpu.lanes()));
    Expr offset = newIndex(width);
    Exprs indices = plan.batch;
    indices.push_back(panel);
    std::ranges::copy(steps, std::back_inserter(indices));
    Expr which = newIndex(intConst(static_cast<int64_t>(factors.size())));
    indices.insert(indices.end(), {which, offset});
    if (inDot != nullptr)
      indices.push_back(inDot);

    Expr value = nullptr;
    for (auto [position, factor] : llvm::enumerate(factors)) {
      Expr stored = storedOf(factor);
      value = position == 0 ? stored : select(equal(which, intConst(static_cast<int64_t>(position))), stored, value);
    }
    Expr column = add(mul(panel, width), offset);
    Expr exists = lessThan(column, extentOf(plan.column));
    value = select(exists, substitute(value, {{plan.column, column}}, exists), zero(value->type));
    auto [packed, element] = kernels::materialize(value, indices, map->origin);
    ahead.push_back(packed);

    element = substitute(kernels::flatten(element),
                         {{panel, floorDiv(plan.column, width)}, {offset, mod(plan.column, width)}});
    for (auto [position, factor] : llvm::enumerate(factors)) {
      Expr read = substitute(element, {{which, intConst(static_cast<int64_t>(position))}});
      plan.reduction.term = kernels::replace(plan.reduction.term, factor, cast(read, factor->type));
    }
    if (inDot != nullptr)
      plan.reduction.term = substitute(plan.reduction.term, {{inDot, intConst(0)}});
    return packed;
  }

  Tensor *map;
  const Description &cpu;
  kernels::Tensors &ahead;
  TilePlan plan;
  /// The parts of the term that are read in vectors (all of it, for a plain reduction), and the rest.
  Exprs vectorFactors, otherFactors;
  /// Counts the terms of one dot product.
  Expr inDot = nullptr;
};

} // namespace

std::optional<TilePlan> planTiles(Tensor *map, const Description &cpu, kernels::Tensors &ahead) {
  if (!map->body->hasLoop || map->isKnown || asInt(map->size()) == 0)
    return std::nullopt;
  return Planner(map, cpu, ahead).run();
}

} // namespace onnxrule::cpu

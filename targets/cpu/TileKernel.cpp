#include "targets/cpu/TileKernel.h"

#include "targets/cpu/Dots.h"
#include "targets/kernels/Structure.h"

namespace onnxrule::cpu {

using namespace stage;
using emit::Values;
using kernels::ceilDiv;
using mlir::ValueRange;

namespace {

/// A longer epilogue is emitted for one row, and loops over a copy of the tile.
constexpr int64_t maxUnrolledEpilogue = 10;
/// Fewer independent sums than this cannot hide the latency of a multiply-add.
constexpr int64_t minBusySums = 4;
/// Smaller weights are likely to be in a cache already.
constexpr int64_t minPrefetchedBytes = 128 << 10;

int64_t dataOperationsIn(Expr expr) {
  int64_t count = 0;
  walk(expr, [&](Expr node) {
    count += node->readsData ? 1 : 0;
    return node->readsData && node->op != Op::Load;
  });
  return count;
}

class TileEmitter {
public:
  TileEmitter(KernelEmitter &kernel, Tensor *map, const TilePlan &plan)
      : kernel(kernel), map(map), plan(plan), lanes(kernel.getCpu().lanes()), width(plan.vectors * lanes),
        rowExtent(plan.row != nullptr ? extentOf(plan.row) : intConst(1)),
        panel(newIndex(ceilDiv(extentOf(plan.column), width), "panel")),
        rowTile(newIndex(ceilDiv(rowExtent, plan.rows), "rowTile")) {}

  /// Gives the estimated cycles.
  Expr emit(Expr isOddStep) {
    Exprs rowIndices = plan.outerRows;
    rowIndices.push_back(rowTile);
    Expr rowTiles = product(extentsOf(rowIndices));
    // Blocks are as equal as they can be, so that the last one is not a sliver.
    Expr blocks = ceilDiv(rowTiles, plan.rowTilesPerPanel);
    Expr blockSize = plan.rowTilesPerPanel == 1 ? intConst(1) : ceilDiv(rowTiles, maximum(blocks, intConst(1)));
    Expr block = newIndex(blocks, "block");
    tileInBlock = newIndex(blockSize, "tile");

    Exprs tasks = plan.batch;
    tasks.insert(tasks.end(), {block, panel, tileInBlock});
    kernel.forEachTask(
        tasks,
        [&] {
          Expr number = add(mul(block, blockSize), tileInBlock);
          kernel.when(lessThan(number, rowTiles), [&] {
            Substitution values = kernels::unravel(number, rowIndices);
            for (Expr index : rowIndices)
              kernel.bind(index, kernel.emit(values[index]));
            emitTile();
          });
        },
        // What a step of a recurrence read last is what the cache still holds for the next.
        plan.row == nullptr && plan.packed != nullptr ? isOddStep : boolConst(false));
    return estimateCycles();
  }

private:
  [[nodiscard]] Expr estimateCycles() const {
    Expr depth = product(extentsOf(plan.reduction.indices));
    if (depth->readsData)
      depth = intConst(kernels::estimateCount(plan.reduction.indices));
    auto products = static_cast<int64_t>(kernels::summandsOf(plan.reduction.term).size());
    Expr multiplying = ceilDiv(mul(map->size(), add(mul(depth, intConst(products)), intConst(8))), 2 * lanes);
    constexpr int64_t bytesPerCycle = 32;
    return plan.packed == nullptr
               ? multiplying
               : add(multiplying,
                     ceilDiv(mul(plan.packed->size(), intConst(byteSize(plan.packed->type))), bytesPerCycle));
  }

  void emitTile() {
    Expr first = mul(rowTile, intConst(plan.rows));
    Expr left = mod(rowExtent, intConst(plan.rows));
    Expr isWhole = asInt(left) == 0 ? boolConst(true) : lessThan(rowTile, floorDiv(rowExtent, intConst(plan.rows)));
    Expr isPartial = negation(isWhole);
    if (isConst(left) && dataOperationsIn(plan.nest.body) <= maxUnrolledEpilogue) {
      kernel.when(isWhole, [&] { finishRows(first, accumulate(first, plan.rows)); });
      kernel.when(isPartial, [&] { finishRows(first, accumulate(first, kernels::estimate(left))); });
      return;
    }

    Tensor *tile = kernel.addScratch(plan.total->type, plan.rows * width);
    auto place = [&](Expr row, int64_t vector) {
      return add(mul(row, intConst(width)), add(intConst(vector * lanes), kernel.getLane()));
    };
    auto accumulateInto = [&](Expr start, int64_t rows) {
      Values sums = accumulate(add(first, start), rows);
      for (int64_t each = 0; each < rows * plan.vectors; ++each)
        kernel.store(tile, place(add(start, intConst(each / plan.vectors)), each % plan.vectors),
                     kernel.nameValue(tile->type, sums[each]), boolConst(true));
    };
    kernel.when(isWhole, [&] { accumulateInto(intConst(0), plan.rows); });
    kernel.when(isPartial, [&] {
      if (isConst(left))
        return accumulateInto(intConst(0), kernels::estimate(left));
      // All the rows may be a remainder, and each pass over them reads the weights again.
      if (!plan.unrollsInnermost && plan.termsPerStep == 1 && plan.packed != nullptr && plan.packed->isKnown) {
        for (int64_t rows = 1; rows < plan.rows; ++rows)
          kernel.when(equal(left, intConst(rows)), [&] { accumulateInto(intConst(0), rows); });
        return;
      }
      // A few sizes make up any remainder.
      for (auto rows = static_cast<int64_t>(std::bit_floor<uint64_t>(plan.rows - 1)); rows > 0; rows /= 2) {
        Expr below = mod(left, intConst(2 * rows));
        kernel.when(atMost(intConst(rows), below), [&] { accumulateInto(sub(left, below), rows); });
      }
    });
    Expr row = newIndex(select(isWhole, intConst(plan.rows), left));
    kernel.forEach({&row, 1}, [&] {
      Values sums;
      for (int64_t vector = 0; vector < plan.vectors; ++vector)
        sums.push_back(kernel.load(tile, place(row, vector), boolConst(true)));
      finishRows(add(first, row), sums);
    });
  }

  /// The value of the column in each lane of one of the tile's vectors.
  [[nodiscard]] Expr columnOf(int64_t each) const {
    return add(mul(panel, intConst(width)), add(intConst(each % plan.vectors * lanes), kernel.getLane()));
  }

  [[nodiscard]] Substitution rowOf(Expr firstRow, int64_t each) const {
    if (plan.row == nullptr)
      return {};
    return {{plan.row, add(firstRow, intConst(each / plan.vectors))}};
  }

  /// `expr` for one of the tile's vectors, reading nothing in lanes past the last column.
  [[nodiscard]] Expr atVector(Expr expr, Expr firstRow, int64_t each) const {
    Expr exists = lessThan(columnOf(each), extentOf(plan.column));
    return substitute(substitute(expr, rowOf(firstRow, each)), {{plan.column, columnOf(each)}}, exists);
  }

  Values accumulate(Expr firstRow, int64_t rows) {
    const Reduction &reduction = plan.reduction;
    // Each product of a longer term is added on its own, as one fused operation. With few sums, each would then
    // wait for the one before, whereas whole terms overlap.
    bool splitsTerm = plan.packed != nullptr && rows * plan.vectors >= minBusySums;
    Exprs summands = splitsTerm ? kernels::summandsOf(reduction.term) : Exprs{reduction.term};
    std::vector<Exprs> terms(summands.size());
    Values initial;
    for (int64_t each = 0; each < rows * plan.vectors; ++each) {
      for (auto [summand, placed] : llvm::zip_equal(summands, terms))
        placed.push_back(atVector(summand, firstRow, each));
      initial.push_back(kernel.emit(atVector(reduction.initial, firstRow, each), lanes));
    }
    Exprs indices = reduction.indices;
    Expr unrolled = plan.unrollsInnermost ? indices.back() : nullptr;
    std::erase(indices, unrolled);
    auto step = [&](ValueRange carried) {
      Values sums = carried;
      for (int64_t tap = 0; tap < (unrolled != nullptr ? kernels::estimate(extentOf(unrolled)) : 1); ++tap) {
        Substitution atTap;
        if (unrolled != nullptr)
          atTap[unrolled] = intConst(tap);
        for (const Exprs &placed : terms)
          addTerms(sums, llvm::map_to_vector(placed, [&](Expr term) { return substitute(term, atTap); }));
        prefetchNextPanel(atTap);
      }
      return sums;
    };
    // The loops inside the last one that a guard depends on are skipped where it fails for every row.
    Expr isNeeded = guardOfAny(terms[0]);
    auto guarded =
        std::find_if(indices.rbegin(), indices.rend(), [&](Expr index) { return dependsOn(isNeeded, index); }).base();
    if (isTrue(isNeeded) || guarded == indices.end() || (unrolled != nullptr && dependsOn(isNeeded, unrolled)))
      return kernel.reduceOver(reduction.op, indices, initial, step);
    return kernel.loops({indices.begin(), guarded}, initial, [&](ValueRange carried) {
      return kernel.branch(kernel.emit(isNeeded), carried.getTypes(), [&](bool taken) {
        return taken ? kernel.loops({guarded, indices.end()}, carried, step) : Values(carried);
      });
    });
  }

  /// False where each of the terms is a product with a factor that its guard makes zero.
  [[nodiscard]] Expr guardOfAny(ExprSpan terms) const {
    Expr any = boolConst(false);
    for (Expr term : terms) {
      Expr guard = boolConst(true);
      if (plan.packed != nullptr && plan.packed->isKnown && plan.reduction.term->op == Op::Mul)
        for (Expr factor : term->operands)
          if (factor->op == Op::Load && !dependsOn(factor, kernel.getLane()))
            guard = guardOf(factor);
      any = either(any, guard);
    }
    return any;
  }

  void addTerms(Values &sums, llvm::ArrayRef<Expr> terms) {
    if (plan.dots != Dots::None)
      return addDots(kernel, plan.dots, sums, terms);
    for (auto [sum, term] : llvm::zip_equal(sums, terms))
      sum = emit::emitCombine(kernel.getBuilder(), plan.reduction.op, term->type, sum, kernel.emit(term, lanes));
  }

  /// Each tile of a block asks for its share of the next panel, so that memory is read while the multipliers are busy.
  void prefetchNextPanel(const Substitution &atTap) {
    Tensor *weights = plan.packed;
    if (weights == nullptr || !weights->isKnown || plan.rowTilesPerPanel == 1 ||
        kernels::estimate(weights->size()) * byteSize(weights->type) < minPrefetchedBytes)
      return;
    // The packed factor's axes: the batch, the panel, the reduction, and what one step reads.
    size_t outerAxes = plan.batch.size() + 1 + plan.reduction.indices.size();
    Expr stepSize = product(ExprSpan(weights->shape).subspan(outerAxes));
    Expr depth = product(extentsOf(plan.reduction.indices));
    Exprs place = plan.batch;
    place.push_back(panel);
    Expr nextPanel = mul(add(kernels::ravel(place), intConst(1)), mul(depth, stepSize));
    Expr step = substitute(kernels::ravel(plan.reduction.indices), atTap);

    int64_t lines = (kernels::estimate(stepSize) * byteSize(weights->type) + 63) / 64;
    Expr tiles = extentOf(tileInBlock);
    int64_t count = (lines - 1) / asInt(tiles).value_or(2) + 1;
    Expr requests = mul(tiles, intConst(count));
    Expr spacing = ceilDiv(stepSize, requests);
    Expr share = mul(add(mul(tileInBlock, depth), step), intConst(count));
    for (int64_t each = 0; each < count; ++each)
      kernel.prefetch(weights, add(nextPanel, mul(add(share, intConst(each)), spacing)));
  }

  void finishRows(Expr firstRow, ValueRange sums) {
    // All of a row is read before any of it is written, which lets the loads run ahead.
    for (size_t start = 0; start < sums.size(); start += plan.vectors) {
      std::vector<kernels::Nest> elements(plan.vectors, plan.nest);
      for (auto [vector, element] : llvm::enumerate(elements)) {
        auto each = static_cast<int64_t>(start + vector);
        Substitution values = rowOf(firstRow, each);
        values[plan.total] = kernel.nameValue(plan.total->type, sums[each]);
        element.substitute(values);
        element.substitute({{plan.column, columnOf(each)}}, lessThan(columnOf(each), extentOf(plan.column)));
        kernel.emit(element.body);
      }
      for (const kernels::Nest &element : elements)
        kernel.store(map, element.position[0], element.body, element.guard);
    }
  }

  KernelEmitter &kernel;
  Tensor *map;
  const TilePlan &plan;
  int64_t lanes, width;
  Expr rowExtent, panel, rowTile;
  Expr tileInBlock = nullptr;
};

} // namespace

Launch emitTiles(Module &module, Tensor *map, const TilePlan &plan, Expr isOddStep) {
  return KernelEmitter::build(module,
                              [&](KernelEmitter &kernel) { return TileEmitter(kernel, map, plan).emit(isOddStep); });
}

} // namespace onnxrule::cpu

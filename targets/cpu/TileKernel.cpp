#include "targets/cpu/TileKernel.h"

#include "targets/kernels/Structure.h"

namespace onnxrule::cpu {

using namespace stage;
using emit::Values;
using mlir::ValueRange;

namespace {

/// A longer epilogue is emitted for one row, and loops over a copy of the tile.
constexpr int64_t maxUnrolledEpilogue = 10;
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
  Expr emit() {
    Exprs rowIndices = plan.outerRows;
    rowIndices.push_back(rowTile);
    Expr rowTiles = product(extentsOf(rowIndices));
    // Blocks are as equal as they can be, so that the last one is not a sliver.
    Expr blocks = ceilDiv(rowTiles, plan.rowTilesPerPanel);
    Expr blockSize = plan.rowTilesPerPanel == 1
                         ? intConst(1)
                         : floorDiv(add(rowTiles, sub(blocks, intConst(1))), maximum(blocks, intConst(1)));
    Expr block = newIndex(blocks, "block");
    tileInBlock = newIndex(blockSize, "tile");

    Exprs tasks = plan.batch;
    tasks.insert(tasks.end(), {block, panel, tileInBlock});
    kernel.forEachTask(tasks, [&] {
      Expr number = add(mul(block, blockSize), tileInBlock);
      kernel.when(lessThan(number, rowTiles), [&] {
        Substitution values = kernels::unravel(number, rowIndices);
        for (Expr index : rowIndices)
          kernel.bind(index, kernel.emit(values[index]));
        emitTile();
      });
    });
    Exprs extents = extentsOf(plan.reduction.indices);
    Expr depth =
        product(extents)->readsData ? intConst(kernels::estimateCount(plan.reduction.indices)) : product(extents);
    return ceilDiv(mul(map->size(), add(depth, intConst(8))), 2 * lanes);
  }

private:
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

  /// The values of the tile's indices for one of its vectors, and the lanes that exist (null for all).
  std::pair<Substitution, Expr> positionOf(Expr firstRow, int64_t each) const {
    Expr column = add(mul(panel, intConst(width)), add(intConst(each % plan.vectors * lanes), kernel.getLane()));
    Substitution values = {{plan.column, column}};
    if (plan.row != nullptr)
      values[plan.row] = add(firstRow, intConst(each / plan.vectors));
    Expr exists = lessThan(column, extentOf(plan.column));
    return {values, isTrue(exists) ? nullptr : exists};
  }

  Values accumulate(Expr firstRow, int64_t rows) {
    const Reduction &reduction = plan.reduction;
    Exprs terms;
    Values initial;
    for (int64_t each = 0; each < rows * plan.vectors; ++each) {
      auto [values, exists] = positionOf(firstRow, each);
      terms.push_back(substitute(reduction.term, values, exists));
      initial.push_back(kernel.emit(substitute(reduction.initial, values, exists), lanes));
    }
    Exprs indices = reduction.indices;
    Expr unrolled = plan.unrollsInnermost ? indices.back() : nullptr;
    std::erase(indices, unrolled);
    return kernel.loops(indices, initial, [&](ValueRange carried) {
      Values sums = carried;
      for (int64_t tap = 0; tap < (unrolled != nullptr ? kernels::estimate(extentOf(unrolled)) : 1); ++tap) {
        Substitution atTap;
        if (unrolled != nullptr)
          atTap[unrolled] = intConst(tap);
        for (auto [sum, term] : llvm::zip_equal(sums, terms))
          sum = emit::emitCombine(kernel.getBuilder(), reduction.op, term->type, sum,
                                  kernel.emit(substitute(term, atTap), lanes));
        prefetchNextPanel(atTap);
      }
      return sums;
    });
  }

  /// Each tile of a block asks for its share of the next panel, so that memory is read while the multipliers are busy.
  void prefetchNextPanel(const Substitution &atTap) {
    Tensor *weights = plan.packed;
    if (weights == nullptr || !weights->isKnown || plan.rowTilesPerPanel == 1 ||
        kernels::estimate(weights->size()) * byteSize(weights->type) < minPrefetchedBytes)
      return;
    Exprs loads = kernels::loadsIn(plan.reduction.term);
    Expr read = *std::ranges::find(loads, weights, kernels::sourceOf);
    Expr address = substitute(read->operands[0], {{plan.column, mul(panel, intConst(width))}});
    Substitution atStart;
    for (Expr index : plan.reduction.indices)
      atStart[index] = intConst(0);
    Expr start = substitute(address, atStart);
    Expr step = floorDiv(sub(substitute(address, atTap), start), intConst(width));
    Expr depth = product(extentsOf(plan.reduction.indices));

    int64_t perLine = 64 / byteSize(weights->type);
    Expr tiles = extentOf(tileInBlock);
    int64_t count =
        isConst(tiles) ? (width - 1) / (kernels::estimate(tiles) * perLine) + 1 : (width - 1) / (2 * perLine) + 1;
    Expr spacing = floorDiv(add(intConst(width - 1), mul(tiles, intConst(count))), mul(tiles, intConst(count)));
    Expr share = mul(add(mul(tileInBlock, depth), step), intConst(count));
    for (int64_t each = 0; each < count; ++each)
      kernel.prefetch(weights, add(add(start, mul(depth, intConst(width))), mul(add(share, intConst(each)), spacing)));
  }

  void finishRows(Expr firstRow, ValueRange sums) {
    // All of a row is read before any of it is written, which lets the loads run ahead.
    for (size_t start = 0; start < sums.size(); start += plan.vectors) {
      std::vector<kernels::Nest> elements(plan.vectors, plan.nest);
      for (auto [vector, element] : llvm::enumerate(elements)) {
        auto [values, exists] = positionOf(firstRow, static_cast<int64_t>(start + vector));
        values[plan.total] = kernel.nameValue(plan.total->type, sums[start + vector]);
        element.substitute(values, exists);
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

Launch emitTiles(Module &module, Tensor *map, const TilePlan &plan) {
  return KernelEmitter::build(module, [&](KernelEmitter &kernel) { return TileEmitter(kernel, map, plan).emit(); });
}

} // namespace onnxrule::cpu

// A workgroup brings a few steps of both factors into shared memory, and each thread multiplies its part in registers.
#include "targets/gpu/Products.h"
#include "targets/gpu/Schedules.h"

#include <llvm/Support/FormatVariadic.h>

namespace onnxrule::gpu {

using namespace stage;

// The spare elements spread the accesses across lines over the banks.
Panel::Panel(KernelEmitter &kernel, DType type, int64_t width, int64_t depth, int64_t threads, bool holdsMatrices)
    : kernel(kernel), holdsMatrices(holdsMatrices), width(width), depth(depth), threads(threads),
      pitch(holdsMatrices ? depth + 2 * quad : width + quad),
      memory(kernel.addShared(type, pitch * (holdsMatrices ? width : depth))) {}

Expr Panel::indexOf(Expr line, Expr place) const {
  return holdsMatrices ? add(mul(place, intConst(pitch)), line) : add(mul(line, intConst(pitch)), place);
}

SharedMatrix Panel::matrixAt(int64_t line, Expr place) const { return {memory, indexOf(intConst(line), place), pitch}; }

void Panel::aim(Expr value, ExprSpan own, Expr block, ExprSpan indices) {
  factor = value;
  steps.assign(indices.begin(), indices.end());
  isAlongSteps = own.empty() || strideOf(factor, own.back()) != 1;
  shares.clear();
  int64_t count = width * depth / quad;
  Expr perLine = intConst((isAlongSteps ? depth : width) / quad);
  for (int64_t first = 0; first < count; first += threads) {
    Expr number = add(kernel.getThread(), intConst(first));
    Share &share =
        shares.emplace_back(mod(number, perLine), floorDiv(number, perLine), lessThan(number, intConst(count)));
    if (isAlongSteps) {
      share.points = {kernel.pointAt(own, add(mul(block, intConst(width)), share.place))};
    } else {
      std::swap(share.line, share.place);
      share.points = kernel.pointsAt(own, add(mul(block, intConst(width / quad)), share.place), quad);
    }
  }
}

Exprs Panel::fetch(Expr block) {
  Exprs values;
  // Threads that fill several quads mostly do so in the same lines.
  std::unordered_map<Expr, std::vector<Point>> pointsOfLine;
  for (const Share &share : shares) {
    std::vector<Point> &lines = pointsOfLine[share.line];
    if (lines.empty())
      lines = isAlongSteps ? kernel.pointsAt(steps, add(mul(block, intConst(depth / quad)), share.line), quad)
                           : kernel.pointsAt(steps, add(mul(block, intConst(depth)), share.line), 1);
    for (const Point &line : lines)
      for (const Point &point : share.points)
        values.push_back(select(line.isInside, (line & point)(factor), zero(factor->type)));
  }
  kernel.joinLoads(values);
  kernel.emitAll(values);
  return values;
}

void Panel::fill(ExprSpan fetched) {
  for (const Share &share : shares) {
    ExprSpan values = fetched.first(quad);
    fetched = fetched.subspan(quad);
    kernel.when(share.isNeeded, [&] {
      auto indexAt = [&](int64_t part) {
        auto inQuad = [&](Expr number) { return add(mul(number, intConst(quad)), intConst(part)); };
        return isAlongSteps ? indexOf(inQuad(share.line), share.place) : indexOf(share.line, inQuad(share.place));
      };
      if (isAlongSteps == holdsMatrices)
        return kernel.writeShared(memory, indexAt(0), values);
      for (int64_t part = 0; part < quad; ++part)
        kernel.writeShared(memory, indexAt(part), {&values[part], 1});
    });
  }
}

Exprs Panel::read(Expr line, Expr number) {
  return kernel.readShared(memory, indexOf(line, mul(number, intConst(quad))), quad);
}

void Panel::write(Expr line, Expr number, ExprSpan values) {
  kernel.writeShared(memory, indexOf(line, mul(number, intConst(quad))), values);
}

TileEmitter::TileEmitter(KernelEmitter &kernel, Tile tile) : kernel(kernel), tile(tile) {}

// Neighbouring threads take neighbouring quads, so their reads of a line meet no bank twice.
Expr TileEmitter::rowQuad(Expr number) const {
  return add(mul(number, intConst(tile.rows / tile.threadRows)),
             floorDiv(kernel.getThread(), intConst(tile.threadsAcross())));
}

Expr TileEmitter::columnQuad(int64_t number) const {
  return add(intConst(number * tile.threadsAcross()), mod(kernel.getThread(), intConst(tile.threadsAcross())));
}

Expr TileEmitter::rowInTile(Expr number) const {
  return add(mul(rowQuad(floorDiv(number, intConst(quad))), intConst(quad)), mod(number, intConst(quad)));
}

Point TileEmitter::rowAt(ExprSpan indices, Expr block, Expr number) {
  Expr inTile = rowInTile(number);
  return kernel.pointAt(indices, add(mul(block, intConst(tile.rows)), kernel.asIndex(inTile, intConst(tile.rows))));
}

std::vector<Point> TileEmitter::columnsAt(ExprSpan indices, Expr block) {
  std::vector<Point> points;
  for (int64_t number = 0; number < tile.threadColumns / quad; ++number)
    llvm::append_range(
        points, kernel.pointsAt(indices, add(mul(block, intConst(tile.columns / quad)), columnQuad(number)), quad));
  return points;
}

Exprs TileEmitter::accumulate(ExprSpan sums, Panel &left, Panel &right) {
  Expr line = newIndex(intConst(left.getDepth()), "line");
  return kernel.fold({&line, 1}, sums, [&](ExprSpan carried) {
    Exprs rows, columns, next;
    for (int64_t number = 0; number < tile.threadRows / quad; ++number)
      llvm::append_range(rows, left.read(line, rowQuad(intConst(number))));
    for (int64_t number = 0; number < tile.threadColumns / quad; ++number)
      llvm::append_range(columns, right.read(line, columnQuad(number)));
    for (Expr row : rows)
      for (Expr column : columns)
        next.push_back(add(carried[next.size()], mul(row, column)));
    return next;
  });
}

Exprs TileEmitter::multiply(DType type, ExprSpan steps, Panel &left, Panel &right) {
  Expr block = newIndex(ceilDiv(product(extentsOf(steps)), left.getDepth()), "block");
  return kernel.fold({&block, 1}, Exprs(tile.threadRows * tile.threadColumns, zero(type)), [&](ExprSpan sums) {
    // All loads start before the first is waited for.
    Exprs fetched[] = {left.fetch(block), right.fetch(block)};
    left.fill(fetched[0]);
    right.fill(fetched[1]);
    kernel.barrier();
    Exprs next = accumulate(sums, left, right);
    kernel.barrier();
    return next;
  });
}

// Registers cannot be indexed, so each step moves the later rows up.
void TileEmitter::forEachRow(ExprSpan values, llvm::function_ref<void(Expr, ExprSpan)> visit) {
  Expr number = newIndex(intConst(tile.threadRows), "row");
  size_t width = values.size() / tile.threadRows;
  kernel.fold({&number, 1}, values, [&](ExprSpan carried) {
    visit(number, carried.first(width));
    Exprs next(carried.begin(), carried.end());
    llvm::copy(carried.subspan(width), next.begin());
    return next;
  });
}

namespace {

/// A shallower panel is less padding for a short sum.
int64_t depthFor(Tile tile, ExprSpan steps) {
  int64_t length = asInt(product(extentsOf(steps))).value_or(2 * matrixSide);
  if (tile.usesMatrices)
    return length <= matrixSide ? matrixSide : 2 * matrixSide;
  return length <= quad ? quad : length % panelDepth != 0 && length % 8 == 0 ? 8 : panelDepth;
}

} // namespace

Launch emitTiles(Kernels &kernels, Tensor *map, const Product &sum, Tile tile) {
  std::string schedule = llvm::formatv("{0} {1}x{2} by {3}x{4}", tile.usesMatrices ? "matrices" : "tiled", tile.rows,
                                       tile.columns, tile.threadRows, tile.threadColumns);
  return KernelEmitter::build(kernels, {tile.threads()}, schedule, [&](KernelEmitter &kernel) {
    Exprs blocks =
        kernel.splitGroups(Exprs{product(extentsOf(sum.batch)), ceilDiv(product(extentsOf(sum.rows)), tile.rows),
                                 ceilDiv(product(extentsOf(sum.columns)), tile.columns)});
    Point item = kernel.pointAt(sum.batch, blocks[0]);
    const Exprs &steps = sum.sum.indices;
    DType type = sum.left->type;
    auto panelOf = [&](Expr factor, int64_t width, ExprSpan own, Expr block) {
      Expr stored = tile.usesMatrices ? asHalves(factor) : factor;
      Panel panel(kernel, stored->type, width, depthFor(tile, steps), tile.threads(), tile.usesMatrices);
      panel.aim(item(stored), own, block, steps);
      return panel;
    };
    Panel left = panelOf(sum.left, tile.rows, sum.rows, blocks[1]);
    Panel right = panelOf(sum.right, tile.columns, sum.columns, blocks[2]);
    std::unique_ptr<TileEmitter> emitter =
        tile.usesMatrices ? std::make_unique<MatrixEmitter>(kernel, tile) : std::make_unique<TileEmitter>(kernel, tile);
    Exprs sums = emitter->multiply(type, steps, left, right);

    Expr total = newVar(type, "total");
    Expr epilogue = item(kernels::replace(sum.nest.body, sum.sum.result, add(sum.sum.initial, total)));
    std::vector<Point> columns = emitter->columnsAt(sum.columns, blocks[2]);
    emitter->forEachRow(sums, [&](Expr number, ExprSpan totals) {
      Point row = emitter->rowAt(sum.rows, blocks[1], number);
      std::vector<KernelEmitter::Element> elements;
      for (auto [column, value] : llvm::zip_equal(columns, totals)) {
        Point point = row & column;
        point.values[total] = value;
        elements.push_back({point(item(sum.nest.position[0])), point(epilogue), point.isInside});
      }
      kernel.storeAll(map, elements);
    });
  });
}

} // namespace onnxrule::gpu

// A workgroup brings a few steps of both factors into shared memory, and each thread multiplies its part in registers.
#include "targets/gpu/Products.h"
#include "targets/gpu/Schedules.h"

#include <llvm/Support/FormatVariadic.h>

namespace onnxrule::gpu {

using namespace stage;

// The spare quad spreads the writes across lines over the banks.
Panel::Panel(KernelEmitter &kernel, DType type, int64_t width, int64_t depth, int64_t threads)
    : kernel(kernel), width(width), depth(depth), threads(threads), pitch(width + quad),
      memory(kernel.addShared(type, pitch * depth)) {}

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

void Panel::fill(Expr block) {
  // Threads that fill several quads mostly do so in the same lines.
  std::unordered_map<Expr, std::vector<Point>> pointsOfLine;
  for (const Share &share : shares) {
    std::vector<Point> &lines = pointsOfLine[share.line];
    if (lines.empty())
      lines = isAlongSteps ? kernel.pointsAt(steps, add(mul(block, intConst(depth / quad)), share.line), quad)
                           : kernel.pointsAt(steps, add(mul(block, intConst(depth)), share.line), 1);
    Exprs values;
    for (const Point &line : lines)
      for (const Point &point : share.points)
        values.push_back(select(line.isInside, (line & point)(factor), zero(factor->type)));
    kernel.joinLoads(values);
    kernel.when(share.isNeeded, [&] {
      if (!isAlongSteps)
        return write(share.line, share.place, values);
      for (int64_t place = 0; place < quad; ++place) {
        Expr line = add(mul(share.line, intConst(quad)), intConst(place));
        kernel.writeShared(memory, add(mul(line, intConst(pitch)), share.place), {&values[place], 1});
      }
    });
  }
}

Exprs Panel::read(Expr line, Expr number) {
  return kernel.readShared(memory, add(mul(line, intConst(pitch)), mul(number, intConst(quad))), quad);
}

void Panel::write(Expr line, Expr number, ExprSpan values) {
  kernel.writeShared(memory, add(mul(line, intConst(pitch)), mul(number, intConst(quad))), values);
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

Point TileEmitter::rowAt(ExprSpan indices, Expr block, Expr number) {
  Expr inTile = add(mul(rowQuad(floorDiv(number, intConst(quad))), intConst(quad)), mod(number, intConst(quad)));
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
    left.fill(block);
    right.fill(block);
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

Launch emitTiles(Kernels &kernels, Tensor *map, const Product &sum, Tile tile) {
  std::string schedule =
      llvm::formatv("tiled {0}x{1} by {2}x{3}", tile.rows, tile.columns, tile.threadRows, tile.threadColumns);
  return KernelEmitter::build(kernels, {tile.threads()}, schedule, [&](KernelEmitter &kernel) {
    Exprs blocks =
        kernel.splitGroups(Exprs{product(extentsOf(sum.batch)), ceilDiv(product(extentsOf(sum.rows)), tile.rows),
                                 ceilDiv(product(extentsOf(sum.columns)), tile.columns)});
    Point item = kernel.pointAt(sum.batch, blocks[0]);
    const Exprs &steps = sum.sum.indices;
    DType type = sum.left->type;
    int64_t length = asInt(product(extentsOf(steps))).value_or(panelDepth);
    int64_t depth = length <= quad ? quad : length % panelDepth != 0 && length % 8 == 0 ? 8 : panelDepth;
    Panel left(kernel, type, tile.rows, depth, tile.threads());
    Panel right(kernel, type, tile.columns, depth, tile.threads());
    left.aim(item(sum.left), sum.rows, blocks[1], steps);
    right.aim(item(sum.right), sum.columns, blocks[2], steps);
    TileEmitter emitter(kernel, tile);
    Exprs sums = emitter.multiply(type, steps, left, right);

    Expr total = newVar(type, "total");
    Expr epilogue = item(kernels::replace(sum.nest.body, sum.sum.result, add(sum.sum.initial, total)));
    std::vector<Point> columns = emitter.columnsAt(sum.columns, blocks[2]);
    emitter.forEachRow(sums, [&](Expr number, ExprSpan totals) {
      Point row = emitter.rowAt(sum.rows, blocks[1], number);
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

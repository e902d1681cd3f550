#include "targets/cpu/TransposeKernel.h"

#include "gen/stage/Polynomial.h"
#include "targets/cpu/Shuffles.h"
#include "targets/kernels/Nest.h"
#include "targets/kernels/Structure.h"
#include "targets/kernels/Uses.h"

namespace onnxrule::cpu {

using namespace stage;
using emit::Values;
using kernels::ceilDiv;
using kernels::estimate;
using kernels::Nest;

namespace {

/// Up to this many vectors are stored as one, where their elements end up side by side.
constexpr int64_t maxInterleaved = 4;
/// A larger body is computed in a loop, through the stack.
constexpr int64_t maxUnrolledWork = 12;

/// How many of the body's loads would gather if `index` ran across the lanes.
int64_t gathersAlong(Expr body, Expr index) {
  return llvm::count_if(kernels::loadsIn(body), [&](Expr load) {
    Expr stride = strideIn(load->operands[0], index);
    return stride == nullptr || std::abs(estimate(stride)) > (isConst(stride) ? maxPickedStride : 1);
  });
}

class TransposeEmitter {
public:
  TransposeEmitter(KernelEmitter &kernel, Tensor *map, const Nest &nest, Expr read)
      : kernel(kernel), map(map), nest(nest), read(read), written(nest.indices.back()), lanes(kernel.getCpu().lanes()) {
  }

  /// Gives the estimated cycles.
  Expr emit() {
    // A task takes a few vectors of a few rows, so that both sides use whole lines of the cache.
    constexpr int64_t vectorsPerTask = 8;
    Expr chunk = newIndex(ceilDiv(kernel.vectorsIn(read), vectorsPerTask));
    Expr block = newIndex(kernel.vectorsIn(written));
    Exprs tasks = nest.indices;
    std::erase_if(tasks, [&](Expr index) { return index == read || index == written; });
    tasks.insert(tasks.end(), {chunk, block});
    bool isInterleaved = asInt(extentOf(written)).value_or(maxDim) <= maxInterleaved &&
                         strideIn(nest.position[0], read) == extentOf(written);
    kernel.forEachTask(tasks, [&] {
      Expr from = mul(chunk, intConst(vectorsPerTask));
      Expr to = minimum(kernel.vectorsIn(read), add(from, intConst(vectorsPerTask)));
      kernel.forEachVector(read, from, to, {}, [&](Expr value, Expr mask, mlir::ValueRange) {
        Nest part = nest;
        part.substitute({{read, value}}, mask);
        if (isInterleaved)
          storeInterleaved(part);
        else
          storeTransposed(part, mul(block, intConst(lanes)));
        return Values();
      });
    });
    return ceilDiv(mul(map->size(), intConst(workOf(nest.body) + 8)), 2 * lanes);
  }

private:
  void storeInterleaved(const Nest &part) {
    Values vectors;
    for (int64_t row = 0; row < estimate(extentOf(written)); ++row)
      vectors.push_back(kernel.emit(substitute(part.body, {{written, intConst(row)}}), lanes));
    emit::Builder &builder = kernel.getBuilder();
    Expr first = substitute(part.position[0], {{written, intConst(0)}, {kernel.getLane(), intConst(0)}});
    mlir::Value mask =
        isTrue(part.guard) ? nullptr : interleave(builder, Values(vectors.size(), kernel.emit(part.guard, lanes)));
    kernel.storeAdjacent(map, first, interleave(builder, vectors), mask);
  }

  void storeTransposed(const Nest &part, Expr firstRow) {
    Expr rowCount = minimum(sub(extentOf(written), firstRow), intConst(lanes));
    Values vectors;
    if (workOf(part.body) <= maxUnrolledWork) {
      // Rows past the end repeat the last one, and are not stored.
      for (int64_t row = 0; row < lanes; ++row) {
        Expr place = minimum(add(firstRow, intConst(row)), sub(extentOf(written), intConst(1)));
        vectors.push_back(kernel.emit(substitute(part.body, {{written, place}}), lanes));
      }
    } else {
      Tensor *square = kernel.addScratch(map->type, lanes * lanes);
      auto place = [&](Expr row) { return add(mul(row, intConst(lanes)), kernel.getLane()); };
      Expr row = newIndex(rowCount);
      kernel.forEach({&row, 1}, [&] {
        kernel.store(square, place(row), substitute(part.body, {{written, add(firstRow, row)}}), boolConst(true));
      });
      for (int64_t each = 0; each < lanes; ++each)
        vectors.push_back(kernel.load(square, place(intConst(each)), boolConst(true)));
    }

    Expr column = add(firstRow, kernel.getLane());
    for (auto [position, vector] : llvm::enumerate(transpose(kernel.getBuilder(), vectors))) {
      Substitution lane = {{kernel.getLane(), intConst(static_cast<int64_t>(position))}};
      Expr elements = kernel.nameValue(map->type, vector);
      kernel.when(substitute(part.guard, lane), [&] {
        kernel.store(map, substitute(substitute(part.position[0], lane), {{written, column}}), elements,
                     lessThan(column, extentOf(written)));
      });
    }
  }

  KernelEmitter &kernel;
  Tensor *map;
  const Nest &nest;
  Expr read, written;
  int64_t lanes;
};

} // namespace

std::optional<Launch> emitTranspose(Module &module, Tensor *map) {
  if (map->body->hasLoop || map->type == DType::Bool || kernels::isStencil(map->body) || kernels::callsHost(map->body))
    return std::nullopt;
  Nest nest = Nest::of(map);
  nest.splitDivisions();
  nest.flatten(map);
  nest.mergeNeighbours([](Expr, Expr) { return true; });
  if (nest.indices.size() < 2 || !isTrue(nest.guard) || strideIn(nest.position[0], nest.indices.back()) != intConst(1))
    return std::nullopt;

  int64_t lanes = module.getCpu().lanes();
  Expr written = nest.indices.back();
  // Short rows fill few lanes, which is as bad as a gather.
  bool isShort = asInt(extentOf(written)).value_or(maxDim) <= std::min(maxInterleaved, lanes / 2);
  for (Expr read : llvm::drop_begin(llvm::reverse(nest.indices))) {
    if (2 * estimate(extentOf(read)) < lanes || strideIn(nest.position[0], read) == nullptr)
      continue;
    bool fillsLanes = isShort && strideIn(nest.position[0], read) == extentOf(written);
    if (nest.body->hasCheck && !fillsLanes)
      continue;
    if (gathersAlong(nest.body, read) < gathersAlong(nest.body, written) + (fillsLanes ? 1 : 0))
      return KernelEmitter::build(
          module, [&](KernelEmitter &kernel) { return TransposeEmitter(kernel, map, nest, read).emit(); });
  }
  return std::nullopt;
}

} // namespace onnxrule::cpu

#include "targets/cpu/Shuffles.h"

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/IR/Matchers.h>

namespace onnxrule::cpu {

using emit::lanesOf;
using emit::Values;
using mlir::Value;
namespace LLVM = mlir::LLVM;

namespace {

/// `source` counts through the lanes of `first` and then those of `second`.
Value shuffle(emit::Builder &builder, Value first, Value second, int64_t lanes,
              llvm::function_ref<int64_t(int64_t lane)> source) {
  auto sources =
      llvm::map_to_vector(llvm::seq(lanes), [&](int64_t lane) { return static_cast<int32_t>(source(lane)); });
  return LLVM::ShuffleVectorOp::create(builder, first, second, sources);
}

/// The same, through the lanes of any number of vectors.
Value pickFrom(emit::Builder &builder, Values vectors, int64_t lanes,
               llvm::function_ref<int64_t(int64_t lane)> source) {
  vectors.resize(std::max<size_t>(std::bit_ceil(vectors.size()), 2), vectors[0]);
  while (vectors.size() > 2) {
    for (size_t pair = 0; pair < vectors.size() / 2; ++pair)
      vectors[pair] =
          shuffle(builder, vectors[2 * pair], vectors[2 * pair + 1], 2 * lanesOf(vectors[2 * pair]), std::identity());
    vectors.truncate(vectors.size() / 2);
  }
  return shuffle(builder, vectors[0], vectors[1], lanes, source);
}

} // namespace

Value loadSpaced(emit::Builder &builder, mlir::VectorType type, Value lowest, int64_t stride, Value mask) {
  int64_t lanes = type.getNumElements();
  int64_t step = std::abs(stride);
  auto ordered = [&](int64_t lane) { return stride < 0 ? lanes - 1 - lane : lane; };
  // The gaps are read too, except for the one after the last element.
  bool isWhole = mlir::matchPattern(mask, mlir::m_One());
  Value noLanes = LLVM::ZeroOp::create(builder, mask.getType());
  Values parts;
  for (int64_t part = 0; part < step; ++part) {
    Value partMask = shuffle(builder, mask, noLanes, lanes, [&](int64_t lane) {
      int64_t place = part * lanes + lane;
      return place % step == 0 || (isWhole && place < (lanes - 1) * step) ? ordered(place / step) : lanes;
    });
    Value start = LLVM::GEPOp::create(builder, lowest.getType(), type, lowest,
                                      llvm::ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(part)});
    parts.push_back(LLVM::MaskedLoadOp::create(builder, type, start, partMask, LLVM::ZeroOp::create(builder, type),
                                               type.getElementTypeBitWidth() / 8));
  }
  return pickFrom(builder, parts, lanes, [&](int64_t lane) { return ordered(lane) * step; });
}

Value interleave(emit::Builder &builder, mlir::ValueRange vectors) {
  int64_t lanes = lanesOf(vectors[0]);
  auto count = static_cast<int64_t>(vectors.size());
  return pickFrom(builder, vectors, count * lanes, [&](int64_t lane) { return lane % count * lanes + lane / count; });
}

Values transpose(emit::Builder &builder, Values vectors) {
  auto lanes = static_cast<int64_t>(vectors.size());
  // Each round exchanges one bit of the row's number with the same bit of the lane's.
  for (int64_t bit = 1; bit < lanes; bit *= 2) {
    for (int64_t row = 0; row < lanes; ++row) {
      if ((row & bit) != 0)
        continue;
      Value upper = vectors[row];
      Value lower = vectors[row + bit];
      vectors[row] =
          shuffle(builder, upper, lower, lanes, [&](int64_t lane) { return lane & bit ? lanes + lane - bit : lane; });
      vectors[row + bit] =
          shuffle(builder, upper, lower, lanes, [&](int64_t lane) { return lane & bit ? lanes + lane : lane + bit; });
    }
  }
  return vectors;
}

} // namespace onnxrule::cpu

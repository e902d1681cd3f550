// Vector accesses to elements that are near each other but not adjacent, without a gather or a scatter.
#pragma once

#include "targets/emit/Emitter.h"

namespace onnxrule::cpu {

/// The widest spacing, forwards or backwards, at which whole vectors are read and picked from.
constexpr int64_t maxPickedStride = 4;

/// Reads each `stride`th element from `lowest` on, last first if it is negative, where `mask` holds.
mlir::Value loadSpaced(emit::Builder &builder, mlir::VectorType type, mlir::Value lowest, int64_t stride,
                       mlir::Value mask);

/// One vector of the first lane of each of `vectors`, then the second lane of each, and so on.
mlir::Value interleave(emit::Builder &builder, mlir::ValueRange vectors);

/// Exchanges rows and lanes. There are as many vectors as each has lanes.
emit::Values transpose(emit::Builder &builder, emit::Values vectors);

} // namespace onnxrule::cpu

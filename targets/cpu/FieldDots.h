// Sums of products of small fields and signed bytes, each taken from a 32-bit word, as the CPU's dot products.
#pragma once

#include "targets/cpu/FunctionEmitter.h"

namespace onnxrule::cpu {

/// Null unless `sum` is a vector of i32 whose terms come in fours: the same field of each byte of one word, times the
/// bytes of another.
mlir::Value emitFieldDots(FunctionEmitter &function, stage::Expr sum);

} // namespace onnxrule::cpu

// Instructions that add four products of bytes to each 32-bit lane.
#pragma once

#include "targets/cpu/KernelEmitter.h"

namespace onnxrule::cpu {

constexpr int64_t bytesPerDot = 4;

/// Whether the CPU multiplies such bytes, of the factor that is the same in all lanes and of the packed one.
bool hasByteDots(const Description &cpu, stage::DType shared, stage::DType packed);

/// Each term is a product of two widened Loads, of the first of four adjacent bytes.
void addByteDots(KernelEmitter &kernel, emit::Values &sums, llvm::ArrayRef<stage::Expr> terms);

} // namespace onnxrule::cpu

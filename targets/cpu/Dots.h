// Instructions that add the products of several narrow elements to each 32-bit lane.
#pragma once

#include "targets/cpu/KernelEmitter.h"

namespace onnxrule::cpu {

/// How many elements of a type one lane takes from each factor.
inline int64_t termsPerDot(stage::DType type) { return 4 / byteSize(type); }

enum class Dots : uint8_t {
  None,
  Bytes,       ///< u8 by i8: x86's vpdpbusd, or Arm's usdot.
  Words,       ///< i16 by i8: x86's pmaddwd, where there is no vpdpbusd. The shorter way, pmaddubsw, would saturate.
  SignedBytes, ///< Arm's sdot, which takes the u8 less `signedDotOffset`. The sum has to start that much higher.
  Bf16,        ///< x86's vdpbf16ps, or Arm's bfdot.
};

constexpr int64_t signedDotOffset = 128;

/// For a factor of type `shared` that is the same in all lanes, and one of type `packed` that is not.
Dots dotsOf(const Description &cpu, stage::DType shared, stage::DType packed);

/// Adds to a sum the products of two factors, which follow it in `operands` as the instruction takes them.
mlir::Value callDot(emit::Builder &builder, const Description &cpu, Dots kind, std::array<mlir::Value, 3> operands);

/// Each term is a product of two widened Loads, of the first of the adjacent elements.
void addDots(KernelEmitter &kernel, Dots kind, emit::Values &sums, llvm::ArrayRef<stage::Expr> terms);

} // namespace onnxrule::cpu

// Instructions that add four products of a u8 and an i8 to each 32-bit lane.
#pragma once

#include "targets/cpu/KernelEmitter.h"

namespace onnxrule::cpu {

constexpr int64_t bytesPerDot = 4;

enum class ByteDots : uint8_t {
  None,
  Direct, ///< x86's vpdpbusd, or Arm's usdot.
  Halves, ///< x86's pmaddwd on the even bytes and on the odd ones. The shorter way, pmaddubsw, would saturate.
  Signed, ///< Arm's sdot, which takes the u8 less `signedDotOffset`. The sum has to start that much higher.
};

constexpr int64_t signedDotOffset = 128;

ByteDots byteDotsOf(const Description &cpu);

/// Each term is a product of two widened Loads, of the first of four adjacent bytes. The u8 is the same in all lanes.
void addByteDots(KernelEmitter &kernel, emit::Values &sums, llvm::ArrayRef<stage::Expr> terms);

} // namespace onnxrule::cpu

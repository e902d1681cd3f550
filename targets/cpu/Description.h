// What the schedules know about a CPU.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace onnxrule::cpu {

struct Description {
  std::string triple;
  std::string name;     ///< LLVM's name for it.
  std::string features; ///< LLVM's list, such as "+avx2,+fma".
  int vectorBytes = 16;
  int vectorRegisters = 16;
  bool hasMaskRegisters = false;
  /// Whether vector additions run beside the multiply-adds, and so cost nothing.
  bool hasSeparateAdders = false;
  int64_t l1Bytes = 32 << 10;
  int64_t l2Bytes = 512 << 10;

  [[nodiscard]] bool isX86() const { return triple.starts_with("x86_64"); }
  [[nodiscard]] bool has(std::string_view feature) const {
    return (features + ",").contains("+" + std::string(feature) + ",");
  }
  /// Whether an instruction adds up products of bytes in each lane.
  [[nodiscard]] bool multipliesBytes() const { return has(isX86() ? "ssse3" : "dotprod"); }
  [[nodiscard]] int lanes() const { return vectorBytes / 4; }
};

/// "native", or a name that LLVM knows for x86-64 or aarch64. Throws CompileError for any other.
Description describe(std::string_view name);

} // namespace onnxrule::cpu

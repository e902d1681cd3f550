// The conversions to and from 16-bit floats that LLVM calls where a CPU has no instruction. They work on bits, since a
// cast here would call them.
#include <algorithm>
#include <bit>
#include <cstdint>

namespace {

/// Rounds to the nearest value of a 16-bit format, ties to even. Every float is a double, so this rounds once.
template <int MantissaBits> uint16_t narrow(double value) {
  constexpr int bias = (1 << (14 - MantissaBits)) - 1;
  constexpr uint64_t infinity = uint64_t{2 * bias + 1} << MantissaBits;
  auto bits = std::bit_cast<uint64_t>(value);
  uint64_t sign = bits >> 63 << 15, fraction = bits & ((uint64_t{1} << 52) - 1);
  if (__builtin_isnan(value))
    return sign | infinity | 1 << (MantissaBits - 1) | fraction >> (52 - MantissaBits);

  int exponent = static_cast<int>(bits >> 52 & 0x7ff) - 1023 + bias;
  int dropped = std::min(52 - MantissaBits + std::max(1 - exponent, 0), 63);
  uint64_t significand = fraction | uint64_t{1} << 52;
  uint64_t rounded = (significand + (uint64_t{1} << (dropped - 1)) - 1 + (significand >> dropped & 1)) >> dropped;
  // The leading one, and any carry out of the mantissa, add to the exponent.
  return sign | std::min((static_cast<uint64_t>(std::max(exponent - 1, 0)) << MantissaBits) + rounded, infinity);
}

} // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {

_Float16 __truncdfhf2(double value) { return std::bit_cast<_Float16>(narrow<10>(value)); }
_Float16 __truncsfhf2(float value) { return __truncdfhf2(value); }
__bf16 __truncdfbf2(double value) { return std::bit_cast<__bf16>(narrow<7>(value)); }
__bf16 __truncsfbf2(float value) { return __truncdfbf2(value); }

float __extendhfsf2(_Float16 value) {
  uint32_t bits = std::bit_cast<uint16_t>(value), sign = bits >> 15 << 31, magnitude = (bits & 0x7fff) << 13;
  if ((bits & 0x7c00) == 0x7c00)
    return std::bit_cast<float>(sign | 0x7f800000 | magnitude);
  // Scaling moves the exponent's bias, and normalises a subnormal.
  return std::bit_cast<float>(sign | magnitude) * 0x1p112F;
}

double __extendhfdf2(_Float16 value) { return __extendhfsf2(value); }

} // extern "C"
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

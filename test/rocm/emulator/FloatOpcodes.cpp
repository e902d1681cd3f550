// The vector ALU on floats, in the only mode that kernels may ask for: IEEE, rounding to nearest, with subnormals.
#include "test/rocm/emulator/Opcodes.h"

#include <algorithm>
#include <cmath>

namespace onnxrule::emulator {
namespace {

/// The host computes an f16 operation in f32, which has enough digits to round as one step would.
template <typename T> using Wide = std::conditional_t<std::is_same_v<T, Half>, float, T>;
template <typename T> constexpr int fractionBits = sizeof(T) == 2 ? 10 : sizeof(T) == 4 ? 23 : 52;
template <typename T> constexpr int bias = sizeof(T) == 2 ? 15 : sizeof(T) == 4 ? 127 : 1023;

template <typename T> int exponentOf(T x) { return std::bit_cast<BitsOf<T>>(x) >> fractionBits<T> & (2 * bias<T> + 1); }
template <typename T> bool isNan(T x) { return std::isnan(static_cast<Wide<T>>(x)); }
template <typename T> bool isNegative(T x) { return std::signbit(static_cast<Wide<T>>(x)); }
template <typename T> bool isSubnormal(T x) { return exponentOf(x) == 0 && x != 0; }
template <typename T> bool isSignaling(T x) {
  return isNan(x) && (std::bit_cast<BitsOf<T>>(x) >> (fractionBits<T> - 1) & 1) == 0;
}
float flushed(float x) { return isSubnormal(x) ? std::copysign(0.0F, x) : x; }

template <typename T> T multiplyAdd(T a, T b, T c) {
  if constexpr (std::is_same_v<T, Half>)
    return static_cast<Half>(static_cast<double>(a) * b + c);
  else
    return std::fma(a, b, c);
}

/// A quiet NaN loses to a number, a signaling one wins, and -0 is below +0.
template <bool IsMax, typename T> T extreme(T a, T b) {
  if (isSignaling(a) || isSignaling(b))
    return a + b;
  if (isNan(a) || isNan(b))
    return isNan(a) ? b : a;
  return (a == b ? isNegative(a) : a < b) == IsMax ? b : a;
}
template <typename T> T lesser(T a, T b) { return extreme<false>(a, b); }
template <typename T> T greater(T a, T b) { return extreme<true>(a, b); }

template <typename T> T median(T a, T b, T c) {
  return isNan(a) || isNan(b) || isNan(c) ? lesser(lesser(a, b), c) : greater(lesser(a, b), lesser(greater(a, b), c));
}

/// The position of its bit in the mask of V_CMP_CLASS: the two NaNs, and then from -infinity to +infinity.
template <typename T> int classOf(T x) {
  if (isNan(x))
    return isSignaling(x) ? 0 : 1;
  int rank = x == 0 ? 0 : isSubnormal(x) ? 1 : exponentOf(x) <= 2 * bias<T> ? 2 : 3;
  return isNegative(x) ? 5 - rank : 6 + rank;
}

template <typename Integer> Integer truncate(double x) {
  using Limits = std::numeric_limits<Integer>;
  return std::isnan(x) ? 0 : static_cast<Integer>(std::clamp<double>(x, Limits::min(), Limits::max()));
}

/// The three helpers of a division. The manual's pseudocode for the first two does not add up to a quotient: it scales
/// by one power of two and back by another, always in one direction. These keep its cases, and undo what they scale.
template <typename T> struct Division {
  static constexpr int shift = sizeof(T) == 4 ? 64 : 128, hugeGap = sizeof(T) == 4 ? 96 : 768;

  static Flagged<T> scale(T x, T denominator, T numerator) {
    if (numerator == 0 || denominator == 0)
      return {NAN, false};
    if (exponentOf(numerator) - exponentOf(denominator) >= hugeGap)
      return {x == denominator ? std::ldexp(x, shift) : x, true};
    if (isSubnormal(denominator))
      return {std::ldexp(x, shift), false};
    bool isTinyQuotient = std::abs(static_cast<long double>(numerator) / denominator) < std::numeric_limits<T>::min();
    if (isSubnormal(1 / denominator))
      return {!isTinyQuotient || x == denominator ? std::ldexp(x, -shift) : x, isTinyQuotient};
    if (isTinyQuotient)
      return {x == numerator ? std::ldexp(x, shift) : x, true};
    return {exponentOf(numerator) <= (sizeof(T) == 4 ? 23 : 53) ? std::ldexp(x, shift) : x, false};
  }

  static T finish(T a, T b, T estimate, bool isScaled) {
    if (!isScaled)
      return std::fma(a, b, estimate);
    auto factor = static_cast<__float128>(std::ldexp(1.0, exponentOf(estimate) >= bias<T> ? shift : -shift));
    return static_cast<T>((static_cast<__float128>(a) * b + estimate) * factor);
  }

  static T fixUp(T quotient, T denominator, T numerator) {
    bool isSpecial = !std::isfinite(numerator) || !std::isfinite(denominator) || numerator == 0 || denominator == 0;
    // A quotient far out of range leaves no number here.
    if (isSpecial || std::isinf(numerator / denominator))
      return numerator / denominator;
    bool vanishes = exponentOf(numerator) - exponentOf(denominator) < -bias<T> - fractionBits<T>;
    return std::copysign(vanishes ? 0 : quotient, isNegative(numerator) == isNegative(denominator) ? 1 : -1);
  }
};

template <typename T> void addArithmetic(Opcodes &table) {
  using W = Wide<T>;
  using Exponent = std::conditional_t<sizeof(T) == 2, I16, I32>;
  std::string type = suffixOf<T>();
  addComparisons<T>(table,
                    {"f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "t"});
  Opcode fused = vectorOp<[](T a, T b, T c) { return multiplyAdd(a, b, c); }>();
  Opcode classify = vectorOp<[](T a, BitsOf<Exponent> mask) { return (mask >> classOf(a) & 1) != 0; }>();
  table.insert({
      {"v_add" + type, vectorOp<[](T a, T b) -> T { return a + b; }>()},
      {"v_sub" + type, vectorOp<[](T a, T b) -> T { return a - b; }>()},
      {"v_subrev" + type, vectorOp<[](T a, T b) -> T { return b - a; }>()},
      {"v_mul" + type, vectorOp<[](T a, T b) -> T { return a * b; }>()},
      {"v_fma" + type, fused},
      {"v_fmaak" + type, fused},
      {"v_fmamk" + type, fused},
      {"v_fmac" + type, fused.with("result")},
      {"v_min" + type, vectorOp<[](T a, T b) { return lesser(a, b); }>()},
      {"v_max" + type, vectorOp<[](T a, T b) { return greater(a, b); }>()},
      {"v_floor" + type, vectorOp<[](T a) { return static_cast<T>(std::floor(W{a})); }>()},
      {"v_ceil" + type, vectorOp<[](T a) { return static_cast<T>(std::ceil(W{a})); }>()},
      {"v_trunc" + type, vectorOp<[](T a) { return static_cast<T>(std::trunc(W{a})); }>()},
      {"v_rndne" + type, vectorOp<[](T a) { return static_cast<T>(std::nearbyint(W{a})); }>()},
      {"v_ldexp" + type, vectorOp<[](T a, Exponent n) { return static_cast<T>(std::ldexp(W{a}, n)); }>()},
      {"v_cmp_class" + type, classify},
      {"v_cmpx_class" + type, classify.with("", "exec")},
  });
  if constexpr (sizeof(T) < 8)
    table.insert({
        {"v_min3" + type, vectorOp<[](T a, T b, T c) { return lesser(lesser(a, b), c); }>()},
        {"v_max3" + type, vectorOp<[](T a, T b, T c) { return greater(greater(a, b), c); }>()},
        {"v_med3" + type, vectorOp<[](T a, T b, T c) { return median(a, b, c); }>()},
        {"v_minmax" + type, vectorOp<[](T a, T b, T c) { return greater(lesser(a, b), c); }>()},
        {"v_maxmin" + type, vectorOp<[](T a, T b, T c) { return lesser(greater(a, b), c); }>()},
    });
  if constexpr (sizeof(T) > 2)
    table.insert({
        {"v_div_scale" + type, vectorOp<[](T a, T b, T c) { return Division<T>::scale(a, b, c); }>()},
        {"v_div_fmas" + type,
         vectorOp<[](T a, T b, T c, bool d) { return Division<T>::finish(a, b, c, d); }>().with("vcc")},
        {"v_div_fixup" + type, vectorOp<[](T a, T b, T c) { return Division<T>::fixUp(a, b, c); }>()},
        {"v_cvt_i32" + type, vectorOp<[](T a) { return truncate<I32>(a); }>()},
        {"v_cvt_u32" + type, vectorOp<[](T a) { return truncate<U32>(a); }>()},
        {"v_cvt" + type + "_i32", vectorOp<[](I32 a) -> T { return a; }>()},
        {"v_cvt" + type + "_u32", vectorOp<[](U32 a) -> T { return a; }>()},
    });
}

// The hardware's are within one unit in the last place of an f32, also for f64, and those for f32 have no subnormals.
void addEstimates(Opcodes &table) {
  static constexpr auto coarse = [](double x) { return std::bit_cast<double>(std::bit_cast<U64>(x) >> 29 << 29); };
  Opcode reciprocal = vectorOp<[](float a) { return flushed(1 / flushed(a)); }>();
  table.insert({
      {"v_rcp_f32", reciprocal},
      {"v_rcp_iflag_f32", reciprocal},
      {"v_sqrt_f32", vectorOp<[](float a) { return std::sqrt(flushed(a)); }>()},
      {"v_rsq_f32", vectorOp<[](float a) -> float { return 1 / std::sqrt(double{flushed(a)}); }>()},
      {"v_rcp_f64", vectorOp<[](double a) { return coarse(1 / a); }>()},
      {"v_rsq_f64", vectorOp<[](double a) { return coarse(1 / std::sqrt(a)); }>()},
      {"v_rcp_f16", vectorOp<[](Half a) { return static_cast<Half>(1 / float{a}); }>()},
      {"v_sqrt_f16", vectorOp<[](Half a) { return static_cast<Half>(std::sqrt(float{a})); }>()},
      {"v_rsq_f16", vectorOp<[](Half a) { return static_cast<Half>(1 / std::sqrt(float{a})); }>()},
      {"v_div_fixup_f16",
       vectorOp<[](Half a, Half b, Half c) { return static_cast<Half>(Division<float>::fixUp(a, b, c)); }>()},
  });
}

void addConversions(Opcodes &table) {
  Opcode mixed = vectorOp<[](float a, float b, float c) { return static_cast<Half>(std::fma(a, b, c)); }>();
  Opcode fromByte = vectorOp<[](U32 a, U32 shift) -> float { return a >> shift & 255; }>();
  table.insert({
      {"v_cvt_f32_f16", vectorOp<[](Half a) -> float { return a; }>()},
      {"v_cvt_f16_f32", vectorOp<[](float a) { return static_cast<Half>(a); }>()},
      {"v_cvt_f64_f32", vectorOp<[](float a) -> double { return a; }>()},
      {"v_cvt_f32_f64", vectorOp<[](double a) -> float { return a; }>()},
      {"v_cvt_f16_i16", vectorOp<[](I16 a) -> Half { return a; }>()},
      {"v_cvt_f16_u16", vectorOp<[](U16 a) -> Half { return a; }>()},
      {"v_cvt_i16_f16", vectorOp<[](Half a) { return truncate<I16>(a); }>()},
      {"v_cvt_u16_f16", vectorOp<[](Half a) { return truncate<U16>(a); }>()},
      {"v_cvt_f32_ubyte0", fromByte.with("0")},
      {"v_cvt_f32_ubyte1", fromByte.with("8")},
      {"v_cvt_f32_ubyte2", fromByte.with("16")},
      {"v_cvt_f32_ubyte3", fromByte.with("24")},
      {"v_pack_b32_f16", vectorOp<[](Half a, Half b) { return std::bit_cast<U32>(std::array{a, b}); }>()},
      {"v_fma_mix_f32", table.at("v_fma_f32")},
      {"v_fma_mixlo_f16", mixed},
      {"v_fma_mixhi_f16", mixed},
  });
}

} // namespace

void addFloatOpcodes(Opcodes &table) {
  addArithmetic<Half>(table);
  addArithmetic<float>(table);
  addArithmetic<double>(table);
  addEstimates(table);
  addConversions(table);
}

} // namespace onnxrule::emulator

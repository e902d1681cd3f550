// The vector ALU on integers and bits.
#include "test/rocm/emulator/Opcodes.h"

#include <llvm/Support/MathExtras.h>

#include <algorithm>

namespace onnxrule::emulator {
namespace {

I64 signed24(I32 value) { return bitField(value, 0, 24); }
U64 unsigned24(U32 value) { return bitField(value, 0, 24); }

template <typename T> T saturate(I64 exact) {
  return std::clamp<I64>(exact, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
}

/// Each byte of `selectors` picks a byte of the two words, the sign of one of their halves, 0 or 255.
U32 permuteBytes(U32 high, U32 low, U32 selectors) {
  U64 bytes = U64{high} << 32 | low;
  U32 result = 0;
  for (int shift = 0; shift < 32; shift += 8) {
    U32 selector = selectors >> shift & 255;
    U32 byte = selector < 8    ? bytes >> 8 * selector & 255
               : selector < 12 ? (bytes >> (16 * (selector - 8) + 15) & 1) * 255
                               : (selector == 12 ? 0 : 255);
    result |= byte << shift;
  }
  return result;
}

template <typename T> void addOrdered(Opcodes &table) {
  using std::max, std::min;
  std::string type = suffixOf<T>();
  addComparisons<T>(table, {"f", "lt", "eq", "le", "gt", "ne", "ge", "t"});
  if constexpr (sizeof(T) < 8)
    table.insert({
        {"v_min" + type, vectorOp<[](T a, T b) { return min(a, b); }>()},
        {"v_max" + type, vectorOp<[](T a, T b) { return max(a, b); }>()},
        {"v_min3" + type, vectorOp<[](T a, T b, T c) { return min(min(a, b), c); }>()},
        {"v_max3" + type, vectorOp<[](T a, T b, T c) { return max(max(a, b), c); }>()},
        {"v_med3" + type, vectorOp<[](T a, T b, T c) { return max(min(a, b), min(max(a, b), c)); }>()},
        {"v_minmax" + type, vectorOp<[](T a, T b, T c) { return max(min(a, b), c); }>()},
        {"v_maxmin" + type, vectorOp<[](T a, T b, T c) { return min(max(a, b), c); }>()},
        {"v_add_nc" + type, vectorOp<[](T a, T b) -> T { return static_cast<U32>(a) + b; }>()},
        {"v_sub_nc" + type, vectorOp<[](T a, T b) -> T { return static_cast<U32>(a) - b; }>()},
        {"v_add_nc" + type + " clamp", vectorOp<[](T a, T b) { return saturate<T>(I64{a} + b); }>()},
        {"v_sub_nc" + type + " clamp", vectorOp<[](T a, T b) { return saturate<T>(I64{a} - b); }>()},
    });
}

template <typename T> void addBitwise(Opcodes &table) {
  using Signed = std::make_signed_t<T>;
  using Count = std::conditional_t<sizeof(T) == 2, U16, U32>;
  static constexpr U32 size = 8 * sizeof(T);
  std::string bits = "_b" + std::to_string(size);
  table.insert({
      {"v_lshlrev" + bits, vectorOp<[](Count n, T a) -> T { return a << n % size; }>()},
      {"v_lshrrev" + bits, vectorOp<[](Count n, T a) -> T { return a >> n % size; }>()},
      {"v_ashrrev" + suffixOf<Signed>(), vectorOp<[](Count n, Signed a) -> Signed { return a >> n % size; }>()},
  });
  if constexpr (sizeof(T) < 8)
    table.insert({
        {"v_mov" + bits, vectorOp<[](T a) { return a; }>()},
        {"v_not" + bits, vectorOp<[](T a) -> T { return ~a; }>()},
        {"v_and" + bits, vectorOp<[](T a, T b) -> T { return a & b; }>()},
        {"v_or" + bits, vectorOp<[](T a, T b) -> T { return a | b; }>()},
        {"v_xor" + bits, vectorOp<[](T a, T b) -> T { return a ^ b; }>()},
        {"v_cndmask" + bits, vectorOp<[](T a, T b, bool second) { return second ? b : a; }>()},
        {"v_mul_lo" + suffixOf<T>(), vectorOp<[](T a, T b) -> T { return U32{a} * b; }>()},
    });
}

void addArithmetic(Opcodes &table) {
  table.insert({
      {"v_subrev_nc_u32", vectorOp<[](U32 a, U32 b) { return b - a; }>()},
      {"v_subrev_nc_u32 clamp", vectorOp<[](U32 a, U32 b) { return saturate<U32>(I64{b} - a); }>()},
      {"v_add_co_u32", vectorOp<[](U32 a, U32 b) { return withCarry(U64{a} + b); }>()},
      {"v_sub_co_u32", vectorOp<[](U32 a, U32 b) { return withCarry(U64{a} - b); }>()},
      {"v_subrev_co_u32", vectorOp<[](U32 a, U32 b) { return withCarry(U64{b} - a); }>()},
      {"v_add_co_ci_u32", vectorOp<[](U32 a, U32 b, bool c) { return withCarry(U64{a} + b + c); }>()},
      {"v_sub_co_ci_u32", vectorOp<[](U32 a, U32 b, bool c) { return withCarry(U64{a} - b - c); }>()},
      {"v_subrev_co_ci_u32", vectorOp<[](U32 a, U32 b, bool c) { return withCarry(U64{b} - a - c); }>()},
      {"v_add3_u32", vectorOp<[](U32 a, U32 b, U32 c) { return a + b + c; }>()},
      {"v_lshl_add_u32", vectorOp<[](U32 a, U32 n, U32 c) { return (a << n % 32) + c; }>()},
      {"v_add_lshl_u32", vectorOp<[](U32 a, U32 b, U32 n) { return (a + b) << n % 32; }>()},
      {"v_xad_u32", vectorOp<[](U32 a, U32 b, U32 c) { return (a ^ b) + c; }>()},
      {"v_sad_u32", vectorOp<[](U32 a, U32 b, U32 c) { return (a > b ? a - b : b - a) + c; }>()},
      {"v_mul_hi_u32", vectorOp<[](U32 a, U32 b) -> U32 { return U64{a} * b >> 32; }>()},
      {"v_mul_hi_i32", vectorOp<[](I32 a, I32 b) -> I32 { return I64{a} * b >> 32; }>()},
      {"v_mul_u32_u24", vectorOp<[](U32 a, U32 b) -> U32 { return unsigned24(a) * unsigned24(b); }>()},
      {"v_mul_i32_i24", vectorOp<[](I32 a, I32 b) -> I32 { return signed24(a) * signed24(b); }>()},
      {"v_mul_hi_u32_u24", vectorOp<[](U32 a, U32 b) -> U32 { return unsigned24(a) * unsigned24(b) >> 32; }>()},
      {"v_mul_hi_i32_i24", vectorOp<[](I32 a, I32 b) -> I32 { return signed24(a) * signed24(b) >> 32; }>()},
      {"v_mad_u32_u24", vectorOp<[](U32 a, U32 b, U32 c) -> U32 { return unsigned24(a) * unsigned24(b) + c; }>()},
      {"v_mad_i32_i24", vectorOp<[](I32 a, I32 b, I32 c) -> I32 { return signed24(a) * signed24(b) + c; }>()},
      {"v_mad_u16", vectorOp<[](U16 a, U16 b, U16 c) -> U16 { return U32{a} * b + c; }>()},
      {"v_mad_i16", vectorOp<[](I16 a, I16 b, I16 c) -> I16 { return a * b + c; }>()},
      {"v_mad_u32_u16", vectorOp<[](U16 a, U16 b, U32 c) { return U32{a} * b + c; }>()},
      {"v_mad_i32_i16", vectorOp<[](I16 a, I16 b, U32 c) { return a * b + c; }>()},
      {"v_mad_u64_u32",
       vectorOp<[](U32 a, U32 b, U64 c) { return Flagged<U64>{U64{a} * b + c, U64{a} * b + c < c}; }>()},
      {"v_mad_i64_i32", vectorOp<[](I32 a, I32 b, I64 c) {
         __int128 exact = static_cast<__int128>(a) * b + c;
         return Flagged<I64>{static_cast<I64>(exact), exact < 0};
       }>()},
  });
}

void addBitFields(Opcodes &table) {
  table.insert({
      {"v_xnor_b32", vectorOp<[](U32 a, U32 b) { return ~(a ^ b); }>()},
      {"v_or3_b32", vectorOp<[](U32 a, U32 b, U32 c) { return a | b | c; }>()},
      {"v_xor3_b32", vectorOp<[](U32 a, U32 b, U32 c) { return a ^ b ^ c; }>()},
      {"v_and_or_b32", vectorOp<[](U32 a, U32 b, U32 c) { return (a & b) | c; }>()},
      {"v_lshl_or_b32", vectorOp<[](U32 a, U32 n, U32 c) { return a << n % 32 | c; }>()},
      {"v_bfe_u32", vectorOp<[](U32 a, U32 offset, U32 width) { return bitField(a, offset, width % 32); }>()},
      {"v_bfe_i32", vectorOp<[](I32 a, U32 offset, U32 width) { return bitField(a, offset, width % 32); }>()},
      {"v_bfi_b32", vectorOp<[](U32 mask, U32 a, U32 b) { return (mask & a) | (~mask & b); }>()},
      {"v_bfm_b32", vectorOp<[](U32 width, U32 offset) { return ((1U << width % 32) - 1) << offset % 32; }>()},
      {"v_bfrev_b32", vectorOp<[](U32 a) { return llvm::reverseBits(a); }>()},
      {"v_alignbit_b32", vectorOp<[](U32 high, U32 low, U16 n) -> U32 { return (U64{high} << 32 | low) >> n % 32; }>()},
      {"v_perm_b32", vectorOp<[](U32 high, U32 low, U32 selectors) { return permuteBytes(high, low, selectors); }>()},
      {"v_bcnt_u32_b32", vectorOp<[](U32 a, U32 b) { return std::popcount(a) + b; }>()},
      {"v_clz_i32_u32", vectorOp<[](U32 a) { return a == 0 ? -1 : std::countl_zero(a); }>()},
      {"v_ctz_i32_b32", vectorOp<[](U32 a) { return a == 0 ? -1 : std::countr_zero(a); }>()},
      {"v_cls_i32", vectorOp<[](I32 a) { return a == a >> 31 ? -1 : std::countl_zero<U32>(a ^ a >> 31); }>()},
      {"v_cvt_u32_u16", vectorOp<[](U16 a) -> U32 { return a; }>()},
      {"v_cvt_i32_i16", vectorOp<[](I16 a) -> I32 { return a; }>()},
  });
}

} // namespace

void addIntegerOpcodes(Opcodes &table) {
  addOrdered<U16>(table);
  addOrdered<I16>(table);
  addOrdered<U32>(table);
  addOrdered<I32>(table);
  addOrdered<U64>(table);
  addOrdered<I64>(table);
  addBitwise<U16>(table);
  addBitwise<U32>(table);
  addBitwise<U64>(table);
  addArithmetic(table);
  addBitFields(table);
}

} // namespace onnxrule::emulator

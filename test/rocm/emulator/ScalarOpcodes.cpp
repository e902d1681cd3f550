// The scalar ALU and program flow.
#include "test/rocm/emulator/Opcodes.h"

#include <llvm/Support/MathExtras.h>

#include <algorithm>

namespace onnxrule::emulator {
namespace {

template <typename T> Flagged<T> nonzero(T value) { return {value, value != 0}; }
Flagged<I32> withOverflow(I64 exact) { return {static_cast<I32>(exact), exact != static_cast<I32>(exact)}; }

template <typename T, auto F> void saveExec(Wave &wave, const Instruction &instruction) {
  Operand mask{.kind = Operand::Kind::Scalar, .number = exec, .count = sizeof(T) / 4};
  T saved = wave.readScalar<T>(mask);
  T next = F(wave.readScalar<T>(instruction.operands[1]), saved);
  wave.writeScalar(mask, next);
  wave.writeScalar(instruction.operands[0], saved);
  wave.scalars[scc] = next != 0;
}

template <typename T, auto F> void addLogic(Opcodes &table, const std::string &name) {
  std::string bits = "_b" + std::to_string(8 * sizeof(T));
  table["s_" + name + bits] = scalarOp<[](T a, T b) { return nonzero<T>(F(a, b)); }>();
  table["s_" + name + "_saveexec" + bits] = {saveExec<T, F>, 2};
}

template <typename T> void addBitwise(Opcodes &table) {
  using Signed = std::make_signed_t<T>;
  static constexpr U32 size = 8 * sizeof(T);
  std::string bits = "_b" + std::to_string(size);
  addLogic<T, [](T a, T b) { return a & b; }>(table, "and");
  addLogic<T, [](T a, T b) { return a | b; }>(table, "or");
  addLogic<T, [](T a, T b) { return a ^ b; }>(table, "xor");
  addLogic<T, [](T a, T b) { return ~(a & b); }>(table, "nand");
  addLogic<T, [](T a, T b) { return ~(a | b); }>(table, "nor");
  addLogic<T, [](T a, T b) { return ~(a ^ b); }>(table, "xnor");
  addLogic<T, [](T a, T b) { return a & ~b; }>(table, "and_not1");
  addLogic<T, [](T a, T b) { return a | ~b; }>(table, "or_not1");
  table.insert({
      {"s_mov" + bits, scalarOp<[](T a) { return a; }>()},
      {"s_not" + bits, scalarOp<[](T a) { return nonzero<T>(~a); }>()},
      {"s_cselect" + bits, scalarOp<[](T a, T b, bool first) { return first ? a : b; }>().with("scc")},
      {"s_lshl" + bits, scalarOp<[](T a, U32 n) { return nonzero<T>(a << n % size); }>()},
      {"s_lshr" + bits, scalarOp<[](T a, U32 n) { return nonzero<T>(a >> n % size); }>()},
      {"s_ashr" + suffixOf<Signed>(), scalarOp<[](Signed a, U32 n) { return nonzero<Signed>(a >> n % size); }>()},
      {"s_bfe" + suffixOf<T>(), scalarOp<[](T a, U32 b) { return nonzero(bitField(a, b, b >> 16 & 127)); }>()},
      {"s_bfe" + suffixOf<Signed>(),
       scalarOp<[](Signed a, U32 b) { return nonzero(bitField(a, b, b >> 16 & 127)); }>()},
      {"s_bitcmp0" + bits, scalarOp<[](T a, U32 n) { return (a >> n % size & 1) == 0; }>()},
      {"s_bitcmp1" + bits, scalarOp<[](T a, U32 n) { return (a >> n % size & 1) == 1; }>()},
      {"s_bitset0" + bits, scalarOp<[](U32 n, T a) -> T { return a & ~(T{1} << n % size); }>().with("result")},
      {"s_bitset1" + bits, scalarOp<[](U32 n, T a) -> T { return a | T{1} << n % size; }>().with("result")},
      {"s_bcnt1_i32" + bits, scalarOp<[](T a) { return nonzero(std::popcount(a)); }>()},
      {"s_clz_i32" + suffixOf<T>(), scalarOp<[](T a) { return a == 0 ? -1 : std::countl_zero(a); }>()},
      {"s_ctz_i32" + bits, scalarOp<[](T a) { return a == 0 ? -1 : std::countr_zero(a); }>()},
  });
}

template <typename T> void addScalarComparisons(Opcodes &table) {
  using Short = std::conditional_t<std::is_signed_v<T>, I16, U16>;
  Opcode compare = scalarOp<[](T a, T b, U32 accepted) { return isRelated(a, b, accepted); }>();
  Opcode withShort = scalarOp<[](T a, Short b, U32 accepted) { return isRelated<T>(a, b, accepted); }>();
  for (int accepted = 1; std::string name : {"lt", "eq", "le", "gt", "lg", "ge"}) {
    table["s_cmp_" + name + suffixOf<T>()] = compare.with(std::to_string(accepted));
    table["s_cmpk_" + name + suffixOf<T>()] = withShort.with(std::to_string(accepted++));
  }
}

void addArithmetic(Opcodes &table) {
  table.insert({
      {"s_add_u32", scalarOp<[](U32 a, U32 b) { return withCarry(U64{a} + b); }>()},
      {"s_sub_u32", scalarOp<[](U32 a, U32 b) { return withCarry(U64{a} - b); }>()},
      {"s_addc_u32", scalarOp<[](U32 a, U32 b, bool c) { return withCarry(U64{a} + b + c); }>().with("scc")},
      {"s_subb_u32", scalarOp<[](U32 a, U32 b, bool c) { return withCarry(U64{a} - b - c); }>().with("scc")},
      {"s_add_i32", scalarOp<[](I32 a, I32 b) { return withOverflow(I64{a} + b); }>()},
      {"s_sub_i32", scalarOp<[](I32 a, I32 b) { return withOverflow(I64{a} - b); }>()},
      {"s_lshl1_add_u32", scalarOp<[](U32 a, U32 b) { return withCarry(U64{a} * 2 + b); }>()},
      {"s_lshl2_add_u32", scalarOp<[](U32 a, U32 b) { return withCarry(U64{a} * 4 + b); }>()},
      {"s_lshl3_add_u32", scalarOp<[](U32 a, U32 b) { return withCarry(U64{a} * 8 + b); }>()},
      {"s_lshl4_add_u32", scalarOp<[](U32 a, U32 b) { return withCarry(U64{a} * 16 + b); }>()},
      {"s_mul_i32", scalarOp<[](U32 a, U32 b) { return a * b; }>()},
      {"s_mul_hi_u32", scalarOp<[](U32 a, U32 b) -> U32 { return U64{a} * b >> 32; }>()},
      {"s_mul_hi_i32", scalarOp<[](I32 a, I32 b) -> I32 { return I64{a} * b >> 32; }>()},
      {"s_min_i32", scalarOp<[](I32 a, I32 b) { return Flagged<I32>{std::min(a, b), a < b}; }>()},
      {"s_min_u32", scalarOp<[](U32 a, U32 b) { return Flagged<U32>{std::min(a, b), a < b}; }>()},
      {"s_max_i32", scalarOp<[](I32 a, I32 b) { return Flagged<I32>{std::max(a, b), a >= b}; }>()},
      {"s_max_u32", scalarOp<[](U32 a, U32 b) { return Flagged<U32>{std::max(a, b), a >= b}; }>()},
      {"s_abs_i32", scalarOp<[](I32 a) { return nonzero<U32>(std::abs(I64{a})); }>()},
      {"s_absdiff_i32", scalarOp<[](U32 a, U32 b) { return nonzero<U32>(std::abs(I64{static_cast<I32>(a - b)})); }>()},
      {"s_movk_i32", scalarOp<[](I16 k) -> I32 { return k; }>()},
      {"s_addk_i32", scalarOp<[](I16 k, I32 a) { return withOverflow(I64{a} + k); }>().with("result")},
      {"s_mulk_i32", scalarOp<[](I16 k, U32 a) { return a * k; }>().with("result")},
      {"s_sext_i32_i8", scalarOp<[](I32 a) { return bitField(a, 0, 8); }>()},
      {"s_sext_i32_i16", scalarOp<[](I32 a) { return bitField(a, 0, 16); }>()},
      {"s_brev_b32", scalarOp<[](U32 a) { return llvm::reverseBits(a); }>()},
      {"s_brev_b64", scalarOp<[](U64 a) -> U64 { return llvm::reverseBits(a); }>()},
      {"s_bfm_b32", scalarOp<[](U32 width, U32 offset) { return ((1U << width % 32) - 1) << offset % 32; }>()},
      {"s_cls_i32", scalarOp<[](I32 a) { return a == a >> 31 ? -1 : std::countl_zero<U32>(a ^ a >> 31); }>()},
      {"s_pack_ll_b32_b16", scalarOp<[](U32 a, U32 b) { return (a & 0xffff) | b << 16; }>()},
      {"s_pack_lh_b32_b16", scalarOp<[](U32 a, U32 b) { return (a & 0xffff) | (b & 0xffff0000); }>()},
      {"s_pack_hl_b32_b16", scalarOp<[](U32 a, U32 b) { return a >> 16 | b << 16; }>()},
      {"s_pack_hh_b32_b16", scalarOp<[](U32 a, U32 b) { return a >> 16 | (b & 0xffff0000); }>()},
      {"s_cmp_eq_u64", scalarOp<[](U64 a, U64 b) { return a == b; }>()},
      {"s_cmp_lg_u64", scalarOp<[](U64 a, U64 b) { return a != b; }>()},
  });
}

template <auto IsTaken> void branch(Wave &wave, const Instruction &instruction) {
  if (IsTaken(wave))
    wave.next = &wave.kernel->code[instruction.offsets[0]];
}

/// Code addresses count from the kernel's start, which is enough for long branches.
void setCounter(Wave &wave, const Instruction &instruction) {
  const std::vector<Instruction> &code = wave.kernel->code;
  auto target = std::ranges::find(code, wave.readScalar<U64>(instruction.operands[0]), &Instruction::address);
  if (target == code.end())
    throw Fault("the jump is to no instruction of the kernel");
  wave.next = &*target;
}

void addFlow(Opcodes &table) {
  table.insert({
      {"s_branch", {branch<[](Wave &) { return true; }>, 1}},
      {"s_cbranch_scc0", {branch<[](Wave &wave) { return wave.scalars[scc] == 0; }>, 1}},
      {"s_cbranch_scc1", {branch<[](Wave &wave) { return wave.scalars[scc] != 0; }>, 1}},
      {"s_cbranch_vccz", {branch<[](Wave &wave) { return wave.maskAt(vcc) == 0; }>, 1}},
      {"s_cbranch_vccnz", {branch<[](Wave &wave) { return wave.maskAt(vcc) != 0; }>, 1}},
      {"s_cbranch_execz", {branch<[](Wave &wave) { return wave.maskAt(exec) == 0; }>, 1}},
      {"s_cbranch_execnz", {branch<[](Wave &wave) { return wave.maskAt(exec) != 0; }>, 1}},
      {"s_getpc_b64",
       {[](Wave &wave, const Instruction &own) { wave.writeScalar(own.operands[0], own.address + 4); }, 1}},
      {"s_setpc_b64", {setCounter, 1}},
      {"s_barrier", {[](Wave &wave, const Instruction &) { wave.state = Wave::State::AtBarrier; }, 0}},
      {"s_endpgm", {[](Wave &wave, const Instruction &) { wave.state = Wave::State::Ended; }, 0}},
  });
  // Here each instruction is complete before the next starts, and there are no caches.
  for (const char *name :
       {"s_nop", "s_waitcnt", "s_waitcnt_vscnt", "s_waitcnt_depctr", "s_delay_alu", "s_clause",
        "s_set_inst_prefetch_distance", "s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)", "buffer_gl0_inv", "buffer_gl1_inv"})
    table[name] = {nullptr, -1};
}

} // namespace

void addScalarOpcodes(Opcodes &table) {
  addBitwise<U32>(table);
  addBitwise<U64>(table);
  addScalarComparisons<U32>(table);
  addScalarComparisons<I32>(table);
  addArithmetic(table);
  addFlow(table);
}

} // namespace onnxrule::emulator

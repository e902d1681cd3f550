// Instructions in which lanes see each other's registers.
#include "test/rocm/emulator/Opcodes.h"

namespace onnxrule::emulator {
namespace {

/// Each active lane takes `source` from the lane that `pick` gives it. The LDS's crossbar reads an inactive lane as 0.
template <typename Pick>
void permute(Wave &wave, const Operand &result, const Operand &source, bool seesInactive, Pick pick) {
  U32 values[2 * passLanes];
  wave.forEachActive([&](int lane) {
    int other = pick(lane);
    values[lane] = seesInactive || (wave.maskAt(exec) >> other & 1) != 0 ? wave.vector(source.number, other) : 0;
  });
  wave.forEachActive([&](int lane) { wave.vector(result.number, lane) = values[lane]; });
}

// Both of these stay within 32 lanes, also in a wave of 64.
void swizzle(Wave &wave, const Instruction &instruction) {
  int pattern = instruction.offsets[0];
  if (pattern >> 15 != 0)
    throw Fault("only swizzles by bit masks are known");
  permute(wave, instruction.operands[0], instruction.operands[1], false,
          [&](int lane) { return (lane & 32) | ((((lane & pattern) | pattern >> 5) ^ pattern >> 10) & 31); });
}

void permuteBackward(Wave &wave, const Instruction &instruction) {
  permute(wave, instruction.operands[0], instruction.operands[2], false, [&](int lane) {
    return (lane & 32) | ((wave.vector(instruction.operands[1].number, lane) + instruction.offsets[0]) / 4 & 31);
  });
}

void swapHalves(Wave &wave, const Instruction &instruction) {
  if (wave.size == 64)
    permute(wave, instruction.operands[0], instruction.operands[1], true, [](int lane) { return lane ^ 32; });
}

void readFirstLane(Wave &wave, const Instruction &instruction) {
  int lane = wave.maskAt(exec) == 0 ? 0 : std::countr_zero(wave.maskAt(exec));
  wave.writeScalar(instruction.operands[0], wave.vector(instruction.operands[1].number, lane));
}

// These two ignore EXEC.
void readLane(Wave &wave, const Instruction &instruction) {
  int lane = wave.readScalar<U32>(instruction.operands[2]) % wave.size;
  wave.writeScalar(instruction.operands[0], wave.vector(instruction.operands[1].number, lane));
}

void writeLane(Wave &wave, const Instruction &instruction) {
  int lane = wave.readScalar<U32>(instruction.operands[2]) % wave.size;
  wave.vector(instruction.operands[0].number, lane) = wave.readScalar<U32>(instruction.operands[1]);
}

/// Adds the bits of one half of a mask that stand for lower lanes.
template <int Shift> void countLower(Wave &wave, const Instruction &instruction) {
  for (int pass = 0; pass < wave.passCount(); ++pass) {
    Lanes<U32> masks = wave.read<U32>(instruction.operands[1], pass);
    Lanes<U32> sums = wave.read<U32>(instruction.operands[2], pass);
    for (int lane = 0; lane < passLanes; ++lane)
      sums[lane] += std::popcount(masks[lane] & ((U64{1} << (pass * passLanes + lane)) - 1) >> Shift);
    wave.write(instruction.operands[0], pass, sums);
  }
}

constexpr int side = 16;

/// Element [k][i] is step k of the row or column in lane i. The upper 16 lanes must repeat the lower.
template <bool IsBf16> auto readFactor(Wave &wave, const Operand &operand) {
  std::array<std::array<float, side>, side> factor;
  for (int k = 0; k < side; ++k) {
    const Lanes<U32> &words = wave.vectors[0][operand.number + k / 2];
    if (!std::equal(words.begin(), words.begin() + side, words.begin() + side))
      throw Fault("the two halves of the wave hold different factors");
    for (int lane = 0; lane < side; ++lane) {
      U16 bits = words[lane] >> 16 * (k % 2);
      factor[k][lane] = IsBf16 ? std::bit_cast<float>(U32{bits} << 16) : float{std::bit_cast<Half>(bits)};
    }
  }
  return factor;
}

/// Register r of lane l holds row 2r + l / 16 and column l % 16 of both the addend and the result.
template <bool IsBf16> void multiplyMatrices(Wave &wave, const Instruction &instruction) {
  if (wave.size != 32 || wave.activeIn(0) != ~0U)
    throw Fault("a matrix instruction needs a whole wave of 32");
  auto a = readFactor<IsBf16>(wave, instruction.operands[1]);
  auto b = readFactor<IsBf16>(wave, instruction.operands[2]);
  Operand addend = instruction.operands[3];
  Lanes<float> sums[side / 2];
  for (int row = 0; row < side; ++row) {
    if (row % 2 == 0) {
      sums[row / 2] = wave.read<float>(addend, 0);
      addend.number += addend.kind == Operand::Kind::Vector ? 1 : 0;
    }
    for (int k = 0; k < side; ++k)
      for (int column = 0; column < side; ++column)
        sums[row / 2][row % 2 * side + column] += a[k][row] * b[k][column];
  }
  for (Operand result = instruction.operands[0]; const Lanes<float> &pair : sums) {
    wave.write(result, 0, pair);
    ++result.number;
  }
}

} // namespace

void addCrossLaneOpcodes(Opcodes &table) {
  table.insert({
      {"ds_swizzle_b32", {swizzle, 2}},
      {"ds_bpermute_b32", {permuteBackward, 3}},
      {"v_permlane64_b32", {swapHalves, 2}},
      {"v_readfirstlane_b32", {readFirstLane, 2}},
      {"v_readlane_b32", {readLane, 3}},
      {"v_writelane_b32", {writeLane, 3}},
      {"v_mbcnt_lo_u32_b32", {countLower<0>, 3}},
      {"v_mbcnt_hi_u32_b32", {countLower<32>, 3}},
      {"v_wmma_f32_16x16x16_f16", {multiplyMatrices<false>, 4}},
      {"v_wmma_f32_16x16x16_bf16", {multiplyMatrices<true>, 4}},
  });
}

} // namespace onnxrule::emulator

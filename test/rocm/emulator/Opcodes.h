// The table of instructions, and the templates that turn a function of one lane's values into an entry.
#pragma once

#include "test/rocm/emulator/Wave.h"

#include <limits>
#include <unordered_map>
#include <utility>

namespace onnxrule::emulator {

struct Opcode {
  Instruction::Handler run;
  /// How many operands it has with the next two, or -1 if its handler looks at none.
  int operandCount;
  /// Those that the syntax leaves out, in front and behind. "result" stands for the first operand.
  std::string before{}, after{};
  /// Whether `clamp` holds its result between 0 and 1. An integer opcode that saturates has an entry "NAME clamp".
  bool givesReal = false;

  [[nodiscard]] Opcode with(std::string last, std::string first = "") const {
    return {run, operandCount, std::move(first), std::move(last), givesReal};
  }
};
using Opcodes = std::unordered_map<std::string, Opcode>;

void addScalarOpcodes(Opcodes &table);
void addIntegerOpcodes(Opcodes &table);
void addFloatOpcodes(Opcodes &table);
void addMemoryOpcodes(Opcodes &table);
void addCrossLaneOpcodes(Opcodes &table);

// The manual's names for types.
using U16 = uint16_t;
using I16 = int16_t;
using U32 = uint32_t;
using I32 = int32_t;
using U64 = uint64_t;
using I64 = int64_t;

template <typename T> std::string suffixOf() {
  return (isReal<T> ? "_f" : std::is_signed_v<T> ? "_i" : "_u") + std::to_string(8 * sizeof(T));
}

/// A result with a carry or a condition, which goes to SCC or to a lane mask. A bool is the condition alone.
template <typename T> struct Flagged {
  T value;
  bool flag;
};
template <typename T> constexpr bool isFlagged = false;
template <typename T> constexpr bool isFlagged<Flagged<T>> = true;

inline Flagged<U32> withCarry(U64 exact) { return {static_cast<U32>(exact), exact >> 32 != 0}; }

/// The low bits of a comparison's opcode say which of these it accepts.
template <typename T> bool isRelated(T a, T b, U32 accepted) {
  return (accepted & (a < b ? 1 : a == b ? 2 : a > b ? 4 : 8)) != 0;
}

/// The `width` bits from `offset` on, extended by the sign of `T`. The offset wraps at its size.
template <typename T> T bitField(T value, U32 offset, U32 width) {
  constexpr U32 size = 8 * sizeof(T);
  if (width == 0 || width >= size)
    return width == 0 ? 0 : value >> offset % size;
  return static_cast<T>(static_cast<BitsOf<T>>(value >> offset % size) << (size - width)) >> (size - width);
}

template <auto F, typename Method = decltype(&decltype(F)::operator())> struct Operation;

template <auto F, typename Result, typename Closure, typename... Sources>
struct Operation<F, Result (Closure::*)(Sources...) const> {
  static constexpr int sourceCount = sizeof...(Sources);
  static constexpr bool isCondition = std::is_same_v<Result, bool>, givesReal = isReal<Result>;
  static constexpr int scalarResults = isCondition ? 0 : 1, vectorResults = isFlagged<Result> ? 2 : 1;

  static void runScalar(Wave &wave, const Instruction &instruction) {
    Result result = [&]<size_t... Position>(std::index_sequence<Position...>) {
      return F(wave.readScalar<Sources>(instruction.operands[scalarResults + Position])...);
    }(std::index_sequence_for<Sources...>());
    if constexpr (isCondition) {
      wave.scalars[scc] = result;
    } else if constexpr (isFlagged<Result>) {
      wave.writeScalar(instruction.operands[0], result.value);
      wave.scalars[scc] = result.flag;
    } else {
      wave.writeScalar(instruction.operands[0], result);
    }
  }

  static void runVector(Wave &wave, const Instruction &instruction) {
    U64 flags = 0;
    for (int pass = 0; pass < wave.passCount(); ++pass)
      if (wave.activeIn(pass) != 0)
        flags |= U64{runPass(wave, instruction, pass, std::index_sequence_for<Sources...>())} << pass * passLanes;
    if constexpr (isCondition || isFlagged<Result>)
      wave.writeScalar(instruction.operands[vectorResults - 1], flags & wave.maskAt(exec));
  }

private:
  template <size_t... Position>
  static U32 runPass(Wave &wave, const Instruction &instruction, int pass, std::index_sequence<Position...>) {
    return compute(wave, instruction, pass,
                   wave.read<Sources>(instruction.operands[vectorResults + Position], pass)...);
  }

  static U32 compute(Wave &wave, const Instruction &instruction, int pass, const Lanes<Sources> &...sources) {
    U32 flags = 0;
    if constexpr (isCondition) {
      for (int lane = 0; lane < passLanes; ++lane)
        flags |= U32{F(sources[lane]...)} << lane;
    } else if constexpr (isFlagged<Result>) {
      Lanes<decltype(Result::value)> values;
      for (int lane = 0; lane < passLanes; ++lane) {
        Result result = F(sources[lane]...);
        values[lane] = result.value;
        flags |= U32{result.flag} << lane;
      }
      wave.write(instruction.operands[0], pass, values);
    } else {
      Lanes<Result> values;
      for (int lane = 0; lane < passLanes; ++lane)
        values[lane] = F(sources[lane]...);
      if (givesReal && instruction.clamps)
        for (Result &value : values)
          value = value > 1 ? 1 : value > 0 ? value : 0;
      wave.write(instruction.operands[0], pass, values);
    }
    return flags;
  }
};

template <auto F> Opcode scalarOp() {
  return {Operation<F>::runScalar, Operation<F>::scalarResults + Operation<F>::sourceCount};
}

template <auto F> Opcode vectorOp() {
  return {.run = Operation<F>::runVector,
          .operandCount = Operation<F>::vectorResults + Operation<F>::sourceCount,
          .givesReal = Operation<F>::givesReal};
}

/// `names` are in the order of the opcodes.
template <typename T> void addComparisons(Opcodes &table, std::initializer_list<const char *> names) {
  Opcode compare = vectorOp<[](T a, T b, U32 accepted) { return isRelated(a, b, accepted); }>();
  for (int accepted = 0; std::string name : names) {
    table["v_cmp_" + name + suffixOf<T>()] = compare.with(std::to_string(accepted));
    table["v_cmpx_" + name + suffixOf<T>()] = compare.with(std::to_string(accepted++), "exec");
  }
}

} // namespace onnxrule::emulator

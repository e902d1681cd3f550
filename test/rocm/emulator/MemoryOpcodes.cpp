// Loads, stores and atomics.
#include "test/rocm/emulator/Opcodes.h"

#include <atomic>
#include <cstring>

namespace onnxrule::emulator {
namespace {

using Kind = Operand::Kind;

/// Each space finds a lane's bytes. The address is operand 1 of a load and 0 of a store, and the base is operand 2.
struct Global {
  static constexpr int operandCount = 3;
  static U64 addressOf(Wave &wave, const Operand &address, const Operand &base, int offset, int lane) {
    U64 start = base.kind == Kind::Off ? U64{wave.vector(address.number + 1, lane)} << 32
                                       : wave.scalars[base.number] | U64{wave.scalars[base.number + 1]} << 32;
    return start + wave.vector(address.number, lane) + offset;
  }
  template <U32 Bytes, bool Writes> static void *at(Wave &wave, const Instruction &instruction, int lane) {
    const Operand *operands = instruction.operands;
    return wave.global(addressOf(wave, operands[Writes ? 0 : 1], operands[2], instruction.offsets[0], lane), Bytes);
  }
};

struct Scratch {
  static constexpr int operandCount = 3;
  template <U32 Bytes, bool Writes> static void *at(Wave &wave, const Instruction &instruction, int lane) {
    const Operand &address = instruction.operands[Writes ? 0 : 1], &base = instruction.operands[2];
    U32 start = (address.kind == Kind::Off ? 0 : wave.vector(address.number, lane)) +
                (base.kind == Kind::Off ? 0 : wave.scalars[base.number]);
    return wave.scratchOf(lane, start + instruction.offsets[0], Bytes);
  }
};

struct Shared {
  static constexpr int operandCount = 2;
  template <U32 Bytes, bool Writes> static void *at(Wave &wave, const Instruction &instruction, int lane) {
    U32 address = wave.vector(instruction.operands[Writes ? 0 : 1].number, lane) + instruction.offsets[0];
    return wave.shared->access<Bytes, Writes>(address, wave.number);
  }
};

template <int Count> void toRegisters(Wave &wave, int first, int lane, const void *source) {
  for (int word = 0; word < Count; ++word)
    memcpy(&wave.vector(first + word, lane), static_cast<const char *>(source) + 4 * word, 4);
}

template <int Count> void fromRegisters(Wave &wave, int first, int lane, void *target) {
  for (int word = 0; word < Count; ++word)
    memcpy(static_cast<char *>(target) + 4 * word, &wave.vector(first + word, lane), 4);
}

template <typename Space, int Count> void loadWords(Wave &wave, const Instruction &instruction) {
  wave.forEachActive([&](int lane) {
    toRegisters<Count>(wave, instruction.operands[0].number, lane,
                       Space::template at<4 * Count, false>(wave, instruction, lane));
  });
}

template <typename Space, int Count> void storeWords(Wave &wave, const Instruction &instruction) {
  wave.forEachActive([&](int lane) {
    fromRegisters<Count>(wave, instruction.operands[1].number, lane,
                         Space::template at<4 * Count, true>(wave, instruction, lane));
  });
}

/// Which bits of a register a narrow access has.
enum Part : U32 { Whole = 0xffffffff, Low = 0xffff, High = 0xffff0000 };

template <typename Space, typename T, Part Bits> void loadPart(Wave &wave, const Instruction &instruction) {
  wave.forEachActive([&](int lane) {
    T value;
    memcpy(&value, Space::template at<sizeof(T), false>(wave, instruction, lane), sizeof(T));
    U32 &word = wave.vector(instruction.operands[0].number, lane);
    word = (word & ~Bits) | (static_cast<U32>(I32{value}) << (Bits == High ? 16 : 0) & Bits);
  });
}

template <typename Space, typename T, Part Bits> void storePart(Wave &wave, const Instruction &instruction) {
  wave.forEachActive([&](int lane) {
    T value = wave.vector(instruction.operands[1].number, lane) >> (Bits == High ? 16 : 0);
    memcpy(Space::template at<sizeof(T), true>(wave, instruction, lane), &value, sizeof(T));
  });
}

template <typename Space> void addSpace(Opcodes &table, const std::string &space) {
  auto add = [&](const std::string &name, Instruction::Handler run) {
    table[space + name] = {run, Space::operandCount};
  };
  // The LDS has the marks of a half behind the type.
  auto addHalf = [&](const std::string &verb, const std::string &type, const std::string &half,
                     Instruction::Handler run) {
    add(std::is_same_v<Space, Shared> ? verb + type + half : verb + half + type, run);
  };
  add("_load_b32", loadWords<Space, 1>);
  add("_load_b64", loadWords<Space, 2>);
  add("_load_b96", loadWords<Space, 3>);
  add("_load_b128", loadWords<Space, 4>);
  add("_store_b32", storeWords<Space, 1>);
  add("_store_b64", storeWords<Space, 2>);
  add("_store_b96", storeWords<Space, 3>);
  add("_store_b128", storeWords<Space, 4>);
  add("_load_u8", loadPart<Space, uint8_t, Whole>);
  add("_load_i8", loadPart<Space, int8_t, Whole>);
  add("_load_u16", loadPart<Space, U16, Whole>);
  add("_load_i16", loadPart<Space, I16, Whole>);
  add("_store_b8", storePart<Space, uint8_t, Low>);
  add("_store_b16", storePart<Space, U16, Low>);
  const char *sixteen = std::is_same_v<Space, Shared> ? "_u16" : "_b16";
  addHalf("_load", "_u8", "_d16", loadPart<Space, uint8_t, Low>);
  addHalf("_load", "_i8", "_d16", loadPart<Space, int8_t, Low>);
  addHalf("_load", sixteen, "_d16", loadPart<Space, U16, Low>);
  addHalf("_load", "_u8", "_d16_hi", loadPart<Space, uint8_t, High>);
  addHalf("_load", "_i8", "_d16_hi", loadPart<Space, int8_t, High>);
  addHalf("_load", sixteen, "_d16_hi", loadPart<Space, U16, High>);
  addHalf("_store", "_b8", "_d16_hi", storePart<Space, uint8_t, High>);
  addHalf("_store", "_b16", "_d16_hi", storePart<Space, U16, High>);
}

/// Two accesses of the LDS, whose offsets count `Stride` elements.
template <int Count, int Stride, bool Writes> void accessPair(Wave &wave, const Instruction &instruction) {
  const Operand *operands = instruction.operands;
  wave.forEachActive([&](int lane) {
    U32 start = wave.vector(operands[Writes ? 0 : 1].number, lane);
    for (int side : {0, 1}) {
      U32 address = start + instruction.offsets[side] * 4 * Count * Stride;
      uint8_t *data = wave.shared->access<4 * Count, Writes>(address, wave.number);
      if (Writes)
        fromRegisters<Count>(wave, operands[1 + side].number, lane, data);
      else
        toRegisters<Count>(wave, operands[0].number + side * Count, lane, data);
    }
  });
}

template <int Count> void addPairs(Opcodes &table) {
  std::string bits = "_b" + std::to_string(32 * Count);
  table["ds_load_2addr" + bits] = {accessPair<Count, 1, false>, 2};
  table["ds_load_2addr_stride64" + bits] = {accessPair<Count, 64, false>, 2};
  table["ds_store_2addr" + bits] = {accessPair<Count, 1, true>, 3};
  table["ds_store_2addr_stride64" + bits] = {accessPair<Count, 64, true>, 3};
}

/// The data is the new value, and then the expected one.
template <bool HasResult> void compareAndSwap(Wave &wave, const Instruction &instruction) {
  const Operand *operands = instruction.operands + (HasResult ? 1 : 0);
  wave.forEachActive([&](int lane) {
    U64 address = Global::addressOf(wave, operands[0], operands[2], instruction.offsets[0], lane);
    if (address % 4 != 0)
      throw Fault("an atomic is not aligned");
    U32 old = wave.vector(operands[1].number + 1, lane);
    std::atomic_ref(*reinterpret_cast<U32 *>(wave.global(address, 4)))
        .compare_exchange_strong(old, wave.vector(operands[1].number, lane));
    if (HasResult)
      wave.vector(instruction.operands[0].number, lane) = old;
  });
}

void loadScalars(Wave &wave, const Instruction &instruction) {
  const Operand &result = instruction.operands[0], &base = instruction.operands[1], &offset = instruction.operands[2];
  U64 address = wave.readScalar<U64>(base) + instruction.offsets[0] +
                (offset.kind == Kind::Scalar ? I64{wave.readScalar<U32>(offset)} : I64{offset.number});
  if (address % 4 != 0)
    throw Fault("a scalar load is not aligned");
  memcpy(&wave.scalars[result.number], wave.global(address, 4 * result.count), 4 * result.count);
}

} // namespace

void addMemoryOpcodes(Opcodes &table) {
  addSpace<Global>(table, "global");
  addSpace<Scratch>(table, "scratch");
  addSpace<Shared>(table, "ds");
  addPairs<1>(table);
  addPairs<2>(table);
  table["global_atomic_cmpswap_b32"] = {compareAndSwap<true>, 4};
  table["global_atomic_cmpswap_b32 without a result"] = {compareAndSwap<false>, 3};
  for (int bits = 32; bits <= 512; bits *= 2)
    table["s_load_b" + std::to_string(bits)] = {loadScalars, 3};
}

} // namespace onnxrule::emulator

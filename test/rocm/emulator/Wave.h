// The state of a running wave, and what it shares with its workgroup.
#pragma once

#include "test/rocm/emulator/Kernel.h"

#include <array>
#include <bit>

namespace onnxrule::emulator {

/// As on the hardware, a wave of 64 runs each vector instruction in two passes.
constexpr int passLanes = 32;
template <typename T> using Lanes = std::array<T, passLanes>;
using Half = _Float16;

template <typename T>
using BitsOf = std::conditional_t<sizeof(T) == 8, uint64_t, std::conditional_t<sizeof(T) == 4, uint32_t, uint16_t>>;
template <typename T> constexpr bool isReal = std::is_floating_point_v<T> || std::is_same_v<T, Half>;

/// The LDS. Waves run one after another between barriers, which alone would hide some races, so it finds those.
class SharedMemory {
public:
  static constexpr int maxWaves = 8;

  void reset(uint32_t size);
  void passBarrier();
  /// Throws Fault.
  template <uint32_t Bytes, bool Writes> uint8_t *access(uint32_t address, int wave) {
    if (address >= data.size() || Bytes > data.size() - address)
      throw Fault("an access at " + std::to_string(address) + " is outside the workgroup's LDS");
    uint8_t *__restrict marks = &(Writes ? writers : readers)[address];
    const uint8_t *written = &writers[address], *read = &readers[address];
    uint8_t others = 0;
    for (uint32_t byte = 0; byte < Bytes; ++byte)
      others |= written[byte] | (Writes ? read[byte] : 0);
    if ((others & ~(1 << wave)) != 0)
      throw Fault("two waves race for the LDS at " + std::to_string(address));
    for (uint32_t byte = 0; byte < Bytes; ++byte)
      marks[byte] |= 1 << wave;
    return &data[address];
  }

private:
  /// For each byte, a bit for each wave that has read or written it since the last barrier.
  std::vector<uint8_t> data, readers, writers;
};

struct Wave {
  /// A bool is the lane's bit of a mask.
  template <typename T> [[nodiscard]] Lanes<T> read(const Operand &operand, int pass) const;
  /// To the active lanes. A 16-bit result leaves the register's other half as it is.
  template <typename T> void write(const Operand &operand, int pass, const Lanes<T> &values);
  template <typename T> [[nodiscard]] T readScalar(const Operand &operand) const;
  /// To as many registers as the operand names.
  void writeScalar(const Operand &operand, uint64_t value);

  [[nodiscard]] int passCount() const { return size / passLanes; }
  [[nodiscard]] uint32_t activeIn(int pass) const { return scalars[exec + pass]; }
  /// A lane mask in these scalar registers.
  [[nodiscard]] uint64_t maskAt(int number) const {
    return scalars[number] | (size == 64 ? uint64_t{scalars[number + 1]} << 32 : 0);
  }
  uint32_t &vector(int number, int lane) { return vectors[lane / passLanes][number][lane % passLanes]; }
  template <typename Visit> void forEachActive(Visit visit) {
    for (uint64_t rest = maskAt(exec); rest != 0; rest &= rest - 1)
      visit(std::countr_zero(rest));
  }

  /// These throw Fault.
  char *global(uint64_t address, uint64_t bytes) {
    if (!recent.holds(address, bytes))
      recent = arguments.holds(address, bytes) ? arguments : memory->find(address, bytes);
    return recent.data + (address - recent.address);
  }
  char *scratchOf(int lane, uint32_t address, uint32_t bytes);

  alignas(64) Lanes<uint32_t> vectors[2][spareVector + 1];
  uint32_t scalars[scc + 1];
  enum class State : uint8_t { Running, AtBarrier, Ended } state;
  int size, number;
  const Kernel *kernel;
  const Instruction *next;
  uint64_t stepsLeft;

  const Memory *memory;
  Region arguments, recent;
  SharedMemory *shared;
  std::vector<char> scratch;
};

} // namespace onnxrule::emulator

// A kernel, decoded once when its code object is loaded.
#pragma once

#include "test/rocm/emulator/Memory.h"

#include <span>
#include <string>
#include <vector>

namespace onnxrule::emulator {

struct Wave;

/// Scalar registers, by their numbers in the encoding. The condition code has none there.
constexpr int vcc = 106, nullRegister = 124, m0 = 125, exec = 126, scc = 128;
/// A vector register beyond the hardware's, for the first result of two operations that happen at once.
constexpr int spareVector = 256;

struct Operand {
  /// An integer is one of the inline constants, and a literal has 32 bits of its own.
  enum class Kind : uint8_t { Off, Vector, Scalar, Integer, Real, Literal } kind = Kind::Off;
  /// Of a 16-bit operand, and whether it is an f16 that stands for an f32.
  bool isHigh = false, isWidened = false;
  bool isAbsolute = false, isNegated = false;
  /// The first of `count` registers, or the constant.
  int number = 0, count = 1;
  double real = 0;
};

struct Instruction {
  using Handler = void (*)(Wave &, const Instruction &);
  Handler run = nullptr;
  /// Results first, and with those that the syntax leaves out.
  Operand operands[5];
  /// The position of a branch's target, or the immediate offsets of an access.
  int offsets[2] = {};
  bool clamps = false;
  /// In bytes from the kernel's start.
  uint32_t address = 0;
  std::string text;
};

struct Kernel {
  std::string name;
  std::vector<Instruction> code;
  int waveSize = 0, vectorCount = 0;
  uint32_t sharedBytes = 0, scratchBytes = 0, argumentBytes = 0;
  /// Only the largest is limited if the required size is 0.
  uint32_t largestGroup = 0, requiredGroup = 0;
  /// The scalar registers that get the address of the arguments, and the workgroup's number, or -1.
  int argumentRegister = -1, groupRegister = -1;
};

/// These throw Fault.
std::vector<Kernel> loadCodeObject(const char *image);
std::vector<Instruction> decode(std::span<const uint8_t> bytes, const Kernel &kernel);

struct Dispatch {
  const Kernel *kernel;
  uint32_t groups, groupSize;
  std::string arguments;
  /// How many instructions one wave may run.
  uint64_t stepBudget;
};
void run(const Dispatch &dispatch, const Memory &memory);

} // namespace onnxrule::emulator

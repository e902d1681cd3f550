#include "test/rocm/emulator/Wave.h"

#include <algorithm>

namespace onnxrule::emulator {
namespace {

using Kind = Operand::Kind;

template <typename T> BitsOf<T> withModifiers(BitsOf<T> bits, const Operand &operand) {
  constexpr auto sign = static_cast<BitsOf<T>>(BitsOf<T>{1} << (8 * sizeof(T) - 1));
  return (bits & ~(operand.isAbsolute ? sign : 0)) ^ (operand.isNegated ? sign : 0);
}

/// A literal is the high half of an f64, and is extended to other 64-bit types by their sign.
template <typename T> uint64_t constantBits(const Operand &operand) {
  if (operand.kind == Kind::Real) {
    if (sizeof(T) == 8)
      return std::bit_cast<uint64_t>(operand.real);
    return std::is_same_v<T, Half> ? std::bit_cast<uint16_t>(static_cast<Half>(operand.real))
                                   : std::bit_cast<uint32_t>(static_cast<float>(operand.real));
  }
  if (operand.kind == Kind::Integer || std::is_same_v<T, int64_t>)
    return static_cast<int64_t>(operand.number);
  return uint64_t{static_cast<uint32_t>(operand.number)} << (std::is_same_v<T, double> ? 32 : 0);
}

} // namespace

void SharedMemory::reset(uint32_t size) {
  data.assign(size, poison);
  passBarrier();
}

void SharedMemory::passBarrier() {
  readers.assign(data.size(), 0);
  writers.assign(data.size(), 0);
}

char *Wave::scratchOf(int lane, uint32_t address, uint32_t bytes) {
  if (!Region{0, kernel->scratchBytes}.holds(address, bytes))
    throw Fault("an access at " + std::to_string(address) + " is outside the lane's scratch memory");
  return &scratch[lane * kernel->scratchBytes + address];
}

template <typename T> T Wave::readScalar(const Operand &operand) const {
  uint64_t bits = 0;
  if (operand.kind == Kind::Vector)
    throw Fault("a vector register is read as a scalar");
  if (operand.kind != Kind::Scalar)
    bits = constantBits<T>(operand);
  else if (operand.number != nullRegister)
    bits = scalars[operand.number] | (operand.count > 1 ? uint64_t{scalars[operand.number + 1]} << 32 : 0);
  if constexpr (std::is_same_v<T, bool>)
    return bits != 0;
  else
    return std::bit_cast<T>(withModifiers<T>(bits >> (operand.isHigh ? 16 : 0), operand));
}

void Wave::writeScalar(const Operand &operand, uint64_t value) {
  for (int part = 0; part < operand.count && operand.number != nullRegister; ++part)
    scalars[operand.number + part] = value >> 32 * part;
}

template <typename T> Lanes<T> Wave::read(const Operand &operand, int pass) const {
  Lanes<T> values;
  if constexpr (std::is_same_v<T, bool>) {
    uint32_t mask = readScalar<uint64_t>(operand) >> pass * passLanes;
    for (int lane = 0; lane < passLanes; ++lane)
      values[lane] = (mask >> lane & 1) != 0;
  } else if (std::is_same_v<T, float> && operand.isWidened) {
    std::ranges::copy(read<Half>(operand, pass), values.begin());
  } else if (operand.kind != Kind::Vector) {
    values.fill(readScalar<T>(operand));
  } else {
    const Lanes<uint32_t> *words = &vectors[pass][operand.number];
    int shift = sizeof(T) == 2 && operand.isHigh ? 16 : 0;
    for (int lane = 0; lane < passLanes; ++lane) {
      BitsOf<T> bits = words[0][lane] >> shift;
      if constexpr (sizeof(T) == 8)
        bits |= uint64_t{words[1][lane]} << 32;
      values[lane] = std::bit_cast<T>(withModifiers<T>(bits, operand));
    }
  }
  return values;
}

template <typename T> void Wave::write(const Operand &operand, int pass, const Lanes<T> &values) {
  uint32_t active = activeIn(pass);
  int shift = sizeof(T) == 2 && operand.isHigh ? 16 : 0;
  uint32_t written = sizeof(T) == 2 ? 0xffffU << shift : ~0U;
  for (size_t part = 0; part * 4 < sizeof(T); ++part) {
    uint32_t *__restrict words = vectors[pass][operand.number + part].data();
    for (int lane = 0; lane < passLanes; ++lane) {
      uint32_t word = static_cast<uint32_t>(std::bit_cast<BitsOf<T>>(values[lane]) >> 32 * part) << shift;
      uint32_t mask = (active >> lane & 1) != 0 ? written : 0;
      words[lane] = (words[lane] & ~mask) | (word & mask);
    }
  }
}

#define ONNXRULE_READS(T)                                                                                              \
  template Lanes<T> Wave::read<T>(const Operand &, int) const;                                                         \
  template T Wave::readScalar<T>(const Operand &) const;
#define ONNXRULE_ACCESSES(T) ONNXRULE_READS(T) template void Wave::write<T>(const Operand &, int, const Lanes<T> &);
// clang-format off
ONNXRULE_READS(bool)
ONNXRULE_ACCESSES(uint16_t) ONNXRULE_ACCESSES(int16_t) ONNXRULE_ACCESSES(Half)
ONNXRULE_ACCESSES(uint32_t) ONNXRULE_ACCESSES(int32_t) ONNXRULE_ACCESSES(float)
ONNXRULE_ACCESSES(uint64_t) ONNXRULE_ACCESSES(int64_t) ONNXRULE_ACCESSES(double)
// clang-format on

} // namespace onnxrule::emulator

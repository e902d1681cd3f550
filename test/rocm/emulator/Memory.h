// The allocations that kernels and copies can reach.
#pragma once

#include <cstdint>
#include <map>
#include <stdexcept>

namespace onnxrule::emulator {

/// Whatever the manual leaves undefined, a real device would fault or hang on, or the emulator does not know.
struct Fault : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Fills what nothing has written. It is a NaN in each float type.
constexpr uint8_t poison = 0xff;

struct Region {
  uint64_t address = 0, bytes = 0;
  char *data = nullptr;

  [[nodiscard]] bool holds(uint64_t start, uint64_t count) const {
    return start - address < bytes && count <= bytes - (start - address);
  }
};

class Memory {
public:
  /// Gives 0 if there is no room. The host faults on the address, unless it is pinned.
  uint64_t allocate(uint64_t bytes, bool isPinned);
  /// False if no such allocation starts there.
  bool release(uint64_t address, bool isPinned);

  /// The allocation that holds all these bytes. Throws Fault.
  [[nodiscard]] Region find(uint64_t address, uint64_t bytes) const;
  [[nodiscard]] char *at(uint64_t address, uint64_t bytes) const;
  [[nodiscard]] uint64_t bytesInUse() const { return used; }

private:
  std::map<uint64_t, Region> regions;
  uint64_t used = 0;
};

} // namespace onnxrule::emulator

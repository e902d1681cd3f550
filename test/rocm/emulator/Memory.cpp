#include "test/rocm/emulator/Memory.h"

#include <cstdio>
#include <cstring>
#include <sys/mman.h>

namespace onnxrule::emulator {
namespace {

/// Follows each allocation, so that an overrun seldom lands in another.
constexpr uint64_t gapBytes = 1 << 20;

char *map(uint64_t bytes, int access) {
  void *start = mmap(nullptr, bytes + gapBytes, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return start == MAP_FAILED ? nullptr : static_cast<char *>(start);
}

void unmap(void *start, uint64_t bytes) {
  if (start != nullptr)
    munmap(start, bytes + gapBytes);
}

} // namespace

uint64_t Memory::allocate(uint64_t bytes, bool isPinned) {
  char *data = map(bytes, PROT_READ | PROT_WRITE);
  char *start = isPinned || data == nullptr ? data : map(bytes, PROT_NONE);
  if (start == nullptr) {
    unmap(data, bytes);
    return 0;
  }
  memset(data, poison, bytes);
  auto address = reinterpret_cast<uint64_t>(start);
  regions[address] = {address, bytes, data};
  used += bytes;
  return address;
}

bool Memory::release(uint64_t address, bool isPinned) {
  auto found = regions.find(address);
  auto *start = reinterpret_cast<char *>(address);
  if (found == regions.end() || (found->second.data == start) != isPinned)
    return false;
  unmap(found->second.data, found->second.bytes);
  unmap(isPinned ? nullptr : start, found->second.bytes);
  used -= found->second.bytes;
  regions.erase(found);
  return true;
}

Region Memory::find(uint64_t address, uint64_t bytes) const {
  auto after = regions.upper_bound(address);
  if (after != regions.begin() && std::prev(after)->second.holds(address, bytes))
    return std::prev(after)->second;
  char text[100];
  snprintf(text, sizeof text, "an access of %lu bytes at %#lx is outside every allocation", bytes, address);
  throw Fault(text);
}

char *Memory::at(uint64_t address, uint64_t bytes) const {
  Region region = find(address, bytes);
  return region.data + (address - region.address);
}

} // namespace onnxrule::emulator

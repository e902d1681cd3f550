#include "runtime/core/Memory.h"

#include <algorithm>
#include <cstring>
#include <sys/mman.h>
#include <utility>

namespace onnxrule::runtime {
namespace {

/// From this size on, the saving in address translation is worth rounding up to a huge page.
constexpr size_t hugeThreshold = hugePage / 4;

void *mapHugePages(size_t bytes) {
  void *mapped = mmap(nullptr, bytes + hugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED)
    return nullptr;
  size_t skipped = -reinterpret_cast<uintptr_t>(mapped) % hugePage;
  char *start = static_cast<char *>(mapped) + skipped;
  if (skipped)
    munmap(mapped, skipped);
  munmap(start + bytes, hugePage - skipped);
  madvise(start, bytes, MADV_HUGEPAGE);
  return start;
}

} // namespace

bool Buffer::replace(size_t bytes) {
  // The headroom keeps a tensor that grows in a loop from being reallocated on each step.
  size_t total = roundUp(std::max(bytes, usable + usable / 4) + spareBytes, cacheLine);
  release();
  if (total >= hugeThreshold)
    total = roundUp(total, hugePage);
  memory = total >= hugeThreshold ? mapHugePages(total) : aligned_alloc(cacheLine, total);
  usable = memory ? total - spareBytes : 0;
  return memory != nullptr;
}

bool Buffer::extend(size_t bytes) {
  if (memory && bytes <= usable)
    return true;
  Buffer larger;
  if (!larger.reserve(std::max(bytes, 2 * usable)))
    return false;
  if (memory)
    memcpy(larger.memory, memory, usable);
  swap(larger);
  return true;
}

void Buffer::release() {
  if (usable + spareBytes >= hugeThreshold)
    munmap(memory, usable + spareBytes);
  else
    free(memory);
  memory = nullptr;
  usable = 0;
}

void Buffer::swap(Buffer &other) noexcept {
  std::swap(memory, other.memory);
  std::swap(usable, other.usable);
}

Heap::~Heap() { freeFullBlocks(); }

bool Heap::addBlock(size_t bytes) {
  auto *block = create<FullBlock>();
  if (!block || !block->buffer.reserve(std::max({bytes, current.capacity() / 2 * 3, size_t{4096}}))) {
    destroy(block);
    return false;
  }
  block->buffer.swap(current);
  block->next = std::exchange(full, block);
  used = 0;
  return true;
}

size_t Heap::freeFullBlocks() {
  size_t total = 0;
  while (full) {
    total += full->buffer.capacity();
    destroy(std::exchange(full, full->next));
  }
  return total;
}

void Heap::mergeBlocks() {
  // If this fails, the next run starts with no block.
  (void)current.reserve(freeFullBlocks() + current.capacity());
}

} // namespace onnxrule::runtime

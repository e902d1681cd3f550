// Working memory that is kept from run to run. Functions that allocate give null or false when they cannot.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>

namespace onnxrule::runtime {

constexpr size_t cacheLine = 64;
constexpr size_t hugePage = 2 << 20;
/// Generated code may read this far past the end of the arena or a slot.
constexpr size_t spareBytes = 256;
/// No tensor has more elements, so sizes in bytes never overflow.
constexpr int64_t maxElements = int64_t{1} << 47;

constexpr size_t roundUp(size_t size, size_t multiple) { return (size + multiple - 1) / multiple * multiple; }
template <typename Byte> Byte *alignUp(Byte *place, size_t multiple) {
  auto address = reinterpret_cast<uintptr_t>(place);
  return place + (roundUp(address, multiple) - address);
}

/// The number of elements, or -1 if a dim is negative or the dims other than zero multiply to more than maxElements.
inline int64_t countElements(const int64_t *dims, size_t rank) {
  int64_t count = 1;
  bool isEmpty = false;
  for (size_t axis = 0; axis < rank; ++axis) {
    if (dims[axis] == 0)
      isEmpty = true;
    else if (dims[axis] < 0 || __builtin_mul_overflow(count, dims[axis], &count) || count > maxElements)
      return -1;
  }
  return isEmpty ? 0 : count;
}

/// Stands for the elements of an empty tensor.
alignas(cacheLine) inline char noElements[spareBytes];

/// `new` and `delete` without the C++ library.
template <typename T> T *create() {
  void *memory = aligned_alloc(cacheLine, roundUp(sizeof(T), cacheLine));
  return memory ? new (memory) T() : nullptr;
}
template <typename T> void destroy(T *object) {
  if (object)
    object->~T();
  free(object);
}

/// Memory aligned to a cache line and followed by spareBytes, in huge pages if it is large.
class Buffer {
public:
  Buffer() = default;
  Buffer(const Buffer &) = delete;
  Buffer &operator=(const Buffer &) = delete;
  ~Buffer() { release(); }

  /// Growing loses the contents.
  [[nodiscard]] bool reserve(size_t bytes) { return (memory && bytes <= usable) || replace(bytes); }
  /// Growing keeps the contents.
  [[nodiscard]] bool extend(size_t bytes);
  void release();
  void swap(Buffer &other) noexcept;

  template <typename T = char> [[nodiscard]] T *data() const { return static_cast<T *>(memory); }
  [[nodiscard]] size_t capacity() const { return usable; }

private:
  bool replace(size_t bytes);

  void *memory = nullptr;
  size_t usable = 0;
};

/// Memory that lasts until the run ends.
class Heap {
public:
  ~Heap();

  /// Aligned to 16, with spareBytes readable after it.
  void *allocate(size_t bytes) {
    bytes = roundUp(bytes, 16);
    if (bytes >= current.capacity() - used && !addBlock(bytes))
      return nullptr;
    used += bytes;
    return current.data() + used - bytes;
  }

  /// Frees everything, and makes room for a run like the last one in one block.
  void reset() {
    if (full)
      mergeBlocks();
    used = 0;
  }

private:
  struct FullBlock {
    Buffer buffer;
    FullBlock *next = nullptr;
  };

  bool addBlock(size_t bytes);
  void mergeBlocks();
  /// Gives their total size.
  size_t freeFullBlocks();

  Buffer current;
  size_t used = 0;
  FullBlock *full = nullptr;
};

} // namespace onnxrule::runtime

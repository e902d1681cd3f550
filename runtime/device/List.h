// A growing array of plain values, without the C++ library.
#pragma once

#include "runtime/core/Memory.h"

#include <span>
#include <utility>

namespace onnxrule::runtime {

template <typename T> class List {
public:
  /// False if memory ran out.
  [[nodiscard]] bool add(const T &item) {
    if (!buffer.extend((count + 1) * sizeof(T)))
      return false;
    begin()[count++] = item;
    return true;
  }
  /// Puts the last item in its place.
  void remove(T *item) { *item = begin()[--count]; }
  void clear() { count = 0; }

  [[nodiscard]] T *begin() const { return buffer.data<T>(); }
  [[nodiscard]] T *end() const { return begin() + count; }
  [[nodiscard]] size_t size() const { return count; }
  [[nodiscard]] bool empty() const { return count == 0; }
  T &operator[](size_t position) const { return begin()[position]; }

private:
  Buffer buffer;
  size_t count = 0;
};

} // namespace onnxrule::runtime

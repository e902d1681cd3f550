// Strings as ids, equal for equal text.
#pragma once

#include "runtime/core/Memory.h"

#include <string_view>

namespace onnxrule::runtime {

/// Numbers strings in the order in which they are added. It refers to their text, and doesn't copy it.
class StringSet {
public:
  [[nodiscard]] static uint32_t hash(std::string_view text);

  [[nodiscard]] int64_t size() const { return count; }
  [[nodiscard]] std::string_view operator[](int64_t number) const { return entries.data<Entry>()[number].text; }
  /// -1 if it is absent.
  [[nodiscard]] int64_t find(std::string_view text, uint32_t hash) const;
  /// Adds a string that is absent. False if memory ran out, or the numbers would outgrow 32 bits.
  [[nodiscard]] bool add(std::string_view text, uint32_t hash);
  /// Expects as many strings again.
  void clear() {
    formerCount = count;
    count = bucketCount = 0;
  }

private:
  struct Entry {
    std::string_view text;
    uint32_t hash;
    int32_t next; ///< In the same bucket, or -1.
  };

  [[nodiscard]] int32_t &bucketOf(uint32_t hash) const { return buckets.data<int32_t>()[hash & (bucketCount - 1)]; }
  void link(int64_t number);

  Buffer entries, buckets;
  int64_t count = 0, bucketCount = 0, formerCount = 0;
};

} // namespace onnxrule::runtime

#include "runtime/core/Strings.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace onnxrule::runtime {

uint32_t StringSet::hash(std::string_view text) {
  auto mix = [](uint64_t value) {
    __uint128_t product = static_cast<__uint128_t>(value) * 0x9e3779b97f4a7c15;
    return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
  };
  // Starting from an address, which differs between processes, makes it hard to prepare inputs that collide.
  uint64_t state = mix(reinterpret_cast<uintptr_t>(noElements) + text.size());
  uint64_t word = 0;
  for (; text.size() >= sizeof word; text.remove_prefix(sizeof word)) {
    memcpy(&word, text.data(), sizeof word);
    state = mix(state ^ word);
  }
  if (uint32_t halves[2] = {}; text.size() >= sizeof *halves) {
    memcpy(halves, text.data(), sizeof *halves);
    memcpy(halves + 1, text.end() - sizeof *halves, sizeof *halves);
    return mix(state ^ (uint64_t{halves[1]} << 32 | halves[0]));
  }
  word = 0;
  for (unsigned char byte : text)
    word = word << 8 | byte;
  return mix(state ^ word);
}

int64_t StringSet::find(std::string_view text, uint32_t hash) const {
  if (count == 0)
    return -1;
  const auto *all = entries.data<Entry>();
  int64_t number = bucketOf(hash);
  while (number >= 0 && (all[number].hash != hash || all[number].text != text))
    number = all[number].next;
  return number;
}

void StringSet::link(int64_t number) {
  Entry &entry = entries.data<Entry>()[number];
  entry.next = std::exchange(bucketOf(entry.hash), static_cast<int32_t>(number));
}

bool StringSet::add(std::string_view text, uint32_t hash) {
  // With most buckets empty, looking for a string seldom takes an unexpected branch.
  constexpr int64_t bucketsPerEntry = 4;
  constexpr int64_t maxStrings = int64_t{1} << 30;
  if (count * bucketsPerEntry == bucketCount) {
    int64_t capacity = std::bit_ceil<uint64_t>(count > 0 ? 4 * count : std::max<int64_t>(formerCount, 16));
    int64_t larger = capacity * bucketsPerEntry;
    if (capacity > maxStrings || !entries.extend(capacity * sizeof(Entry)) || !buckets.extend(larger * sizeof(int32_t)))
      return false;
    bucketCount = larger;
    std::fill_n(buckets.data<int32_t>(), bucketCount, -1);
    for (int64_t number = 0; number < count; ++number)
      link(number);
  }
  entries.data<Entry>()[count] = {text, hash, -1};
  link(count++);
  return true;
}

} // namespace onnxrule::runtime

#include "runtime/core/Strings.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace onnxrule::runtime {

uint64_t StringSet::hash(std::string_view text) {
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
  word = 0;
  for (unsigned char byte : text)
    word = word << 8 | byte;
  return mix(state ^ word);
}

int64_t StringSet::find(std::string_view text, uint64_t hash) const {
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
  entry.next = std::exchange(bucketOf(entry.hash), number);
}

bool StringSet::add(std::string_view text, uint64_t hash) {
  if (count == bucketCount) {
    int64_t larger = std::max<int64_t>(4 * count, 16);
    if (!entries.extend(larger * sizeof(Entry)) || !buckets.extend(larger * sizeof(int64_t)))
      return false;
    bucketCount = larger;
    std::fill_n(buckets.data<int64_t>(), bucketCount, -1);
    for (int64_t number = 0; number < count; ++number)
      link(number);
  }
  entries.data<Entry>()[count] = {text, hash, -1};
  link(count++);
  return true;
}

} // namespace onnxrule::runtime

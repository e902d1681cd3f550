// The host calls on strings that need no library.
#include "runtime/host/Host.h"

#include <algorithm>
#include <bit>

namespace onnxrule::runtime {

int64_t onnxrule_host_string_concat(CallHeader *header, int64_t left, int64_t right) {
  Call &call = Call::of(header);
  std::string_view first = call.text(left), second = call.text(right);
  auto *joined = call.allocateArray<char>(first.size() + second.size());
  if (!joined)
    return 0;
  std::ranges::copy(second, std::ranges::copy(first, joined).out);
  return call.intern({joined, first.size() + second.size()});
}

int64_t onnxrule_host_string_size(CallHeader *call, int64_t text) { return std::ssize(Call::of(call).text(text)); }

int64_t onnxrule_host_string_find_space(CallHeader *call, int64_t text, int64_t begin, int64_t wanted) {
  std::string_view bytes = Call::of(call).text(text);
  int64_t size = std::ssize(bytes), at = std::clamp<int64_t>(begin, 0, size);
  // Where a word ends is hard to predict, so a vector of bytes is tested at once. The last one overlaps the one before.
  constexpr int64_t width = sizeof(uint64_t);
  using Bytes [[gnu::vector_size(width)]] = unsigned char;
  while (wanted != 0 && size >= width && at < size) {
    int64_t start = std::min(at, size - width);
    Bytes some;
    memcpy(&some, bytes.data() + start, width);
    auto spaces = std::bit_cast<uint64_t>((some == ' ') | (some - '\t' <= '\r' - '\t'));
    if (uint64_t hits = spaces >> (8 * (at - start)))
      return at + std::countr_zero(hits) / 8;
    at = start + width;
  }
  auto isWanted = [&](char byte) { return isSpace(byte) == (wanted != 0); };
  return std::find_if(bytes.begin() + at, bytes.end(), isWanted) - bytes.begin();
}

int64_t onnxrule_host_string_slice(CallHeader *call, int64_t text, int64_t begin, int64_t end) {
  std::string_view bytes = Call::of(call).text(text);
  begin = std::clamp<int64_t>(begin, 0, std::ssize(bytes));
  end = std::clamp<int64_t>(end, begin, std::ssize(bytes));
  return Call::of(call).intern({bytes.data() + begin, bytes.data() + end});
}

int64_t onnxrule_host_string_find(CallHeader *call, int64_t text, int64_t part, int64_t begin) {
  std::string_view bytes = Call::of(call).text(text), wanted = Call::of(call).text(part);
  begin = std::max<int64_t>(begin, 0);
  if (begin > std::ssize(bytes))
    return -1;
  const void *found = memmem(bytes.data() + begin, bytes.size() - begin, wanted.data(), wanted.size());
  return found ? static_cast<const char *>(found) - bytes.data() : -1;
}

int64_t onnxrule_host_string_compare(CallHeader *call, int64_t left, int64_t right) {
  return std::clamp(Call::of(call).text(left).compare(Call::of(call).text(right)), -1, 1);
}

} // namespace onnxrule::runtime

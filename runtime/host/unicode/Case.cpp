#include "runtime/host/Host.h"

#include <utf8proc.h>

namespace onnxrule::runtime {
namespace {

/// `firstChanged` is the first of the ASCII letters that `map` changes, which take a shortcut.
int64_t mapCodePoints(Call &call, int64_t id, utf8proc_int32_t (*map)(utf8proc_int32_t), char firstChanged) {
  std::string_view text = call.text(id);
  // ASCII maps to ASCII, and no other code point takes fewer than 2 bytes or more than 4.
  auto *result = call.allocateArray<utf8proc_uint8_t>(2 * text.size());
  if (!result)
    return 0;
  size_t size = 0;
  while (!text.empty()) {
    if (auto byte = static_cast<uint8_t>(text.front()); byte < 0x80) {
      result[size++] = byte >= firstChanged && byte < firstChanged + 26 ? byte ^ ('a' ^ 'A') : byte;
      text.remove_prefix(1);
      continue;
    }
    utf8proc_int32_t codePoint = 0;
    auto length =
        utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t *>(text.data()), std::ssize(text), &codePoint);
    if (length > 0)
      size += utf8proc_encode_char(map(codePoint), result + size);
    else
      result[size++] = text.front();
    text.remove_prefix(length > 0 ? length : 1);
  }
  return call.intern({reinterpret_cast<char *>(result), size});
}

} // namespace

int64_t onnxrule_host_unicode_lower(CallHeader *call, int64_t text) {
  return mapCodePoints(Call::of(call), text, utf8proc_tolower, 'A');
}

int64_t onnxrule_host_unicode_upper(CallHeader *call, int64_t text) {
  return mapCodePoints(Call::of(call), text, utf8proc_toupper, 'a');
}

} // namespace onnxrule::runtime

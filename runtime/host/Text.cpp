// The host calls on strings that need no library.
#include "runtime/core/Call.h"

#include <algorithm>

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

} // namespace onnxrule::runtime

// Outputs that continue an input, in its own memory where that has room.
#include "runtime/core/Ports.h"

#include <algorithm>
#include <span>

namespace onnxrule::runtime {
namespace {

constexpr int64_t minCapacity = 16;

/// Moves the rows of `past` to the start of each run of `capacity` rows in `data`.
void copyRows(const onnxrule_value &past, size_t axis, char *data, int64_t capacity) {
  size_t rowBytes = countElements(past.dims + axis + 1, past.rank - axis - 1) * storedSize(past.type);
  size_t bytes = past.dims[axis] * rowBytes, stride = past.capacity ? past.capacity * rowBytes : bytes;
  for (int64_t run = 0, runs = countElements(past.dims, axis); bytes && run < runs; ++run)
    memcpy(data + run * capacity * rowBytes, static_cast<const char *>(past.data) + run * stride, bytes);
}

} // namespace

void checkCapacity(Call &call, size_t input) {
  const onnxrule_info &info = onnxrule_manifest.info;
  const onnxrule_value &value = call.inputs[input];
  std::span caches(info.caches, info.cache_count);
  auto cache = std::ranges::find(caches, input, &onnxrule_cache::input);
  auto reject = [&] {
    return call.fail(ONNXRULE_INVALID_ARGUMENT).add("input '").addExcerpt(info.inputs[input].name).add("' has ");
  };
  if (cache == caches.end())
    reject().add("a capacity, but is not a cache that grows in place");
  else if (value.capacity < value.dims[cache->axis])
    reject().add("%ld rows, but a capacity of %ld", value.dims[cache->axis], value.capacity);
  else if (!value.data || reinterpret_cast<uintptr_t>(value.data) % storedSize(value.type))
    reject().add("a capacity, but its pointer is null or not aligned");
}

int64_t onnxrule_host_grow_cache(CallHeader *header, int64_t number, int64_t length) {
  Call &call = Call::of(header);
  const onnxrule_cache &cache = onnxrule_manifest.info.caches[number];
  const onnxrule_value &past = call.inputs[cache.input];
  bool fits = past.capacity && length <= past.capacity;
  int64_t capacity = fits ? past.capacity : std::max(2 * std::min(length, maxElements), minCapacity);
  auto *dims = call.allocateArray<int64_t>(past.rank);
  if (!dims)
    return 0;
  std::copy_n(past.dims, past.rank, dims);
  dims[cache.axis] = capacity;
  int64_t count = call.checkedCount(dims, static_cast<int64_t>(past.rank));
  dims[cache.axis] = length;
  if (count < 0 || !setTensorOutput(call, cache.output, past.type, {dims, past.rank}, fits ? past.data : nullptr,
                                    count * storedSize(past.type)))
    return 0;
  onnxrule_value &present = call.outputs[cache.output];
  present.capacity = capacity;
  if (!fits)
    copyRows(past, cache.axis, static_cast<char *>(present.data), capacity);
  return capacity;
}

} // namespace onnxrule::runtime

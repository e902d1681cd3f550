// The host calls on sequences.
#include "runtime/core/Call.h"

#include <algorithm>

namespace onnxrule::runtime {
namespace {

/// An empty optional reads as an empty sequence, since code may take its content before it checks that there is one.
const Sequence &viewSequence(int64_t handle) { return viewHandle<Sequence>(handle ? handle : failedHandle()); }

bool checkPosition(Call &call, const Sequence &sequence, int64_t position, int64_t last) {
  if (position >= 0 && position <= last)
    return true;
  call.fail().add("position %ld is outside a sequence of length %ld", position, sequence.length);
  return false;
}

int64_t withLength(Call &call, const Sequence &sequence, int64_t length) {
  auto *result = call.allocateArray<Sequence>(1);
  if (!result)
    return failedHandle();
  *result = {sequence.items, sequence.usage, length};
  return handleOf(result);
}

} // namespace

int64_t onnxrule_host_sequence_empty(CallHeader *call) {
  Sequence *result = Call::of(call).newSequence(0, 0);
  return result ? handleOf(result) : failedHandle();
}

int64_t onnxrule_host_sequence_length(CallHeader *, int64_t sequence) { return viewSequence(sequence).length; }

int64_t onnxrule_host_sequence_at(CallHeader *call, int64_t sequence, int64_t position) {
  const Sequence &source = viewSequence(sequence);
  return checkPosition(Call::of(call), source, position, source.length - 1) ? source.items[position] : failedHandle();
}

int64_t onnxrule_host_sequence_insert(CallHeader *header, int64_t sequence, int64_t position, int64_t item) {
  Call &call = Call::of(header);
  const Sequence &source = viewSequence(sequence);
  if (!checkPosition(call, source, position, source.length))
    return failedHandle();
  bool isAppend = position == source.length;
  if (isAppend && source.usage->used == position && position < source.usage->capacity) {
    source.items[source.usage->used++] = item;
    return withLength(call, source, source.length + 1);
  }
  Sequence *result = call.newSequence(source.length + 1, (source.length + 1) * (isAppend ? 2 : 1));
  if (!result)
    return failedHandle();
  std::copy_n(source.items, position, result->items);
  result->items[position] = item;
  std::copy(source.items + position, source.items + source.length, result->items + position + 1);
  return handleOf(result);
}

int64_t onnxrule_host_sequence_erase(CallHeader *header, int64_t sequence, int64_t position) {
  Call &call = Call::of(header);
  const Sequence &source = viewSequence(sequence);
  if (!checkPosition(call, source, position, source.length - 1))
    return failedHandle();
  if (position == source.length - 1)
    return withLength(call, source, position);
  Sequence *result = call.newSequence(source.length - 1, source.length - 1);
  if (!result)
    return failedHandle();
  std::copy_n(source.items, position, result->items);
  std::copy(source.items + position + 1, source.items + source.length, result->items + position);
  return handleOf(result);
}

const int64_t *stackedDims(Call &call, int64_t sequence) {
  const Sequence &source = viewSequence(sequence);
  if (call.failed || !checkPosition(call, source, 0, source.length - 1))
    return nullptr;
  const auto &first = viewHandle<BoxedTensor>(source.items[0]);
  for (int64_t position = 1; position < source.length; ++position) {
    const auto &item = viewHandle<BoxedTensor>(source.items[position]);
    if (!std::equal(first.dims, first.dims + first.rank, item.dims, item.dims + item.rank)) {
      Message message = call.fail();
      message.add("cannot stack tensors of shapes ").addShape(first.dims, first.rank);
      message.add(" and ").addShape(item.dims, item.rank);
      return nullptr;
    }
  }

  auto *dims = call.allocateArray<int64_t>(first.rank + 1);
  if (!dims)
    return nullptr;
  dims[0] = source.length;
  std::copy_n(first.dims, first.rank, dims + 1);
  return dims;
}

int64_t onnxrule_host_sequence_stack(CallHeader *header, int64_t sequence) {
  Call &call = Call::of(header);
  const int64_t *dims = stackedDims(call, sequence);
  if (!dims)
    return failedHandle();
  const Sequence &source = viewSequence(sequence);
  const auto &first = viewHandle<BoxedTensor>(source.items[0]);
  BoxedTensor *result = call.newTensor(first.type, first.rank + 1, dims);
  if (!result)
    return failedHandle();
  size_t itemBytes = countElements(first.dims, first.rank) * storedSize(first.type);
  for (int64_t position = 0; position < source.length; ++position)
    memcpy(static_cast<char *>(result->data) + position * itemBytes,
           viewHandle<BoxedTensor>(source.items[position]).data, itemBytes);
  return handleOf(result);
}

} // namespace onnxrule::runtime

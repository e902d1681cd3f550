#include "runtime/core/Ports.h"

#include <algorithm>

namespace onnxrule::runtime {
namespace {

/// Lays a value out in one block. Without a block it only measures, so that one walk serves for both.
class OutputWriter {
public:
  OutputWriter(Call &call, const onnxrule_port &port, char *block) : call(call), port(port), block(block) {}

  [[nodiscard]] size_t size() const { return used; }

  onnxrule_value write(int64_t handle, size_t level = 0) {
    onnxrule_kind kind = level < port.depth ? port.nesting[level] : ONNXRULE_TENSOR;
    if (kind == ONNXRULE_OPTIONAL)
      return writeItems(kind, &handle, handle != 0, level);
    if (handle == 0 || isSequence(handle) == (kind == ONNXRULE_TENSOR)) {
      call.fail().add("output '").addExcerpt(port.name).add("' is not of the kind that the model declares");
      return {};
    }
    if (kind == ONNXRULE_TENSOR)
      return writeTensor(viewHandle<BoxedTensor>(handle));
    const auto &sequence = viewHandle<Sequence>(handle);
    return writeItems(kind, sequence.items, sequence.length, level);
  }

private:
  template <typename T> T *take(size_t count, size_t alignment = alignof(T)) {
    size_t start = roundUp(used, alignment);
    used = start + count * sizeof(T);
    return block ? reinterpret_cast<T *>(block + start) : nullptr;
  }

  template <typename T> T *copy(const T *source, size_t count, size_t alignment = alignof(T)) {
    T *target = take<T>(count, alignment);
    if (target)
      std::copy_n(source, count, target);
    return target;
  }

  onnxrule_value writeItems(onnxrule_kind kind, const int64_t *handles, size_t count, size_t level) {
    auto *items = take<onnxrule_value>(count);
    for (size_t i = 0; i < count; ++i) {
      onnxrule_value item = write(handles[i], level + 1);
      if (items)
        items[i] = item;
    }
    return {.kind = kind, .item_count = count, .items = items};
  }

  onnxrule_string *writeStrings(const int64_t *ids, size_t count) {
    auto *strings = take<onnxrule_string>(count);
    for (size_t i = 0; i < count; ++i) {
      std::string_view text = call.text(ids[i]);
      if (char *bytes = take<char>(text.size() + 1)) {
        bytes[text.copy(bytes, text.size())] = 0;
        strings[i] = {bytes, text.size()};
      }
    }
    return strings;
  }

  onnxrule_value writeTensor(const BoxedTensor &tensor) {
    onnxrule_value value = {ONNXRULE_TENSOR, static_cast<onnxrule_type>(tensor.type), static_cast<size_t>(tensor.rank),
                            copy(tensor.dims, tensor.rank)};
    size_t count = countElements(tensor.dims, tensor.rank);
    if (tensor.type == ONNXRULE_STRING)
      value.data = writeStrings(static_cast<const int64_t *>(tensor.data), count);
    else
      value.data = copy(static_cast<const char *>(tensor.data), count * storedSize(tensor.type), alignof(max_align_t));
    return value;
  }

  Call &call;
  const onnxrule_port &port;
  char *block;
  size_t used = 0;
};

char *allocateStorage(Call &call, size_t bytes) {
  auto *storage = static_cast<char *>(malloc(std::max<size_t>(bytes, 1)));
  if (!storage)
    call.failAllocation(bytes);
  return storage;
}

void setOutput(Call &call, size_t index, const onnxrule_value &value) {
  free(call.outputs[index].storage);
  call.outputs[index] = value;
}

void copyToOutput(Call &call, int64_t index, int64_t handle) {
  const onnxrule_port &port = onnxrule_manifest.info.outputs[index];
  OutputWriter measure(call, port, nullptr);
  measure.write(handle);
  char *storage = call.failed ? nullptr : allocateStorage(call, measure.size());
  if (!storage)
    return;
  onnxrule_value value = OutputWriter(call, port, storage).write(handle);
  value.storage = storage;
  setOutput(call, index, value);
}

bool isPlainTensor(int64_t index, int64_t type) {
  return type != ONNXRULE_STRING && onnxrule_manifest.info.outputs[index].nesting[0] == ONNXRULE_TENSOR;
}

} // namespace

bool setTensorOutput(Call &call, size_t index, onnxrule_type type, std::span<const int64_t> dims, void *data,
                     size_t bytes) {
  char *storage = allocateStorage(call, dims.size_bytes() + (data ? 0 : cacheLine + bytes));
  if (!storage)
    return false;
  if (!data)
    data = alignUp(storage + dims.size_bytes(), cacheLine);
  auto *ownDims = reinterpret_cast<int64_t *>(storage);
  std::ranges::copy(dims, ownDims);
  setOutput(call, index, {ONNXRULE_TENSOR, type, dims.size(), ownDims, data, 0, nullptr, storage});
  return true;
}

void *onnxrule_output_tensor(CallHeader *header, int64_t index, int64_t type, int64_t rank, const int64_t *dims) {
  Call &call = Call::of(header);
  if (!isPlainTensor(index, type)) {
    // An output with data and no storage is a box that finishOutputs has yet to copy.
    BoxedTensor *box = call.newTensor(type, rank, dims);
    setOutput(call, index, {.data = box});
    return box ? box->data : nullptr;
  }

  int64_t count = call.checkedCount(dims, rank);
  if (count < 0)
    return nullptr;
  auto elementType = static_cast<onnxrule_type>(type);
  size_t bytes = count * storedSize(type);
  if (!call.outputs[index].capacity) {
    void *data = nullptr;
    if (call.options.allocate)
      data = call.options.allocate(call.options.context, index, elementType, rank, dims, bytes);
    if (!setTensorOutput(call, index, elementType, {dims, static_cast<size_t>(rank)}, data, bytes))
      return nullptr;
  }
  return bytes ? call.outputs[index].data : noElements;
}

void onnxrule_output_handle(CallHeader *header, int64_t index, int64_t handle) {
  Call &call = Call::of(header);
  if (call.failed)
    return;
  if (handle == 0 || isSequence(handle) || !isPlainTensor(index, viewHandle<BoxedTensor>(handle).type)) {
    copyToOutput(call, index, handle);
    return;
  }
  const auto &tensor = viewHandle<BoxedTensor>(handle);
  if (void *data = onnxrule_output_tensor(header, index, tensor.type, tensor.rank, tensor.dims))
    memcpy(data, tensor.data, countElements(tensor.dims, tensor.rank) * storedSize(tensor.type));
}

void finishOutputs(Call &call) {
  for (size_t index = 0; index < onnxrule_manifest.info.output_count && !call.failed; ++index)
    if (!call.outputs[index].storage)
      copyToOutput(call, static_cast<int64_t>(index), handleOf(call.outputs[index].data));
}

} // namespace onnxrule::runtime

// The calls of DeviceAbi.h on boxed tensors, whose elements cross to the other side only when that side reads them.
#include "runtime/device/State.h"

#include <algorithm>

namespace onnxrule::runtime {
namespace {

BoxedTensor &boxOf(int64_t handle) { return const_cast<BoxedTensor &>(viewHandle<BoxedTensor>(handle)); }

int64_t bytesOf(const BoxedTensor &box) {
  return countElements(box.dims, box.rank) * static_cast<int64_t>(storedSize(box.type));
}

/// Leaves the elements to be filled in. Null if the run has failed.
BoxedTensor *newDeviceBox(Call &call, int64_t type, int64_t rank, const int64_t *dims) {
  if (call.failed || call.checkedCount(dims, rank) < 0)
    return nullptr;
  auto *box = call.allocateArray<BoxedTensor>(1);
  auto *ownDims = call.allocateArray<int64_t>(rank);
  if (call.failed)
    return nullptr;
  std::copy_n(dims, rank, ownDims);
  *box = {nullptr, ownDims, rank, type};
  box->device = call.device->allocateForRun(bytesOf(*box));
  return collectFailures(call) ? box : nullptr;
}

/// Says whether there is anything to wait for.
bool startFetching(Call &call, int64_t handle) {
  if (handle == 0 || call.failed)
    return false;
  if (isSequence(handle)) {
    const auto &sequence = viewHandle<Sequence>(handle);
    bool any = false;
    for (int64_t position = 0; position < sequence.length; ++position)
      any |= startFetching(call, sequence.items[position]);
    return any;
  }
  BoxedTensor &box = boxOf(handle);
  if (box.data || !(box.data = call.allocate(bytesOf(box))))
    return false;
  call.device->stream.download(box.data, box.device, bytesOf(box));
  return true;
}

} // namespace

int64_t onnxrule_device_box(CallHeader *header, int64_t source, int64_t type, int64_t rank, const int64_t *dims) {
  Call &call = Call::of(header);
  BoxedTensor *box = newDeviceBox(call, type, rank, dims);
  if (!box)
    return failedHandle();
  onnxrule_device_copy(header, box->device, source, bytesOf(*box));
  return handleOf(box);
}

int64_t onnxrule_device_view(CallHeader *header, int64_t handle) {
  Call &call = Call::of(header);
  BoxedTensor &box = boxOf(handle);
  if (!call.failed && !box.device && !isSequence(handle)) {
    box.device = call.device->allocateForRun(bytesOf(box));
    onnxrule_device_upload(header, box.device, box.data, bytesOf(box));
  }
  return box.device;
}

void onnxrule_device_fetch(CallHeader *header, int64_t handle) {
  Call &call = Call::of(header);
  if (!startFetching(call, handle))
    return;
  call.device->stream.wait();
  collectFailures(call);
}

int64_t onnxrule_device_sequence_stack(CallHeader *header, int64_t sequence) {
  Call &call = Call::of(header);
  const int64_t *dims = stackedDims(call, sequence);
  if (!dims)
    return failedHandle();
  std::span items(viewHandle<Sequence>(sequence).items, dims[0]);
  if (std::ranges::all_of(items, [](int64_t item) { return boxOf(item).data != nullptr; }))
    return onnxrule_host_sequence_stack(header, sequence);

  const BoxedTensor &first = boxOf(items[0]);
  BoxedTensor *result = newDeviceBox(call, first.type, first.rank + 1, dims);
  if (!result)
    return failedHandle();
  int64_t itemBytes = bytesOf(first);
  for (int64_t target = result->device; int64_t item : items) {
    onnxrule_device_copy(header, target, onnxrule_device_view(header, item), itemBytes);
    target += itemBytes;
  }
  return handleOf(result);
}

} // namespace onnxrule::runtime

// The calls of DeviceAbi.h that launch kernels and move tensors.
#include "runtime/core/Machine.h"
#include "runtime/device/State.h"

#include <algorithm>

namespace onnxrule::runtime {
namespace {

constexpr size_t minHeapBlock = 64 << 10, maxMergedHeap = size_t{1} << 30;

const DeviceProgram &program() { return *onnxrule_manifest.deviceProgram; }

DeviceCall *createCall(Device &device) {
  auto *call = create<DeviceCall>();
  if (!call)
    return nullptr;
  call->device = &device;
  for (int64_t slot = 0; slot < program().slotCount; ++slot) {
    if (!call->slots.add({}) || !call->slotOrder.add(slot)) {
      destroy(call);
      return nullptr;
    }
  }
  call->stream.open(device);
  if (call->stream.reserve(call->status, sizeof(DeviceStatus), /*isMapped=*/true))
    memset(call->status.mapped, 0, sizeof(DeviceStatus));
  call->stream.reserve(call->arena, program().arenaBytes);
  return call;
}

/// Makes room for a run like the last one in one block.
void resetHeap(DeviceCall &call) {
  if (call.heap.size() > 1) {
    size_t total = 0;
    for (Allocation &block : call.heap) {
      total += block.bytes;
      release(*call.device, block);
    }
    call.heap.clear();
    call.allocateForRun(std::min(total, maxMergedHeap));
  }
  call.heapUsed = 0;
}

/// Does `work` with the run's stream, unless the run has failed.
template <typename Work> void withStream(CallHeader *header, Work work) {
  Call &call = Call::of(header);
  if (call.failed)
    return;
  work(call.device->stream);
  collectFailures(call);
}

void keepOutput(Call &call, int64_t index, int64_t source, onnxrule_value value, size_t bytes) {
  value.storage = malloc((value.rank + 1) * sizeof(int64_t));
  value.device = value.storage ? call.deviceModel->newTensor(call.device->stream, bytes) : nullptr;
  if (!value.device) {
    free(value.storage);
    if (collectFailures(call))
      call.failAllocation(sizeof(onnxrule_device_tensor));
    return;
  }
  std::copy_n(value.dims, value.rank, static_cast<int64_t *>(value.storage));
  value.dims = static_cast<int64_t *>(value.storage);
  call.outputs[index] = value;
  call.device->stream.copy(value.device->address, source, static_cast<int64_t>(bytes));
}

} // namespace

DeviceCall::~DeviceCall() {
  for (List<Allocation> *list : {&slots, &heap})
    for (Allocation &allocation : *list)
      release(*device, allocation);
  release(*device, arena);
  release(*device, status);
}

int64_t DeviceCall::allocateForRun(size_t bytes) {
  bytes = roundUp(bytes, cacheLine);
  size_t room = heap.empty() ? 0 : heap.end()[-1].bytes;
  if (heapUsed + bytes + spareBytes > room) {
    Allocation block;
    if (!stream.reserve(block, std::max(bytes, std::clamp(room / 2 * 3, minHeapBlock, maxMergedHeap))))
      return 0;
    if (!heap.add(block)) {
      release(*device, block);
      stream.status = ONNXRULE_OUT_OF_MEMORY;
      Message(&stream.error).add("cannot allocate the list of device memory");
      return 0;
    }
    heapUsed = 0;
  }
  heapUsed += bytes;
  return heap.end()[-1].address + static_cast<int64_t>(heapUsed - bytes);
}

bool collectFailures(Call &call) {
  DeviceCall &device = *call.device;
  // No batch is running while the host is.
  auto *status = reinterpret_cast<DeviceStatus *>(device.status.mapped);
  if (device.stream.status != ONNXRULE_OK) {
    call.fail(device.stream.status).add("%s", device.stream.error.message);
  } else if (int32_t check = std::exchange(status->check, 0)) {
    // The kernel was queued before anything that has failed on the host since.
    call.failed = 0;
    onnxrule_fail(&call, program().messages[check - 1], status->arguments);
  }
  return !call.failed;
}

void finishRun(Call &call) {
  call.device->stream.wait();
  collectFailures(call);
  if (call.options.counts)
    *call.options.counts = call.device->stream.counts;
  if (call.device->stream.status != ONNXRULE_OK)
    destroy(std::exchange(call.device, nullptr));
}

const DeviceFrame *onnxrule_device_begin(CallHeader *header) {
  Call &call = Call::of(header);
  if (!call.device && !(call.device = createCall(*call.deviceModel->device))) {
    call.failAllocation(sizeof(DeviceCall));
    return nullptr;
  }
  DeviceCall &device = *call.device;
  device.stream.counts = {};
  for (int64_t slot = 0; slot < program().slotCount; ++slot)
    device.slotOrder[slot] = slot;
  resetHeap(device);
  device.frame = {device.arena.address, call.deviceModel->weights.address, device.status.address};
  collectFailures(call);
  return &device.frame;
}

void onnxrule_device_launch(CallHeader *header, int64_t kernel, const int64_t *words, int64_t groups, int64_t id,
                            int64_t operations, int64_t bytes) {
  if (groups <= 0 || Call::of(header).isToStop())
    return;
  withStream(header, [&](Stream &stream) {
    const onnxrule_run_options &options = Call::of(header).options;
    if (options.profile)
      stream.wait();
    int64_t start = options.profile ? nowInNanoseconds() : 0;
    stream.isTimed = options.profile != nullptr;
    stream.nanoseconds = 0;
    stream.launch(kernel, program().kernels[kernel], words, groups, operations);
    stream.counts.kernel_bytes += bytes;
    if (!options.profile)
      return;
    stream.wait();
    stream.isTimed = false;
    onnxrule_launch_record record = {
        static_cast<size_t>(id), start, start + stream.nanoseconds, operations, bytes, groups, groups};
    options.profile(options.context, &record);
  });
}

int64_t onnxrule_device_reserve(CallHeader *header, int64_t slot, int64_t bytes) {
  Call &call = Call::of(header);
  if (bytes < 0)
    call.fail(ONNXRULE_OUT_OF_MEMORY).add("the size of a tensor overflows");
  Allocation &allocation = call.device->slots[call.device->slotOrder[slot]];
  withStream(header, [&](Stream &stream) { stream.reserve(allocation, bytes); });
  return allocation.address;
}

void onnxrule_device_swap_slots(CallHeader *call, int64_t first, int64_t second) {
  List<int64_t> &order = Call::of(call).device->slotOrder;
  std::swap(order[first], order[second]);
}

void onnxrule_device_copy(CallHeader *call, int64_t target, int64_t source, int64_t bytes) {
  withStream(call, [&](Stream &stream) { stream.copy(target, source, bytes); });
}

void onnxrule_device_upload(CallHeader *call, int64_t target, const void *source, int64_t bytes) {
  withStream(call, [&](Stream &stream) { stream.upload(target, source, bytes); });
}

void onnxrule_device_download(CallHeader *call, void *target, int64_t source, int64_t bytes) {
  withStream(call, [&](Stream &stream) {
    stream.download(target, source, bytes);
    stream.wait();
  });
}

void onnxrule_device_output(CallHeader *header, int64_t index, int64_t source, int64_t type, int64_t rank,
                            const int64_t *dims) {
  withStream(header, [&](Stream &stream) {
    Call &call = Call::of(header);
    int64_t bytes = countElements(dims, rank) * static_cast<int64_t>(storedSize(type));
    const uint8_t *keeps = call.options.keep_on_device;
    if (keeps && keeps[index] && onnxrule_manifest.info.outputs[index].nesting[0] == ONNXRULE_TENSOR)
      keepOutput(call, index, source,
                 {ONNXRULE_TENSOR, static_cast<onnxrule_type>(type), static_cast<size_t>(rank), dims}, bytes);
    else if (void *data = onnxrule_output_tensor(header, index, type, rank, dims))
      stream.download(data, source, bytes);
  });
}

} // namespace onnxrule::runtime

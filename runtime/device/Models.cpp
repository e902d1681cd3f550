// Chooses a model's device, gives it the weights, and keeps the tensors that callers leave there.
#include "runtime/device/State.h"

#include <algorithm>
#include <bit>
#include <sys/mman.h>

namespace onnxrule::runtime {
namespace {

constexpr size_t maxDevices = 32;
/// Enough for the cache of a large decoder.
constexpr size_t maxSpares = 512;

size_t rankOf(const onnxrule_device &device) {
  constexpr std::string_view kinds[] = {"discrete", "integrated", "virtual", "other", "software"};
  return (device.obstacle[0] ? std::size(kinds) : 0) +
         (std::ranges::find(kinds, std::string_view(device.kind)) - kinds);
}

bool isChosen(const char *choice, size_t index, const onnxrule_device &device) {
  if (!choice)
    return true;
  char *end = nullptr;
  size_t number = strtoul(choice, &end, 10);
  return *choice && !*end ? number == index : strcasestr(device.name, choice) != nullptr;
}

onnxrule_status chooseDevice(const char *choice, size_t &index, onnxrule_device &chosen, onnxrule_error *error) {
  onnxrule_device devices[maxDevices];
  size_t count = 0;
  if (onnxrule_status status = listDevices(*onnxrule_manifest.deviceProgram, devices, maxDevices, count, error))
    return status;
  count = std::min(count, maxDevices);
  index = count;
  for (size_t k = 0; k < count; ++k)
    if (isChosen(choice, k, devices[k]) && (index == count || rankOf(devices[k]) < rankOf(devices[index])))
      index = k;
  Message message(error);
  if (count == 0) {
    message.add("the driver has no device");
  } else if (index == count) {
    message.add("no device is '").addExcerpt(choice).add("'; there is");
    for (size_t k = 0; k < count; ++k)
      message.add("%s %zu: %s", k ? "," : "", k, devices[k].name);
  } else if (devices[index].obstacle[0]) {
    message.add("the model cannot run on %s: %s", devices[index].name, devices[index].obstacle);
  } else {
    chosen = devices[index];
    return ONNXRULE_OK;
  }
  return ONNXRULE_DEVICE_ERROR;
}

/// Waits for a transfer, and leaves the stream ready for the next.
onnxrule_status finishTransfer(Stream &stream, onnxrule_error *error) {
  stream.wait();
  if (stream.status != ONNXRULE_OK)
    Message(error).add("%s", stream.error.message);
  return std::exchange(stream.status, ONNXRULE_OK);
}

onnxrule_status uploadWeights(DeviceModel &model, onnxrule_error *error) {
  const DeviceProgram &program = *onnxrule_manifest.deviceProgram;
  const char *weights = onnxrule_weights + program.weightOffset;
  Stream stream;
  stream.open(*model.device);
  if (stream.reserve(model.weights, program.weightBytes))
    stream.upload(model.weights.address, weights, program.weightBytes);
  // They are pages of the library's file, which the process need not keep.
  const char *first = alignUp(weights, hugePage), *end = weights + program.weightBytes;
  if (first < end)
    madvise(const_cast<char *>(first), (end - first) / hugePage * hugePage, MADV_DONTNEED);
  return finishTransfer(stream, error);
}

onnxrule_status openModel(const char *choice, DeviceModel *&model, onnxrule_error *error) {
  const DeviceProgram &program = *onnxrule_manifest.deviceProgram;
  if (!program.usesDevice)
    return ONNXRULE_OK;
  model = create<DeviceModel>();
  if (!model) {
    Message(error).add("cannot allocate the model");
    return ONNXRULE_OUT_OF_MEMORY;
  }
  size_t index = 0;
  if (onnxrule_status status = chooseDevice(choice, index, model->description, error))
    return status;
  if (onnxrule_status status = openDevice(program, index, model->device, error))
    return status;
  model->transfers.open(*model->device);
  if (onnxrule_status status = finishTransfer(model->transfers, error))
    return status;
  return uploadWeights(*model, error);
}

void dropReference(DeviceModel *model) {
  if (--model->references == 0)
    destroy(model);
}

struct KeptTensor : onnxrule_device_tensor {
  Allocation allocation;
};

onnxrule_status downloadTensor(const onnxrule_device_tensor *tensor, void *data, onnxrule_error *error) {
  Lock lock(tensor->owner->mutex);
  tensor->owner->transfers.download(data, tensor->address, static_cast<int64_t>(tensor->bytes));
  return finishTransfer(tensor->owner->transfers, error);
}

void releaseTensor(onnxrule_device_tensor *tensor) {
  auto *kept = static_cast<KeptTensor *>(tensor);
  DeviceModel *model = kept->owner;
  if (Lock lock(model->mutex); model->spares.size() >= maxSpares || !model->spares.add(kept->allocation))
    release(*model->device, kept->allocation);
  destroy(kept);
  dropReference(model);
}

} // namespace

DeviceModel::~DeviceModel() {
  if (!device)
    return;
  transfers.close();
  for (Allocation &spare : spares)
    release(*device, spare);
  release(*device, weights);
  closeDevice(device);
}

onnxrule_device_tensor *DeviceModel::newTensor(Stream &stream, size_t bytes) {
  // A few sizes for each power of two let a growing cache reuse its memory.
  size_t room = roundUp(std::max(bytes, spareBytes), std::bit_floor(std::max(bytes, spareBytes)) / 4);
  Allocation allocation;
  if (Lock lock(mutex); !spares.empty()) {
    Allocation *spare = std::ranges::find(spares, room + spareBytes, &Allocation::bytes);
    if (spare == spares.end()) {
      // One goes for each that comes, so that sizes which are no longer asked for do not pile up.
      spare = spares.begin();
      release(*device, *spare);
    }
    allocation = *spare;
    spares.remove(spare);
  }
  auto *tensor = stream.reserve(allocation, room) ? create<KeptTensor>() : nullptr;
  if (!tensor) {
    release(*device, allocation);
    return nullptr;
  }
  *tensor = {{this, allocation.address, bytes, downloadTensor, releaseTensor}, allocation};
  ++references;
  return tensor;
}

extern "C" const DeviceHooks onnxrule_device_hooks = {
    listDevices, openModel,          dropReference, [](const DeviceModel &model) { return +model.description.name; },
    finishRun,   destroy<DeviceCall>};

} // namespace onnxrule::runtime

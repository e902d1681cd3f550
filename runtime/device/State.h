// What a model and each of its concurrent runs keep on the device.
#pragma once

#include "runtime/core/Call.h"
#include "runtime/device/Lock.h"
#include "runtime/device/Stream.h"

#include <atomic>

namespace onnxrule::runtime {

struct DeviceModel {
  ~DeviceModel();

  /// An output that stays on the device, or null after failing `stream`.
  onnxrule_device_tensor *newTensor(Stream &stream, size_t bytes);

  Device *device = nullptr;
  onnxrule_device description{};
  Allocation weights;
  /// The model's own, and one for each tensor that a caller holds.
  std::atomic<int64_t> references = 1;

  /// Guards the rest.
  Mutex mutex;
  /// For transfers outside any run.
  Stream transfers;
  /// The memory of released tensors.
  List<Allocation> spares;
};

struct DeviceCall {
  ~DeviceCall();

  /// The address of memory that lasts until the run ends, or 0 after failing `stream`.
  int64_t allocateForRun(size_t bytes);

  Device *device = nullptr;
  Stream stream;
  DeviceFrame frame{};
  Allocation arena, status;
  List<Allocation> slots;
  /// Which of `slots` each slot is. Each run starts in order, so that equal runs give equal commands.
  List<int64_t> slotOrder;
  /// Only the last block has room.
  List<Allocation> heap;
  size_t heapUsed = 0;
};

/// Passes on to the run what has failed on the device so far, and says whether the run goes on.
bool collectFailures(Call &call);

void finishRun(Call &call);

} // namespace onnxrule::runtime

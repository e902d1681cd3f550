// The device interface: all that the runtime asks of a GPU's driver. A model is linked with one implementation.
// Functions that give a status write its reason to `error`.
#pragma once

#include "runtime/DeviceAbi.h"
#include "runtime/include/onnxrule.h"

#include <span>

namespace onnxrule::runtime {

/// An open device with a program's kernels loaded. Any number of threads may use it at once.
struct Device;
/// Runs commands for one thread at a time.
struct Queue;

struct Allocation {
  int64_t address = 0;
  size_t bytes = 0;
  /// Where the host sees it, if it was allocated as mapped.
  char *mapped = nullptr;
};

/// Commands may overlap, unless a barrier stands between them.
struct Command {
  enum class Kind : int64_t { Launch, Copy, Barrier } kind;
  int64_t kernel;
  /// Workgroups, of which there are at most `maxGroups`, or bytes.
  int64_t count;
  /// A kernel's parameters, or a copy's target and source.
  int64_t words[parameterWords];
};
constexpr int64_t maxGroups = 65535;

/// Fills in at most `capacity` devices, and counts them all.
onnxrule_status listDevices(const DeviceProgram &program, onnxrule_device *devices, size_t capacity, size_t &count,
                            onnxrule_error *error);
/// `index` is the position of a usable device in that list.
onnxrule_status openDevice(const DeviceProgram &program, size_t index, Device *&device, onnxrule_error *error);
/// Its queues and allocations must be gone. Accepts null, as does `destroyQueue`.
void closeDevice(Device *device);

/// Aligned to 64.
onnxrule_status allocate(Device &device, size_t bytes, bool isMapped, Allocation &allocation, onnxrule_error *error);
/// Leaves the allocation empty, which it may already be.
void release(Device &device, Allocation &allocation);

onnxrule_status createQueue(Device &device, Queue *&queue, onnxrule_error *error);
void destroyQueue(Queue *queue);

struct Execution {
  bool isTimed = false;
  /// If it is timed: how long the device worked.
  int64_t nanoseconds = 0;
  /// Whether the driver had to prepare the commands, as opposed to using what it kept from equal ones.
  bool wasRecorded = false;
};
/// Returns once the host and later commands can see all that these wrote.
onnxrule_status execute(Queue &queue, std::span<const Command> commands, Execution &execution, onnxrule_error *error);

} // namespace onnxrule::runtime

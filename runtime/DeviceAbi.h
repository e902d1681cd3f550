// What Abi.h lacks for a model with kernels on a GPU. Device memory appears as 64-bit addresses, which the host only
// does arithmetic on. Work is queued, and runs when the host needs a result. After a failure these functions do
// nothing.
#pragma once

#include "runtime/Abi.h"

#include <cstddef>

namespace onnxrule::runtime {

/// A kernel takes this many 64-bit words: the number of the first workgroup of its grid, its first arguments, and the
/// address of the others.
constexpr int parameterWords = 16, inlineArguments = parameterWords - 2;

/// Where kernels report a failed check. The first to change `check` from 0 writes the arguments of its message.
struct DeviceStatus {
  int32_t check; ///< One more than an index into `DeviceProgram::messages`.
  int64_t arguments[maxMessageArguments];
};

/// What a driver loads: for Vulkan the kernel of the same number, and for HIP all kernels, on the architecture it
/// names.
struct DeviceImage {
  const char *name, *code;
  int64_t codeBytes;
};

struct DeviceKernel {
  int64_t groupSize, argumentCount;
  /// How many tensors it writes, and how many others it reads.
  int64_t writeCount, readCount;
  /// Nonzero if its threads exchange registers.
  int64_t shuffles;
};

/// What a device must have for a model's kernels, besides 64-bit integers and addresses.
struct DeviceNeeds {
  enum Feature : uint8_t { Int8 = 1, Int16 = 2, Float16 = 4, Float64 = 8 };
  int64_t features;
  int64_t groupSize, sharedBytes;
  /// How many neighbouring threads exchange registers.
  int64_t subgroupSize;
};

struct DeviceProgram {
  /// Zero if all of the model's work is the host's.
  int64_t usesDevice;
  int64_t kernelCount;
  const DeviceKernel *kernels;
  int64_t imageCount;
  const DeviceImage *images;
  const char *const *messages;
  /// The part of `onnxrule_weights` that goes to the device.
  int64_t weightOffset, weightBytes;
  int64_t arenaBytes, slotCount;
  DeviceNeeds needs;
};

/// The device addresses that are fixed for a run.
struct DeviceFrame {
  int64_t arena, weights, status;
};

extern "C" {

/// Comes before any other of these calls.
const DeviceFrame *onnxrule_device_begin(CallHeader *call);

/// `words` are the kernel's arguments, and then the address and the size of each tensor that it writes or reads.
void onnxrule_device_launch(CallHeader *call, int64_t kernel, const int64_t *words, int64_t groups, int64_t id,
                            int64_t operations, int64_t bytes);

/// As their namesakes in Abi.h.
int64_t onnxrule_device_reserve(CallHeader *call, int64_t slot, int64_t bytes);
void onnxrule_device_swap_slots(CallHeader *call, int64_t first, int64_t second);

void onnxrule_device_copy(CallHeader *call, int64_t target, int64_t source, int64_t bytes);
/// The source may change once it returns.
void onnxrule_device_upload(CallHeader *call, int64_t target, const void *source, int64_t bytes);
/// Waits for the device.
void onnxrule_device_download(CallHeader *call, void *target, int64_t source, int64_t bytes);

/// Makes a tensor on the device output number `index`.
void onnxrule_device_output(CallHeader *call, int64_t index, int64_t source, int64_t type, int64_t rank,
                            const int64_t *dims);

/// A handle to a copy of the tensor, whose elements are only on the device.
int64_t onnxrule_device_box(CallHeader *call, int64_t source, int64_t type, int64_t rank, const int64_t *dims);
/// Has a boxed tensor's elements on the device, and gives their address.
int64_t onnxrule_device_view(CallHeader *call, int64_t handle);
/// Has the elements of all tensors in any handle's value on the host.
void onnxrule_device_fetch(CallHeader *call, int64_t handle);
/// Takes the place of `onnxrule_host_sequence_stack`.
int64_t onnxrule_device_sequence_stack(CallHeader *call, int64_t sequence);

} // extern "C"

} // namespace onnxrule::runtime

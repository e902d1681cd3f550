// What the compiler tells the runtime about the model that it is linked with. targets/driver/Manifest.cpp writes it.
#pragma once

#include "runtime/Abi.h"
#include "runtime/DeviceAbi.h"
#include "runtime/core/DeviceHooks.h"

namespace onnxrule::runtime {

/// Two dims of tensor inputs that have one name.
struct EqualDims {
  size_t input, axis, earlierInput, earlierAxis;
};

struct Manifest {
  onnxrule_info info;
  Entry entry;
  size_t slotCount;
  size_t equalDimCount;
  const EqualDims *equalDims;
  /// The strings that generated code refers to by id: string `i` is `stringBytes[stringOffsets[i]:stringOffsets[i+1]]`.
  size_t stringCount;
  const size_t *stringOffsets;
  const char *stringBytes;
  /// Bit `i` is set if the code needs feature `i` of its architecture's table in CpuFeatures.h.
  uint64_t cpuFeatures;
  /// Both are null for the CPU target.
  const DeviceHooks *deviceHooks;
  const DeviceProgram *deviceProgram;
};

extern "C" {
/// One for each CPU that the model was compiled for, the most demanding first.
[[gnu::visibility("hidden")]] extern const Manifest onnxrule_manifests[];
[[gnu::visibility("hidden")]] extern const size_t onnxrule_manifest_count;
/// From the time the library is loaded, the first of them that this CPU can run, or else the last.
[[gnu::visibility("hidden")]] extern Manifest onnxrule_manifest;
[[gnu::visibility("hidden")]] extern const char onnxrule_weights[];
}

} // namespace onnxrule::runtime

// What the compiler tells the runtime about the model that it is linked with. targets/driver/Manifest.cpp writes it.
#pragma once

#include "runtime/DeviceAbi.h"
#include "runtime/core/DeviceHooks.h"

namespace onnxrule::runtime {

/// Two dims of tensor inputs that have one name.
struct EqualDims {
  size_t input, axis, earlierInput, earlierAxis;
};

struct Manifest {
  onnxrule_info info;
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
[[gnu::visibility("hidden")]] extern const Manifest onnxrule_manifest;
[[gnu::visibility("hidden")]] extern const char onnxrule_weights[];
}

} // namespace onnxrule::runtime

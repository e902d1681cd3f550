// Describes a model to the runtime.
#pragma once

#include "targets/gpu/Compile.h"

namespace onnxrule::driver {

/// The section of `onnxrule_weights`. The object leaves it one byte long, for the linked library to be given the rest.
constexpr const char *weightsSection = ".onnxrule.weights";

/// All that goes into a library.
struct CompiledModel {
  const stage::Program &program;
  const cpu::Compiled &compiled;
  const cpu::Description &cpu;
  std::string target;
  /// Null for the CPU target.
  const gpu::Compiled *device;
};

/// An object file that defines `onnxrule_manifest` and `onnxrule_weights` (runtime/core/Manifest.h).
std::string emitManifest(const CompiledModel &model);

} // namespace onnxrule::driver

// Describes a model to the runtime.
#pragma once

#include "targets/cpu/Compile.h"

namespace onnxrule::driver {

/// The section of `onnxrule_weights`. The object leaves it one byte long, for the linked library to be given the rest.
constexpr const char *weightsSection = ".onnxrule.weights";

/// An object file that defines `onnxrule_manifest` and `onnxrule_weights` (runtime/core/Manifest.h).
std::string emitManifest(const stage::Program &program, const cpu::Compiled &compiled, const cpu::Description &cpu);

} // namespace onnxrule::driver

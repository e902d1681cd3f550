// Describes a model to the runtime.
#pragma once

#include "targets/gpu/Compile.h"
#include "targets/import/Facts.h"
#include "targets/kernels/Caches.h"

namespace onnxrule::driver {

/// The section of `onnxrule_weights`. The object leaves it one byte long, for the linked library to be given the rest.
constexpr const char *weightsSection = ".onnxrule.weights";

/// The model's code for one CPU.
struct Variant {
  [[nodiscard]] std::string cpuName() const { return cpu.name == "generic" ? "aarch64" : cpu.name; }

  cpu::Description cpu;
  cpu::Compiled compiled;
};

/// What `onnxrule_weights` holds: the weights of all variants, and then the values of overridable initializers.
struct Weights {
  Weights(const cpu::Compiled &last, const importer::Facts &facts);

  std::vector<cpu::Compiled::Weight> parts;
  int64_t bytes;
  std::map<std::string, int64_t> initializerOffsets;
};

/// All that goes into a library.
struct CompiledModel {
  const stage::Program &program;
  const importer::Facts &facts;
  /// Of one architecture, the most demanding first.
  llvm::ArrayRef<Variant> variants;
  llvm::ArrayRef<kernels::Cache> caches;
  std::string target;
  /// Null for the CPU target.
  const gpu::Compiled *device;
  Weights weights = {variants.back().compiled, facts};
};

/// An object file that defines `onnxrule_manifests` and `onnxrule_weights` (runtime/core/Manifest.h).
std::string emitManifest(const CompiledModel &model);

} // namespace onnxrule::driver

// The AMD GPUs that kernels can be compiled for.
#pragma once

#include "targets/gpu/Backend.h"

namespace onnxrule::rocm {

struct Architecture {
  /// As HIP and LLVM name it.
  std::string processor;
  /// Its subgroups are waves.
  gpu::Description description;
};

/// Throws CompileError.
std::vector<Architecture> parseArchitectures(llvm::StringRef list);

/// One host program launches the kernels on all of them, so they share their schedules.
gpu::Description describeAll(llvm::ArrayRef<Architecture> architectures);

} // namespace onnxrule::rocm

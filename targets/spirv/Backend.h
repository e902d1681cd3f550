// The SPIR-V target: compute shaders for Vulkan 1.3, which reach tensors by their addresses.
#pragma once

#include "targets/gpu/Backend.h"

namespace onnxrule::spirv {

/// `architecture` names the devices to tune for, and may be empty. Throws CompileError.
std::unique_ptr<gpu::Backend> createBackend(const std::string &architecture);

/// The operations of one kernel, in a new `spirv.module` inside `module`.
std::unique_ptr<gpu::Primitives> createPrimitives(mlir::ModuleOp module, gpu::Workgroup workgroup);

} // namespace onnxrule::spirv

// GPU kernels as SPIR-V for Vulkan 1.2.
#pragma once

#include <mlir/IR/BuiltinOps.h>

namespace onnxrule::spirv {

/// Converts one of gpu::Kernels' modules in place, and gives the binary. The kernel's buffers are the bindings of
/// descriptor set 0, in order.
std::string compile(mlir::ModuleOp module);

} // namespace onnxrule::spirv

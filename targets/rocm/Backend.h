// The ROCm target: a code object for each AMD architecture, which holds all of a model's kernels.
#pragma once

#include "targets/gpu/Backend.h"

namespace onnxrule::rocm {

/// `architectures` is a list such as "gfx1100,gfx942", and may be empty. Throws CompileError.
std::unique_ptr<gpu::Backend> createBackend(const std::string &architectures);

/// The operations of one kernel, in a new `llvm.func` inside `module`. They suit every architecture that has them.
std::unique_ptr<gpu::Primitives> createPrimitives(mlir::ModuleOp module, gpu::Workgroup workgroup);
constexpr llvm::StringLiteral functionName = "kernel";

} // namespace onnxrule::rocm

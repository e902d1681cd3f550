// The maps of a fused program as `gpu.func`s, for any GPU target.
#pragma once

#include "gen/stage/Program.h"

#include <mlir/IR/BuiltinOps.h>

namespace onnxrule::gpu {

/// Invocations in a workgroup, all along x.
constexpr int32_t workgroupSize = 64;
/// Workgroups fill rows of this length along x, and then go on along y, since a device may limit each to 65,535.
constexpr int64_t gridWidth = 32768;

/// One run of a kernel. Its buffers are a status word (i32) that a failed check sets to 1, `scalars` in the low bits of
/// an i64 each, and then `tensors`.
struct Launch {
  /// Which of the distinct kernels runs.
  size_t kernel = 0;
  /// Those past this count do nothing. The host skips the launch if the result is empty.
  stage::Expr invocations = nullptr;
  stage::Exprs scalars;
  /// The result comes first.
  std::vector<stage::Tensor *> tensors;
};

struct Kernels {
  /// Each holds a `gpu.module` with one function, `main`.
  std::vector<mlir::OwningOpRef<mlir::ModuleOp>> modules;
  std::vector<Launch> launches;
};

/// Leaves out the maps that are known at compile time. Throws CompileError for work that has no GPU kernel.
Kernels emitKernels(mlir::MLIRContext &context, stage::Program &program);

/// A line for the user, without the kernel's name.
std::string describe(const Launch &launch);

} // namespace onnxrule::gpu

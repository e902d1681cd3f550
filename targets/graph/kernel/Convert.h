// Converts between a stage::Program and a function in the kernel dialect.
#pragma once

#include "gen/stage/Program.h"

#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/IR/OwningOpRef.h>

namespace onnxrule::graph::kernel {

/// The function's large constants point into the program's.
mlir::OwningOpRef<mlir::func::FuncOp> writeProgram(mlir::MLIRContext &context, const stage::Program &program,
                                                   llvm::StringRef name);

/// Expressions simplify as they are read, but a loop over nothing stays. Throws OpError.
stage::Program readProgram(mlir::func::FuncOp function);

} // namespace onnxrule::graph::kernel

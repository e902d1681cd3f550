// Converts between constant tensors and scalars, and MLIR's attributes.
#pragma once

#include "gen/stage/Program.h"

#include <mlir/IR/BuiltinAttributes.h>

namespace onnxrule::graph {

/// `data` is laid out as in a stage::Tensor. Unless it is small, the attribute points at it and makes no copy.
mlir::ElementsAttr elementsOf(mlir::MLIRContext *context, stage::DType type, llvm::ArrayRef<int64_t> shape,
                              const std::byte *data, llvm::StringRef name);

/// May point into the attribute. Throws CompileError.
stage::Tensor *constantTensor(mlir::ElementsAttr elements);

mlir::TypedAttr attributeOf(mlir::MLIRContext *context, stage::Expr constant);

/// Throws CompileError.
stage::Expr constantScalar(mlir::Attribute attribute);

} // namespace onnxrule::graph

// Reads attributes and constants. Every function may throw CompileError.
#pragma once

#include "targets/import/Tensors.h"
#include "targets/import/Unsupported.h"

#include <mlir/IR/BuiltinAttributes.h>

namespace onnxrule::importer {

/// Runs `action`, and puts `subject` in front of the message of any CompileError.
template <typename Action> auto about(const llvm::Twine &subject, Action action) {
  try {
    return action();
  } catch (const Unsupported &) {
    throw;
  } catch (const stage::CompileError &error) {
    throw stage::CompileError((subject + ": " + error.what()).str());
  }
}

mlir::ElementsAttr elementsOf(mlir::MLIRContext *context, const TensorData &tensor, llvm::StringRef name);

/// Any attribute but a graph.
mlir::Attribute readAttribute(mlir::MLIRContext *context, ModelFile &file, const proto::AttributeProto &attribute);

/// The tensor that a Constant node means by its one attribute, which may also be a scalar or a list.
mlir::ElementsAttr readConstant(mlir::MLIRContext *context, ModelFile &file, const proto::AttributeProto &attribute,
                                llvm::StringRef name);

} // namespace onnxrule::importer

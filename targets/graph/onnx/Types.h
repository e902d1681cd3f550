// Converts between MLIR's types and those of staged programs. Functions that read MLIR throw CompileError.
#pragma once

#include "gen/stage/Program.h"

#include <mlir/Dialect/Func/IR/FuncOps.h>

namespace onnxrule::graph {

/// Signed integers are signless, as arith wants them.
mlir::Type typeOf(mlir::MLIRContext *context, stage::DType type);
stage::DType dtypeOf(mlir::Type type);

/// A type keeps everything about a port but its names.
mlir::Type typeOf(mlir::MLIRContext *context, const stage::Port &port);
stage::Port portOf(mlir::Type type);

/// The attributes of a function's argument or result of type `actual` that, with that type, say all that `port` does.
mlir::DictionaryAttr portAttributes(const stage::Port &port, mlir::Type actual);
stage::Port inputPort(mlir::func::FuncOp function, unsigned index);
/// Has only a name if nothing is known about the type.
stage::Port outputPort(mlir::func::FuncOp function, unsigned index);

/// A type or attribute as it is written.
template <typename Printable> std::string textOf(const Printable &item) {
  std::string text;
  llvm::raw_string_ostream(text) << item;
  return text;
}

} // namespace onnxrule::graph

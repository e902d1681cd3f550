// The kernel dialect, and the conventions that its writer and reader share.
#pragma once

#include "gen/stage/Expr.h"

#include <mlir/Bytecode/BytecodeOpInterface.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/IR/Builders.h>
#include <mlir/IR/OpImplementation.h>

#include "targets/graph/kernel/KernelDialect.h.inc"
#define GET_OP_CLASSES
#include "targets/graph/kernel/KernelOps.h.inc"

namespace onnxrule::graph::kernel {

/// On an operation that defines tensors: the node that they came from.
constexpr llvm::StringLiteral originKey = "origin";
/// On a loop whose iterations are independent.
constexpr llvm::StringLiteral parallelKey = "parallel";
/// What is known about each scalar variable that an operation defines, other than indices: "data" for nothing, "dim"
/// for a size, or [comes from data, low, high]. Without it, unbox defines dims and the others data.
constexpr llvm::StringLiteral varsKey = "vars";

/// An operation of arith or math that means just what `op` does on the types that `accepts`.
struct Counterpart {
  stage::Op op;
  bool (*accepts)(stage::DType);
  llvm::StringLiteral name;
  std::optional<int64_t> predicate;
};
llvm::ArrayRef<Counterpart> counterparts();

} // namespace onnxrule::graph::kernel

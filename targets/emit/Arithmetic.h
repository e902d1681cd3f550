// Scalar operations as `arith` and `math`, on scalars and vectors alike. No result is poison and nothing traps.
#pragma once

#include "gen/stage/Expr.h"

#include <mlir/IR/Builders.h>

namespace onnxrule::emit {

using Builder = mlir::ImplicitLocOpBuilder;

/// The type of a value in registers, as a vector if `lanes` is above 1.
mlir::Type valueType(mlir::Builder &builder, stage::DType type, int64_t lanes = 1);
/// The same in memory, where a bool takes a byte.
mlir::Type storageType(mlir::Builder &builder, stage::DType type, int64_t lanes = 1);
int64_t lanesOf(mlir::Value value);

mlir::Value emitConstant(Builder &builder, stage::Expr constant, int64_t lanes = 1);
mlir::Value splat(Builder &builder, mlir::Value value, int64_t lanes);

/// `node` applied to values of its operands, which have equal lanes. Scalars of i64 may all be given as i32.
mlir::Value emitOperation(Builder &builder, stage::Expr node, mlir::ValueRange operands);
/// One of the operators that reductions use.
mlir::Value emitCombine(Builder &builder, stage::Op op, stage::DType type, mlir::Value left, mlir::Value right);
mlir::Value emitCast(Builder &builder, mlir::Value value, stage::DType from, stage::DType to);

} // namespace onnxrule::emit

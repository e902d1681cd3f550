// Scalars: their types, conversions and arithmetic, and how much is known about them.
#pragma once

#include "gen/stage/values/Objects.h"

namespace onnxrule::stage {

struct ScalarType {
  DType type = DType::F32;
  bool isWeak = false;
  bool operator==(const ScalarType &) const = default;
};

inline bool isScalar(Value value) { return value.is(Kind::Scalar) || value.is(Kind::Text); }
inline DType widened(DType type) { return isHalf(type) ? DType::F32 : type; }
ScalarType scalarTypeOf(Value value);
/// The type that values of both types convert to.
ScalarType common(ScalarType left, ScalarType right);
/// The element type of a tensor of such scalars.
DType storedType(ScalarType type);

Value weak(Expr expr);
Value scalarOfType(Expr expr, ScalarType type);
/// The expression that computes it, which is f32 for f16 and bf16.
Expr exprOf(Value value);
/// An expression of exactly that type.
Expr convert(Value value, DType type);
/// An integer as i64.
Expr indexOf(Value value);
Exprs indicesFrom(Args values);
/// A bool, with what known tensors say about it worked out.
Expr conditionOf(Value value);
int64_t knownInteger(Value value, std::string_view what);
/// Works out whatever only reads known tensors.
Value settle(Value value);

Value arithmetic(Op op, Value left, Value right);
Value arithmetic(Op op, Value operand);
/// `arithmetic` on scalars, lists and tensors.
Value elementwise(Op op, Value left, Value right);
/// Applies `apply` to scalars, to the items of lists, or to the elements of tensors.
Value lift(Args operands, Body apply);

/// How any value reads in a message.
Message messageOf(Value value);

} // namespace onnxrule::stage

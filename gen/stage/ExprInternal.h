// What the parts of the expression library share.
#pragma once

#include "gen/stage/Pool.h"

namespace onnxrule::stage {

Expr rawConst(DType type, uint64_t bits);

/// Sets `range` and `isExact` from the operands.
void inferRange(Node &node);
/// Has operations simplified afresh.
void forgetSimplifications();
void forgetScratchSimplifications();
Range rangeOfType(DType type);
/// Saturating interval arithmetic.
Range operator+(Range left, Range right);
Range operator*(Range left, Range right);

Expr foldUnary(Op op, Expr operand);
Expr foldBinary(Op op, Expr left, Expr right);
Expr foldCast(Expr value, DType type);

/// A node like `node` with other operands, simplified. Not for leaves or loops.
Expr rebuild(Expr node, ExprSpan operands);

inline bool byId(Expr left, Expr right) { return left->id < right->id; }

/// Work up to this many operations is done on the spot. More waits for the compiled constant folder.
constexpr int64_t eagerWorkLimit = 8192;

} // namespace onnxrule::stage

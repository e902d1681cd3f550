// Making, reading and converting tensors.
#pragma once

#include "gen/stage/values/Scalars.h"

namespace onnxrule::stage {

/// The loop variables of `k < n, *j < shape`.
struct Binders {
  /// `adjust` turns each extent into the one that its index gets.
  Binders(Items extents, const std::function<Expr(Expr)> &adjust);
  Exprs indices;
  /// What the body sees: an index or a list of them for each binder.
  Values values;
};

/// Wraps `value` in the region's Verify statements, which are all that it has, and removes them.
Expr withChecks(Region &element, Expr value);

/// A tensor, or a tuple of them. Without a `type` it has that of its elements.
Value defineTensor(Items extents, Body element, std::optional<DType> type = {});
/// A tensor from a scalar or nested lists, or a tensor converted to `type`.
Value toTensor(Value value, std::optional<DType> type = {});
/// Applies `apply` to the elements of tensors, with broadcasting. Other operands pass as they are.
Value mapTensors(Args operands, Body apply);

/// Verifies an index that comes from data. Gives the condition under which it may be used.
Expr checkIndices(ExprSpan indices, ExprSpan shape);
Value readElement(Tensor *tensor, Args indices);
Value readElementOr(Tensor *tensor, Args indices, Thunk fallback);

} // namespace onnxrule::stage

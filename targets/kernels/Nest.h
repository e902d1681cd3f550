// A map as a nest of loops over flat memory, and the ways to reshape that nest.
#pragma once

#include "gen/stage/Program.h"

namespace onnxrule::kernels {

/// Axes from outermost to innermost.
using Order = std::vector<int>;
Order orderOf(const stage::Tensor *tensor);
Order withoutUnitAxes(const stage::Tensor *tensor, Order order);
/// Has at least these margins around the axis.
void widenMargins(stage::Tensor *tensor, int axis, int64_t before, int64_t after);
/// How many elements the tensor takes in memory along each axis, margins included.
stage::Exprs storedShapeOf(const stage::Tensor *tensor);
stage::Exprs shifted(stage::ExprSpan indices, stage::ExprSpan start);
stage::Expr addressOf(const stage::Tensor *tensor, stage::ExprSpan indices);
/// The rank-1 view of a tensor's memory. Its layout must be final.
stage::Tensor *flatViewOf(stage::Tensor *tensor);
/// Makes each Load one of a flat view.
stage::Expr flatten(stage::Expr expr);

/// For all values of `indices`: where `guard` holds, the element of the result at `position` is `body`.
struct Nest {
  stage::Exprs indices;
  stage::Exprs position;
  stage::Expr body;
  stage::Expr guard;

  /// Has the map's indices in its layout's order, without those of extent 1.
  static Nest of(const stage::Tensor *map);

  void substitute(const stage::Substitution &values, stage::Expr path = nullptr);
  /// Turns `position` into one address, and flattens the body.
  void flatten(const stage::Tensor *result);

  /// Replaces an index by an outer one and an inner one of extent `factor`, and returns the inner.
  stage::Expr split(stage::Expr index, stage::Expr factor);
  /// Splits each index, those of the body's loops too, that the body divides evenly by something.
  void splitDivisions();
  /// Replaces two indices by one in the place of `inner`, and returns it.
  stage::Expr merge(stage::Expr outer, stage::Expr inner);
  /// Merges neighbours wherever that leaves no division, among those that `mayMerge` allows.
  void mergeNeighbours(const std::function<bool(stage::Expr, stage::Expr)> &mayMerge);
};

/// Whether `expr` sees the two indices only as `outer * extent(inner) + inner` in the addresses of flat loads.
bool isContiguous(stage::Expr expr, stage::Expr outer, stage::Expr inner);
/// The same for one address.
bool isContiguousAddress(stage::Expr address, stage::Expr outer, stage::Expr inner);

/// The number of the step of their nest at which `indices` stand.
stage::Expr ravel(stage::ExprSpan indices);
/// The values of `indices`, outermost first, at step `count` of their nest.
stage::Substitution unravel(stage::Expr count, stage::ExprSpan indices);

} // namespace onnxrule::kernels

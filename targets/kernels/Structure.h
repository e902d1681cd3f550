// What a kernel is, judged by its loops and accesses.
#pragma once

#include "gen/stage/Program.h"

#include <algorithm>
#include <array>

namespace onnxrule::kernels {

inline bool contains(stage::ExprSpan exprs, stage::Expr expr) { return std::ranges::find(exprs, expr) != exprs.end(); }

/// A stand-in for an integer that depends on run-time dims, for weighing choices. Never for correctness.
int64_t estimate(stage::Expr value);
/// The estimated number of points that the indices span.
int64_t estimateCount(stage::ExprSpan indices);

/// Those of `indices` that take more than one value and that `expr` depends on.
stage::Exprs indicesUsedBy(stage::Expr expr, stage::ExprSpan indices);
stage::Exprs nonUnit(stage::ExprSpan indices);

/// The Fold and While nodes whose free indices are all among `indices`, nested or not.
stage::Exprs loopsOver(stage::Expr body, stage::ExprSpan indices);

/// Whether each element is at most one load, at a cheaply computed place.
bool isView(const stage::Tensor *map);

/// Whether each element combines many loads without a loop. Such a map is only quick in a nest of its own, unrolled.
bool isStencil(stage::Expr body);

/// Whether a Load's guard is just the test that it lies inside its tensor.
bool guardsOwnBounds(stage::Expr load);

/// The only loop of a body, if it is a reduction that each element runs for itself.
struct SoleReduction : stage::Reduction {
  stage::Expr result;
};
std::optional<SoleReduction> asSoleReduction(stage::Expr body, stage::ExprSpan indices);

/// A sole sum whose term combines factors of two sides, each of which several elements share.
struct Contraction : SoleReduction {
  /// One factor each for a plain product. A longer sum of products has a Load for each of its factors.
  std::array<stage::Exprs, 2> sides;
};
std::optional<Contraction> asContraction(stage::Expr body, stage::ExprSpan indices);

/// The operands of a tree of additions.
stage::Exprs summandsOf(stage::Expr term);

/// `body` with one node replaced.
stage::Expr replace(stage::Expr body, stage::Expr from, stage::Expr to);

/// A map of `value` over `indices`, in that order, and the Load that stands for it.
std::pair<stage::Tensor *, stage::Expr> materialize(stage::Expr value, stage::ExprSpan indices, std::string origin);

} // namespace onnxrule::kernels

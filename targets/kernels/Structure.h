// What a kernel is, judged by its loops and accesses.
#pragma once

#include "gen/stage/Program.h"

#include <algorithm>
#include <array>

namespace onnxrule::kernels {

inline stage::Expr ceilDiv(stage::Expr dividend, stage::Expr divisor) {
  return floorDiv(add(dividend, sub(divisor, stage::intConst(1))), divisor);
}
inline stage::Expr ceilDiv(stage::Expr dividend, int64_t divisor) {
  return ceilDiv(dividend, stage::intConst(divisor));
}

/// The variable for how many threads the run may use.
stage::Expr threadCount();

constexpr int64_t typicalDim = 64;

/// Sets the value that estimates take for a variable.
void assumeTypical(stage::Expr var, int64_t value);
/// A stand-in for an integer that depends on run-time dims, for weighing choices. Never for correctness.
int64_t estimate(stage::Expr value, int64_t anyDim = typicalDim);
/// The estimated number of points that the indices span.
int64_t estimateCount(stage::ExprSpan indices);

/// Those of `indices` that take more than one value and that `expr` depends on.
stage::Exprs indicesUsedBy(stage::Expr expr, stage::ExprSpan indices);
stage::Exprs nonUnit(stage::ExprSpan indices);

/// The Fold and While nodes whose free indices are all among `indices`, nested or not.
stage::Exprs loopsOver(stage::Expr body, stage::ExprSpan indices);

/// The indices and carried variables of all loops in it.
stage::Exprs loopVariablesIn(stage::Expr expr);

/// Whether it is a count that is the same throughout a kernel, and that the host knows beforehand.
bool isLaunchSize(stage::Expr extent);

/// Whether each element is at most one load, at a cheaply computed place.
bool isView(const stage::Tensor *map);

/// Whether each element combines many loads without a loop. Such a map is only quick in a nest of its own, unrolled.
bool isStencil(stage::Expr body);

bool callsHost(stage::Expr expr);

/// A box of a map, from `start` on, and its elements over indices of its own.
struct Segment {
  stage::Exprs start, indices;
  stage::Expr body = nullptr;
};
/// If a large map takes each stretch of an axis from sources of its own, those stretches.
std::vector<Segment> segmentsOf(const stage::Tensor *map);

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

/// A map that is computed at run time even if its elements are known, so that it can be part of another tensor.
stage::Tensor *newPart(stage::Exprs indices, stage::Expr body, std::string origin);

/// A map of `value` over `indices`, in that order, and the Load that stands for it.
std::pair<stage::Tensor *, stage::Expr> materialize(stage::Expr value, stage::ExprSpan indices, std::string origin);

} // namespace onnxrule::kernels

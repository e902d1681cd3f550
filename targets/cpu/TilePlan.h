// The CPU schedule of contractions and long reductions: a tile of results held in registers while the sum runs.
#pragma once

#include "targets/cpu/Dots.h"
#include "targets/kernels/Nest.h"
#include "targets/kernels/Uses.h"

namespace onnxrule::cpu {

struct TilePlan {
  /// Flattened. Its body is the epilogue, in which `total` stands for the reduction's result.
  kernels::Nest nest;
  stage::Expr total;
  stage::Reduction reduction;

  /// A tile spans `rows` values of `row` (which may be null) and `vectors` vectors of `column`.
  stage::Expr row = nullptr, column = nullptr;
  int64_t rows = 1, vectors = 1;
  /// The other indices: those that change the vectors read, and those that only lead to further rows.
  stage::Exprs batch, outerRows;
  /// How many tiles of rows share one panel of columns before the next panel starts.
  int64_t rowTilesPerPanel = 1;

  /// The factor that is read in vectors, if it was copied into the order in which tiles read it.
  stage::Tensor *packed = nullptr;
  /// Whether the innermost index of the reduction is unrolled.
  bool unrollsInnermost = false;
  /// Above 1, each step multiplies this many adjacent elements of each factor, of which the term names the first.
  int64_t termsPerStep = 1;
  Dots dots = Dots::None;
};

/// The plan for a map, if it should be tiled. Maps that must be computed first are added to `ahead`.
std::optional<TilePlan> planTiles(stage::Tensor *map, const Description &cpu, kernels::Tensors &ahead);

} // namespace onnxrule::cpu

// What a kernel has to do, for profiles.
#pragma once

#include "gen/stage/Program.h"

namespace onnxrule::kernels {

/// Both are i64 expressions that the host can evaluate.
struct Cost {
  /// Arithmetic on data, with a multiply-add as two. What several elements share counts once.
  stage::Expr operations = stage::intConst(0);
  /// Written and read. An element that is read many times counts once.
  stage::Expr bytes = stage::intConst(0);
};

/// The body runs over `indices`. `termsPerStep` is for a schedule that has each step of its loop stand for several.
Cost costOf(const stage::Tensor *map, stage::ExprSpan indices, int64_t termsPerStep);

} // namespace onnxrule::kernels

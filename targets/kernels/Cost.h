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

/// `termsPerStep` is for a schedule that has each step of the map's loop stand for several.
Cost costOf(const stage::Tensor *map, int64_t termsPerStep);

} // namespace onnxrule::kernels

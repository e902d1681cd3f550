// What conversions and comparisons of strings become.
#pragma once

#include "gen/stage/Expr.h"

namespace onnxrule::stage {

Expr numberToString(Expr number);
/// Verifies that the string is a number.
Expr stringToNumber(Expr string, DType type);
/// An i64 that compares with 0 as `left` does with `right`.
Expr orderOfStrings(Expr left, Expr right);

} // namespace onnxrule::stage

// What a verified condition says about the dims in it.
#pragma once

#include "gen/stage/Program.h"

namespace onnxrule::stage {

/// If the check rules out a dim's smallest values, moves it up to where that dim is bound, so that all code can rely
/// on the new bound, and gives true. A window's output size is then known not to be -1, for example.
bool learnBounds(const Verify &check);

} // namespace onnxrule::stage

// Computes the large constants, packed weights among them, with the same kernels that a run would use.
#pragma once

#include "gen/stage/Program.h"

namespace onnxrule::cpu {

/// Turns known maps into constants. One whose check fails stays, and fails the runs that reach it.
void foldConstants(stage::Program &program);

} // namespace onnxrule::cpu

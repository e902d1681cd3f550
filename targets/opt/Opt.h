// onnx-opt: runs the compiler's passes one at a time on MLIR text.
#pragma once

#include "gen/stage/Descriptor.h"

namespace onnxrule::opt {

/// Gives the exit status. `extraRules` join the built-in ones.
int run(int argc, char **argv, const stage::RuleSet &extraRules = {});

} // namespace onnxrule::opt

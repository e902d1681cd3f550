// `--emit dot`
#pragma once

#include "gen/stage/Program.h"

namespace onnxrule::driver {

/// A graph for Graphviz: a box for each kernel, which lists the ONNX nodes in it, and an arrow for each tensor.
std::string drawProgram(stage::Program &program);

} // namespace onnxrule::driver

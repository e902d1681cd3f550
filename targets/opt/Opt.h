// onnx-opt: runs the compiler's passes one at a time on MLIR text.
#pragma once

namespace onnxrule::opt {

/// Gives the process's exit status.
int run(int argc, char **argv);

} // namespace onnxrule::opt

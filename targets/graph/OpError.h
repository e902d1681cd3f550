// A CompileError that knows which operation is at fault, so that a pass can report it there.
#pragma once

#include "gen/stage/Program.h"

#include <mlir/IR/Location.h>

namespace onnxrule::graph {

struct OpError : stage::CompileError {
  OpError(mlir::Location location, const std::string &message) : CompileError(message), location(location) {}
  mlir::Location location;
};

} // namespace onnxrule::graph

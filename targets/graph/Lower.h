// What Graph.h does to a module, for one function. Each throws OpError.
#pragma once

#include "gen/stage/Value.h"
#include "targets/graph/Graph.h"

#include <mlir/Dialect/Func/IR/FuncOps.h>

namespace onnxrule::graph {

/// Sees each result and each input of a graph attribute, as often as its graph is staged.
using Observer = std::function<void(mlir::Value, stage::Value)>;

stage::Program lowerFunction(mlir::func::FuncOp function, const LowerOptions &options, const Observer &observe = {});

void inferShapes(mlir::func::FuncOp function);

} // namespace onnxrule::graph

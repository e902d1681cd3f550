// The steps from a module of the onnx dialect to a lowered program.
#pragma once

#include "gen/stage/Builder.h"
#include "targets/cpu/Description.h"

#include <mlir/IR/BuiltinOps.h>

#include <memory>
#include <optional>
#include <string>

namespace onnxrule::graph {

/// Adds the operators and rewrites of these files or folders, for contexts made later. Gives the files that it read,
/// other than the built-in ones. Throws CompileError.
std::vector<std::string> addRules(const std::vector<std::string> &paths);

/// A context that knows the onnx dialect, with an operation for each rule.
std::unique_ptr<mlir::MLIRContext> createContext();

/// Turns constant operands that rules mark `promote` into attributes.
void promoteAttributes(mlir::ModuleOp module);

struct LowerOptions {
  bool applyRewrites = true;
  /// What rewrites see as `cpu`. Absent for a GPU.
  std::optional<cpu::Description> cpu;
  bool checkAllIndices = false;
  stage::RewriteControl rewrites;
};

/// Stages the rule of each operation in the module's one function. The program does not refer to the module, but may
/// to its context. Throws CompileError.
stage::Program lowerToProgram(mlir::ModuleOp module, const LowerOptions &options);

/// Refines the type of each result to what its rule says. Throws CompileError.
void inferShapes(mlir::ModuleOp module);

/// The module as text, without the contents of large weights.
std::string printModule(mlir::ModuleOp module);

/// The program as text in the kernel dialect, without the contents of large weights.
std::string printProgram(mlir::MLIRContext &context, const stage::Program &program);

} // namespace onnxrule::graph

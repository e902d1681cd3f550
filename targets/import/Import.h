// Reads an ONNX file into the onnx dialect.
#pragma once

#include "targets/import/Facts.h"

#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/OwningOpRef.h>

#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace onnxrule::importer {

struct Options {
  /// Sizes for named dims of the inputs. A name that no input has is an error.
  std::map<std::string, int64_t> fixedDims;
  /// Initializers that become inputs, after the others.
  std::set<std::string> overridable;
};

/// Gives a module that holds one function. Its weights point into files that stay mapped until the process ends.
/// `context` comes from graph::createContext. Throws CompileError.
mlir::OwningOpRef<mlir::ModuleOp> importModel(mlir::MLIRContext &context, const std::string &path,
                                              const Options &options = {}, Facts *facts = nullptr);

} // namespace onnxrule::importer

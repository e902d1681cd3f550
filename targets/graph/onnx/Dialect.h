// The onnx dialect, and how its operations find their rules.
#pragma once

#include "gen/stage/Registry.h"

#include <mlir/Bytecode/BytecodeOpInterface.h>
#include <mlir/IR/Builders.h>
#include <mlir/IR/BuiltinTypes.h>
#include <mlir/IR/ExtensibleDialect.h>
#include <mlir/IR/OpImplementation.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

#include "targets/graph/onnx/CoreDialect.h.inc"
#define GET_TYPEDEF_CLASSES
#include "targets/graph/onnx/CoreTypes.h.inc"
#define GET_OP_CLASSES
#include "targets/graph/onnx/CoreOps.h.inc"

namespace onnxrule::graph {

/// On an operation: the version of its domain. Without it, the newest is meant.
constexpr llvm::StringLiteral opsetKey = "onnx.opset";

/// The built-in rules. Those added before a context loads the dialect get operations too.
stage::Registry &rules();

/// "onnx.NAME", or "onnx.DOMAIN.NAME" outside ONNX's own domain.
std::string operationName(const stage::Descriptor &descriptor);

int64_t opsetOf(mlir::Operation *op);

/// The version of the operator that `op` means, or null.
const stage::Descriptor *descriptorOf(mlir::Operation *op);

/// The graph attributes, which are an operation's regions in this order. An absent one is an empty region.
llvm::SmallVector<std::string_view> graphNames(const stage::Descriptor &descriptor);

/// The one value that stands for every absent operand in a function, made on first use.
mlir::Value noneIn(mlir::Block &entry);

} // namespace onnxrule::graph

// Shape inference is lowering, of which only the types are kept.
#include "gen/stage/Builder.h"
#include "targets/graph/Lower.h"
#include "targets/graph/OpError.h"
#include "targets/graph/onnx/Dialect.h"
#include "targets/graph/onnx/Types.h"

#include <llvm/ADT/MapVector.h>

namespace onnxrule::graph {

using stage::Port;

namespace {

bool haveOneForm(const Port &left, const Port &right) {
  return left.nesting == right.nesting && left.type == right.type && left.keyType == right.keyType;
}

/// What holds for both: a graph attribute may be staged several times.
mlir::Type common(mlir::Type left, mlir::Type right) {
  if (left == right)
    return left;
  mlir::Type unknown = onnx::UnknownType::get(left.getContext());
  if (llvm::isa<onnx::UnknownType, mlir::NoneType>(left) || llvm::isa<mlir::NoneType>(right))
    return unknown;
  Port port = portOf(left), other = portOf(right);
  if (!haveOneForm(port, other))
    return unknown;
  if (!port.shape || !other.shape || port.shape->size() != other.shape->size())
    port.shape.reset();
  else
    for (auto [dim, otherDim] : llvm::zip(*port.shape, *other.shape))
      if (dim.size != otherDim.size)
        dim.size = -1;
  return typeOf(left.getContext(), port);
}

/// All that the two say together, or null if they contradict each other.
mlir::Type refined(mlir::Type written, mlir::Type inferred) {
  if (llvm::isa<onnx::UnknownType>(written) || written == inferred)
    return inferred;
  if (llvm::isa<mlir::NoneType>(written) || llvm::isa<onnx::UnknownType>(inferred))
    return written;
  if (llvm::isa<mlir::NoneType>(inferred))
    return {};
  Port port = portOf(written), other = portOf(inferred);
  if (!haveOneForm(port, other))
    return {};
  if (!port.shape || !other.shape)
    return port.shape ? written : inferred;
  if (port.shape->size() != other.shape->size())
    return {};
  for (auto [dim, otherDim] : llvm::zip(*port.shape, *other.shape)) {
    if (dim.size >= 0 && otherDim.size >= 0 && dim.size != otherDim.size)
      return {};
    dim.size = std::max(dim.size, otherDim.size);
  }
  return typeOf(written.getContext(), port);
}

void refine(mlir::Value value, mlir::Type inferred) {
  mlir::Type type;
  try {
    type = refined(value.getType(), inferred);
  } catch (const stage::CompileError &error) {
    throw OpError(value.getLoc(), error.what());
  }
  if (!type)
    throw OpError(value.getLoc(), "the type is written as " + textOf(value.getType()) + ", but is " + textOf(inferred));
  value.setType(type);
}

} // namespace

void inferShapes(mlir::func::FuncOp function) {
  mlir::MLIRContext *context = function.getContext();
  llvm::MapVector<mlir::Value, mlir::Type> inferred;
  lowerFunction(function, {.applyRewrites = false}, [&](mlir::Value value, stage::Value staged) {
    mlir::Type type = staged.isNone() ? mlir::NoneType::get(context) : typeOf(context, stage::describe(staged));
    auto [entry, isNew] = inferred.try_emplace(value, type);
    if (!isNew)
      entry->second = common(entry->second, type);
  });
  for (auto [value, type] : inferred)
    refine(value, type);
  mlir::Block &body = function.front();
  function.setType(mlir::FunctionType::get(context, body.getArgumentTypes(), body.getTerminator()->getOperandTypes()));
}

void inferShapes(mlir::ModuleOp module) {
  for (auto function : module.getOps<mlir::func::FuncOp>())
    inferShapes(function);
}

} // namespace onnxrule::graph

// Attribute promotion: a constant operand that its rule marks `promote` becomes an attribute of the same name.
#include "targets/graph/Graph.h"
#include "targets/graph/onnx/Dialect.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>

namespace onnxrule::graph {

static void promoteOperands(mlir::Operation *op, const stage::Descriptor &descriptor, mlir::Block &entry) {
  for (auto [parameter, operand] : llvm::zip(descriptor.operands, op->getOpOperands())) {
    mlir::Operation *constant = operand.get().getDefiningOp();
    if (!parameter.isPromoted || parameter.isVariadic || op->hasAttr(parameter.name) ||
        !llvm::isa_and_present<onnx::ConstantOp, mlir::arith::ConstantOp>(constant))
      continue;
    auto value = llvm::dyn_cast<mlir::ElementsAttr>(constant->getAttr("value"));
    if (!value)
      continue;
    op->setAttr(parameter.name, value);
    operand.set(noneIn(entry));
    if (constant->use_empty())
      constant->erase();
  }
}

void promoteAttributes(mlir::ModuleOp module) {
  for (auto function : module.getOps<mlir::func::FuncOp>()) {
    // A constant comes before its users, so the walk is past it when it is erased.
    function.walk([&](mlir::Operation *op) {
      if (const stage::Descriptor *descriptor = descriptorOf(op))
        promoteOperands(op, *descriptor, function.front());
    });
  }
}

} // namespace onnxrule::graph

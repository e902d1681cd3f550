#include "targets/graph/onnx/Dialect.h"

#include "gen/Rules.h"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/IR/DialectImplementation.h>

#include "targets/graph/onnx/CoreDialect.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "targets/graph/onnx/CoreTypes.cpp.inc"
#define GET_OP_CLASSES
#include "targets/graph/onnx/CoreOps.cpp.inc"

namespace onnxrule::graph {

// Made from Shard.cpp.in.
namespace onnx {
void addShard0(mlir::Dialect &dialect);
void addShard1(mlir::Dialect &dialect);
void addShard2(mlir::Dialect &dialect);
void addShard3(mlir::Dialect &dialect);
} // namespace onnx

void onnx::ONNXDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "targets/graph/onnx/CoreTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "targets/graph/onnx/CoreOps.cpp.inc"
      >();
  for (auto addShard : {addShard0, addShard1, addShard2, addShard3})
    addShard(*this);

  // The descriptor does all the checking for an operator that has no ODS record.
  auto accept = [](mlir::Operation *) { return mlir::success(); };
  for (const stage::Descriptor *descriptor : rules().operators()) {
    std::string name = operationName(*descriptor);
    if (!getContext()->isOperationRegistered(name))
      registerDynamicOp(mlir::DynamicOpDefinition::get(llvm::StringRef(name).split('.').second, this, accept, accept));
  }
}

stage::Registry &rules() {
  static stage::Registry registry = [] {
    stage::Registry builtin;
    builtin.add(onnxrule_rule_sets);
    return builtin;
  }();
  return registry;
}

std::string operationName(const stage::Descriptor &descriptor) {
  return (llvm::Twine("onnx.") + descriptor.domain + (descriptor.domain.empty() ? "" : ".") + descriptor.name).str();
}

int64_t opsetOf(mlir::Operation *op) {
  auto opset = op->getAttrOfType<mlir::IntegerAttr>(opsetKey);
  return opset ? opset.getValue().getSExtValue() : stage::Descriptor::opsetOfRules;
}

const stage::Descriptor *descriptorOf(mlir::Operation *op) {
  if (!llvm::isa_and_present<onnx::ONNXDialect>(op->getDialect()))
    return nullptr;
  llvm::StringRef name = op->getName().stripDialect(), domain;
  if (name.contains('.'))
    std::tie(domain, name) = name.rsplit('.');
  if (op->hasAttr(opsetKey))
    return rules().find(domain, name, opsetOf(op));
  return rules().newest(domain, name);
}

llvm::SmallVector<std::string_view> graphNames(const stage::Descriptor &descriptor) {
  llvm::SmallVector<std::string_view> names;
  for (const stage::AttributeDescriptor &attribute : descriptor.attributes)
    if (attribute.kind == stage::AttributeKind::Graph)
      names.push_back(attribute.name);
  return names;
}

mlir::Value noneIn(mlir::Block &entry) {
  if (!entry.empty() && llvm::isa<onnx::NoValueOp>(entry.front()))
    return entry.front().getResult(0);
  auto builder = mlir::OpBuilder::atBlockBegin(&entry);
  return onnx::NoValueOp::create(builder, builder.getUnknownLoc(), builder.getNoneType());
}

} // namespace onnxrule::graph

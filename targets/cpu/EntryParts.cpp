#include "targets/cpu/EntryParts.h"

namespace onnxrule::cpu {

using mlir::Value;
namespace LLVM = mlir::LLVM;

namespace {

LLVM::LLVMFuncOp functionOf(mlir::Region *region) { return region->getParentOfType<LLVM::LLVMFuncOp>(); }

} // namespace

Value EntryParts::frameIn(LLVM::LLVMFuncOp function) {
  if (function != functions.front())
    return function.getArguments().back();
  if (!frame) {
    auto start = emit::Builder::atBlockBegin(module.getLocation(), &function.front());
    Value count = LLVM::ConstantOp::create(start, module.wordType(), 0);
    frame = LLVM::AllocaOp::create(start, module.pointerType(), module.wordType(), count);
  }
  return frame;
}

LLVM::LLVMFuncOp EntryParts::addCall(emit::Builder &builder) {
  LLVM::LLVMFuncOp entry = functions.front();
  LLVM::LLVMFuncOp caller = functionOf(builder.getBlock()->getParent());
  llvm::SmallVector<Value> arguments(caller.getArguments().take_front(entry.getNumArguments()));
  arguments.push_back(frameIn(caller));
  std::string name = entry.getName().str() + "_part" + std::to_string(functions.size());
  functions.push_back(module.addFunction(name, llvm::to_vector(mlir::ValueRange(arguments).getTypes()), false));
  LLVM::CallOp::create(builder, functions.back(), arguments);
  return functions.back();
}

Value EntryParts::carry(Value value, mlir::Operation *user) {
  emit::Builder builder(module.getLocation(), user);
  if (mlir::Operation *maker = value.getDefiningOp(); maker && maker->hasTrait<mlir::OpTrait::ConstantLike>())
    return builder.clone(*maker)->getResult(0);

  auto [position, isNew] = positions.try_emplace(value, static_cast<int32_t>(positions.size()));
  auto address = [&] {
    return LLVM::GEPOp::create(builder, module.pointerType(), module.wordType(),
                               frameIn(functionOf(builder.getBlock()->getParent())), LLVM::GEPArg(position->second));
  };
  Value loaded = LLVM::LoadOp::create(builder, value.getType(), address());
  if (isNew) {
    builder.setInsertionPointAfterValue(value);
    LLVM::StoreOp::create(builder, value, address());
  }
  return loaded;
}

void EntryParts::connect() {
  if (!frame)
    return;
  std::vector<mlir::OpOperand *> crossing;
  for (LLVM::LLVMFuncOp function : functions)
    function.walk([&](mlir::Operation *user) {
      for (mlir::OpOperand &operand : user->getOpOperands())
        if (functionOf(operand.get().getParentRegion()) != function)
          crossing.push_back(&operand);
    });
  for (mlir::OpOperand *operand : crossing)
    operand->set(carry(operand->get(), operand->getOwner()));
  frame.getArraySize().getDefiningOp<LLVM::ConstantOp>().setValueAttr(
      mlir::IntegerAttr::get(module.wordType(), positions.size()));
}

} // namespace onnxrule::cpu

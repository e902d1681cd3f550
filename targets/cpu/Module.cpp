#include "targets/cpu/Module.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>

namespace onnxrule::cpu {

namespace LLVM = mlir::LLVM;

Module::Module(Description cpu)
    : cpu(std::move(cpu)), context(mlir::MLIRContext::Threading::DISABLED), builder(&context) {
  context.loadDialect<mlir::arith::ArithDialect, LLVM::LLVMDialect, mlir::math::MathDialect, mlir::scf::SCFDialect,
                      mlir::vector::VectorDialect>();
  op = mlir::ModuleOp::create(builder.getUnknownLoc());
  builder.setInsertionPointToEnd(op->getBody());
}

LLVM::LLVMFuncOp Module::declare(llvm::StringRef name, mlir::Type result, mlir::TypeRange parameters) {
  LLVM::LLVMFuncOp &function = declarations[name];
  if (!function) {
    auto type =
        LLVM::LLVMFunctionType::get(result ? result : LLVM::LLVMVoidType::get(&context), llvm::to_vector(parameters));
    function = LLVM::LLVMFuncOp::create(builder, getLocation(), name, type);
    function.setNoUnwind(true);
  }
  return function;
}

LLVM::LLVMFuncOp Module::addFunction(llvm::StringRef name, llvm::ArrayRef<mlir::Type> parameters, bool isExported) {
  LLVM::LLVMFuncOp function = declare(name, nullptr, parameters);
  if (isExported)
    function.setVisibility_(LLVM::Visibility::Hidden);
  else
    function.setLinkage(LLVM::Linkage::Internal);
  function.addEntryBlock(builder);
  return function;
}

LLVM::LLVMFuncOp Module::addKernel() {
  return addFunction("kernel" + std::to_string(kernelCount++), {pointerType(), pointerType(), wordType(), wordType()},
                     false);
}

LLVM::LLVMFuncOp Module::deduplicate(LLVM::LLVMFuncOp kernel) {
  auto first = mlir::cast<LLVM::LLVMFuncOp>(duplicates.findOrAdd(kernel));
  if (first != kernel) {
    declarations.erase(kernel.getName());
    kernel.erase();
  }
  return first;
}

LLVM::GlobalOp Module::bytes(llvm::StringRef content) {
  LLVM::GlobalOp &global = globals[content];
  if (!global)
    global =
        LLVM::GlobalOp::create(builder, getLocation(), LLVM::LLVMArrayType::get(builder.getI8Type(), content.size()),
                               /*isConstant=*/true, LLVM::Linkage::Private, "bytes" + std::to_string(globals.size()),
                               builder.getStringAttr(content), /*alignment=*/64);
  return global;
}

LLVM::GlobalOp Module::weights() {
  if (!weightsSymbol) {
    weightsSymbol = LLVM::GlobalOp::create(builder, getLocation(), LLVM::LLVMArrayType::get(builder.getI8Type(), 0),
                                           /*isConstant=*/true, LLVM::Linkage::External, "onnxrule_weights",
                                           mlir::Attribute(), /*alignment=*/64);
    weightsSymbol.setVisibility_(LLVM::Visibility::Hidden);
  }
  return weightsSymbol;
}

} // namespace onnxrule::cpu

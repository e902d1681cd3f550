// The MLIR module of a model's CPU code, and what its functions share.
#pragma once

#include "targets/cpu/Description.h"
#include "targets/emit/Duplicates.h"

#include <llvm/ADT/StringMap.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/IR/BuiltinOps.h>

namespace onnxrule::cpu {

class Module {
public:
  explicit Module(Description cpu);

  [[nodiscard]] const Description &getCpu() const { return cpu; }
  mlir::ModuleOp getOp() { return *op; }
  mlir::Location getLocation() { return op->getLoc(); }
  mlir::Type pointerType() { return mlir::LLVM::LLVMPointerType::get(&context); }
  mlir::Type wordType() { return mlir::IntegerType::get(&context, 64); }

  /// A function that returns nothing, with an empty body.
  mlir::LLVM::LLVMFuncOp addFunction(llvm::StringRef name, llvm::ArrayRef<mlir::Type> parameters, bool isExported);
  mlir::LLVM::LLVMFuncOp addKernel();
  /// An earlier kernel with the same code, in which case this one is erased, or else this one.
  mlir::LLVM::LLVMFuncOp deduplicate(mlir::LLVM::LLVMFuncOp kernel);
  /// A function of the runtime. `result` is null if it has none.
  mlir::LLVM::LLVMFuncOp declare(llvm::StringRef name, mlir::Type result, mlir::TypeRange parameters);
  /// Read-only bytes, aligned for any vector.
  mlir::LLVM::GlobalOp bytes(llvm::StringRef content);
  mlir::LLVM::GlobalOp weights();

private:
  Description cpu;
  mlir::MLIRContext context;
  mlir::OwningOpRef<mlir::ModuleOp> op;
  mlir::OpBuilder builder;
  int kernelCount = 0;
  emit::Duplicates duplicates;
  llvm::StringMap<mlir::LLVM::LLVMFuncOp> declarations;
  llvm::StringMap<mlir::LLVM::GlobalOp> globals;
  mlir::LLVM::GlobalOp weightsSymbol;
};

} // namespace onnxrule::cpu

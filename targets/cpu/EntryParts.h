// The functions that a long entry is divided into, since LLVM's time and memory for one function outgrow its length.
#pragma once

#include "targets/cpu/Module.h"
#include "targets/emit/Arithmetic.h"

namespace onnxrule::cpu {

class EntryParts {
public:
  EntryParts(Module &module, mlir::LLVM::LLVMFuncOp entry) : module(module), functions{entry} {}

  /// Emits a call of a new, empty part, whose first parameters are the entry's.
  mlir::LLVM::LLVMFuncOp addCall(emit::Builder &builder);
  /// Until this is called, the entry and its parts may use each other's values. Those then pass through the frame.
  void connect();

private:
  mlir::Value frameIn(mlir::LLVM::LLVMFuncOp function);
  /// The same value, made available just ahead of `user`.
  mlir::Value carry(mlir::Value value, mlir::Operation *user);

  Module &module;
  /// The entry, and then its parts.
  std::vector<mlir::LLVM::LLVMFuncOp> functions;
  /// On the entry's stack, with a word for each value in `positions`.
  mlir::LLVM::AllocaOp frame;
  llvm::DenseMap<mlir::Value, int32_t> positions;
};

} // namespace onnxrule::cpu

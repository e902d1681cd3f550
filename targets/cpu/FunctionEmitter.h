// What CPU kernels and the host program share: pointers, vector memory accesses and calls of the runtime.
#pragma once

#include "targets/cpu/Module.h"
#include "targets/emit/Emitter.h"

namespace onnxrule::cpu {

class FunctionEmitter : public emit::Emitter {
public:
  /// The function's first parameter is the call's state.
  FunctionEmitter(Module &module, mlir::LLVM::LLVMFuncOp function);

  [[nodiscard]] const Description &getCpu() const { return module.getCpu(); }
  /// Counts the lanes of a vector: an expression that depends on it is a vector.
  [[nodiscard]] stage::Expr getLane() const { return lane; }

  void store(stage::Tensor *tensor, stage::Expr address, stage::Expr value, stage::Expr guard) override;
  mlir::Value load(stage::Tensor *tensor, stage::Expr address, stage::Expr guard) override;
  /// Writes a vector of any length, where `mask` (if any) holds.
  void storeAdjacent(stage::Tensor *tensor, stage::Expr address, mlir::Value elements, mlir::Value mask);
  /// Reads a value of any type from an element's place.
  mlir::Value loadAs(mlir::Type type, stage::Tensor *tensor, stage::Expr address);
  /// Asks for a line in the second cache. The address need not be valid.
  void prefetch(stage::Tensor *tensor, stage::Expr address);
  /// A tensor of rank 1 on the function's stack.
  stage::Tensor *addScratch(stage::DType type, int64_t size);

  /// Has `tensor` start at an element of another, from here on.
  void placeInside(stage::Tensor *tensor, stage::Tensor *outer, stage::Expr address);

protected:
  /// The scalars and addresses that a kernel takes, on the stack.
  mlir::Value passArguments(const std::vector<stage::Operand> &arguments);
  virtual mlir::Value pointerTo(stage::Tensor *tensor) = 0;
  /// The address of an error's text, which ends in a zero.
  virtual mlir::Value pointerToText(const std::string &text);
  mlir::Value callHost(stage::Expr call) override;
  void require(stage::Expr condition, std::string_view text, stage::ExprSpan arguments) override;
  mlir::Value emitNew(stage::Expr expr) override;

  /// Has `body` append to another function.
  void inFunction(mlir::LLVM::LLVMFuncOp other, Body body);
  /// Passes the call's state first. `result` is null if there is none.
  mlir::Value callRuntime(llvm::StringRef name, mlir::Type result, mlir::ValueRange arguments);
  void fail(std::string_view text, mlir::ValueRange arguments);
  mlir::Value word(int64_t value) { return emit(stage::intConst(value)); }
  /// Scalars as the 64-bit words of the runtime's interface.
  mlir::Value toWord(mlir::Value value, stage::DType type);
  mlir::Value fromWord(mlir::Value value, stage::DType type);
  /// Stack memory that holds the words or pointers, until this is next called.
  mlir::Value spill(mlir::ValueRange words);
  mlir::Value loadWord(mlir::Type type, mlir::Value pointer, int64_t position);
  mlir::Value offsetBy(mlir::Value pointer, mlir::Type element, mlir::Value count);

  Module &module;
  mlir::LLVM::LLVMFuncOp function;

private:
  mlir::LLVM::AllocaOp allocate(int64_t bytes);
  mlir::Value startOf(stage::Tensor *tensor);
  mlir::Value elementPointer(stage::Tensor *tensor, stage::Expr address);
  /// Calls `access` with the pointer to lane 0 if the lanes are adjacent, and otherwise with a vector of pointers.
  emit::Values accessLanes(stage::Tensor *tensor, stage::Expr address, mlir::TypeRange results,
                           llvm::function_ref<emit::Values(mlir::Value)> access);
  /// Null unless the lanes are a small constant distance apart.
  mlir::Value loadNearby(stage::Tensor *tensor, stage::Expr address, stage::Expr guard);
  mlir::Value compareLanes(stage::Expr comparison);

  stage::Expr lane;
  /// Tensors that this function has placed itself.
  llvm::DenseMap<stage::Tensor *, mlir::Value> scratch;
  mlir::LLVM::AllocaOp spillArea;
  int64_t spillWords = 0;
};

/// The index that counts lanes. Schedules can name it before any function exists.
stage::Expr laneIndex(const Description &cpu);

} // namespace onnxrule::cpu

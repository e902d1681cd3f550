// One kernel function: its arguments, its tasks and its vector loops.
#pragma once

#include "targets/cpu/FunctionEmitter.h"
#include "targets/kernels/Cost.h"

namespace onnxrule::cpu {

/// What the host needs to run a kernel.
struct Launch {
  mlir::LLVM::LLVMFuncOp function;
  std::vector<stage::Operand> arguments;
  stage::Expr tasks;
  /// Roughly, on one thread. It is 0 for a kernel that must stay on the caller's.
  stage::Expr cycles;
  kernels::Cost cost;
  bool callsHost = false;
};

/// Frees the expressions that `make` builds, except for the launch's arguments, tasks and cycles.
Launch launchFromScratch(llvm::function_ref<Launch()> make);

class KernelEmitter : public FunctionEmitter {
public:
  /// `emitBody` calls `forEachTask` once, and gives the estimated cycles. The expressions it makes are scratch.
  static Launch build(Module &module, llvm::function_ref<stage::Expr(KernelEmitter &)> emitBody);

  /// Makes each point of `indices` a task, and runs this call's share of them, last first if `backwards` holds.
  void forEachTask(stage::ExprSpan indices, Body body, stage::Expr backwards = stage::boolConst(false));
  /// Runs all the tasks of another kernel.
  void call(const Launch &other);

  /// Gives `step` the value of `index` in each lane, for vectors `from` up to `to`, and the lanes that count (null for
  /// all). Only the vector that crosses the index's extent is masked.
  using VectorStep = llvm::function_ref<emit::Values(stage::Expr value, stage::Expr mask, mlir::ValueRange carried)>;
  emit::Values forEachVector(stage::Expr index, stage::Expr from, stage::Expr to, mlir::ValueRange initial,
                             VectorStep step);
  /// How many vectors cover an index.
  [[nodiscard]] stage::Expr vectorsIn(stage::Expr index) const;

private:
  explicit KernelEmitter(Module &module);

  mlir::Value resolve(stage::Expr var) override;
  mlir::Value pointerTo(stage::Tensor *tensor) override;
  mlir::Value pointerToText(const std::string &text) override;
  mlir::Value callHost(stage::Expr call) override;
  emit::Values emitLoop(stage::Expr node) override;
  void emitStatementLoop(const stage::Loop &statement) override;

  mlir::Value nextArgument(stage::Operand argument, mlir::Type type);
  mlir::Value reduceAcrossLanes(const stage::Reduction &reduction, stage::Expr index);

  Launch launch;
  llvm::StringMap<stage::Tensor *> texts;
};

/// Whether each lane of a vector can take its own value of `index`.
bool canVectorize(stage::Expr body, stage::Expr index);

/// The index along which a flattened reduction reads adjacent elements, if that is worth a vector.
stage::Expr adjacentIndexOf(const stage::Reduction &reduction, const Description &cpu);

/// Merges those indices of a flattened reduction that its loads step through as one.
stage::Reduction mergeIndices(const stage::Reduction &reduction);

} // namespace onnxrule::cpu

// One kernel: its arguments, its threads, and their accesses to memory.
#pragma once

#include "targets/gpu/Kernels.h"
#include "targets/gpu/NarrowEmitter.h"
#include "targets/kernels/Structure.h"

namespace onnxrule::gpu {

/// Neighbouring elements that a thread takes together, which are one load or store if they are aligned.
constexpr int64_t quad = 4;

/// Values for some indices. They are in range even where `isInside` is false, and the point is to be ignored.
struct Point {
  stage::Substitution values;
  stage::Expr isInside;

  stage::Expr operator()(stage::Expr expr) const { return stage::substitute(expr, values); }
  /// With the indices of both.
  Point operator&(const Point &other) const;
};

/// An array in the workgroup's memory.
struct Shared {
  int number;
  stage::DType type;
};

/// As Matrix.
struct SharedMatrix {
  Shared array;
  stage::Expr start;
  int64_t pitch;
};

class KernelEmitter : public NarrowEmitter {
public:
  /// `emitBody` calls `splitGroups` once. The expressions it makes are scratch.
  static Launch build(Kernels &kernels, Workgroup workgroup, std::string schedule,
                      llvm::function_ref<void(KernelEmitter &)> emitBody);

  [[nodiscard]] const Description &getDevice() const { return kernels.getDevice(); }
  /// The thread's number in its workgroup.
  [[nodiscard]] stage::Expr getThread() const { return thread; }
  /// Has a workgroup for each point of these extents, and gives this one's coordinates.
  stage::Exprs splitGroups(stage::ExprSpan extents);

  /// Step `number` of a nest over `indices`, which has at least one step.
  Point pointAt(stage::ExprSpan indices, stage::Expr number);
  /// Steps `width * number` and on.
  std::vector<Point> pointsAt(stage::ExprSpan indices, stage::Expr number, int64_t width);

  /// Has the flat loads in these expressions that make up aligned quads read together.
  void joinLoads(stage::ExprSpan exprs);
  struct Element {
    stage::Expr address, value, guard;
  };
  /// Joins their loads, and those stores that make up aligned quads.
  void storeAll(stage::Tensor *tensor, llvm::ArrayRef<Element> elements);
  void store(stage::Tensor *tensor, stage::Expr address, stage::Expr value, stage::Expr guard) override;

  Shared addShared(stage::DType type, int64_t size);
  /// Both take one element, or an aligned quad.
  stage::Exprs readShared(Shared array, stage::Expr index, int64_t width);
  void writeShared(Shared array, stage::Expr index, stage::ExprSpan values);
  /// All threads of the workgroup must reach these two together.
  void barrier() { primitives->barrier(builder); }
  /// Combines the values of each run of `count` threads, which is a power of two up to the subgroup's size.
  stage::Expr reduceAcrossThreads(stage::Op op, stage::Expr value, int64_t count);
  /// As in Primitives.
  stage::Exprs multiplyMatrices(SharedMatrix left, SharedMatrix right, stage::ExprSpan sums);

  /// A loop that carries scalars. Gives their final values.
  using Update = llvm::function_ref<stage::Exprs(stage::ExprSpan carried)>;
  stage::Exprs fold(stage::ExprSpan indices, stage::ExprSpan initial, Update update);
  /// Computes it here and now, and gives a variable that stands for it.
  stage::Expr hold(stage::Expr value) { return nameValue(value->type, emit(value), value->range); }

private:
  KernelEmitter(Kernels &kernels, Kernel &kernel, std::unique_ptr<Primitives> primitives);

  mlir::Value resolve(stage::Expr var) override;
  mlir::Value load(stage::Tensor *tensor, stage::Expr address, stage::Expr guard) override;
  mlir::Value callHost(stage::Expr call) override;
  void require(stage::Expr condition, std::string_view text, stage::ExprSpan arguments) override;
  mlir::Value emitNew(stage::Expr expr) override;

  mlir::Value nextArgument(decltype(Launch::arguments)::value_type argument);
  /// As runtime::DeviceStatus::check.
  mlir::Value numberMessage(std::string_view text);
  mlir::Value addressOf(stage::Tensor *tensor);
  mlir::Value offsetOf(stage::Tensor *tensor, stage::Expr address);
  /// As it lies in memory, and undefined where the guard is false.
  mlir::Value loadStored(stage::Tensor *tensor, stage::Expr address, stage::Expr guard, int64_t width);
  mlir::Value fromStored(mlir::Value stored, stage::DType type, stage::Expr guard);
  mlir::Value toStored(stage::ExprSpan values);
  void write(stage::Tensor *tensor, stage::Expr address, stage::ExprSpan values, stage::Expr guard);

  Kernels &kernels;
  Kernel &kernel;
  std::unique_ptr<Primitives> primitives;
  Launch launch;
  stage::Expr thread;
  /// Where this kernel's messages start among those of all.
  int64_t firstMessage;
  /// For a load that is part of a quad: the quad's first load, and its own place.
  llvm::DenseMap<stage::Expr, std::pair<stage::Expr, int64_t>> quads;
};

using kernels::ceilDiv;
bool isMultiple(stage::Expr value, int64_t factor);

} // namespace onnxrule::gpu

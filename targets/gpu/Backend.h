// All that a GPU target adds to the schedules: a description of its devices, and the few operations that `arith`,
// `math`, `scf` and `vector` lack.
#pragma once

#include "targets/emit/Arithmetic.h"

#include <mlir/IR/BuiltinOps.h>

namespace onnxrule::gpu {

struct Description {
  /// How many neighbouring threads can always exchange registers.
  int64_t subgroupSize;
  /// The most that one workgroup may have.
  int64_t groupSize, sharedBytes;
  /// With fewer threads than this, part of the device is idle.
  int64_t busyThreads;
  /// What a thread pays to read one element of shared memory, and to put one there from a tensor, in multiply-adds.
  double sharedReadCost, stagingCost;
  /// Whether it has `Primitives::multiplyMatrices`.
  bool multipliesMatrices = false;
};

/// A subgroup of `matrixThreads` multiplies two square matrices, and each thread holds a share of the product.
constexpr int64_t matrixSide = 16, matrixThreads = 32, matrixShare = matrixSide * matrixSide / matrixThreads;

/// Lines of f16 or bf16 in a shared array, each aligned to 16 bytes. `start` and `pitch` count scalars.
struct Matrix {
  int array;
  mlir::Value start;
  int64_t pitch;
};

/// The function of one kernel. Thread numbers and offsets are i32, and addresses i64. A value in memory is a scalar, or
/// a vector of four that is aligned to its size.
class Primitives {
public:
  virtual ~Primitives() = default;

  /// Where the kernel's code goes. `finish` ends it.
  virtual mlir::Block *getBody() = 0;
  virtual void finish() = 0;

  /// In a kernel that shuffles, each subgroup has consecutive numbers.
  virtual mlir::Value threadNumber(emit::Builder &builder) = 0;
  virtual mlir::Value groupNumber(emit::Builder &builder) = 0;
  /// One of the words that runtime/DeviceAbi.h describes.
  virtual mlir::Value parameter(emit::Builder &builder, int position) = 0;

  /// `offset` counts bytes, and is unsigned.
  virtual mlir::Value load(emit::Builder &builder, mlir::Type type, mlir::Value address, mlir::Value offset) = 0;
  virtual void store(emit::Builder &builder, mlir::Value value, mlir::Value address, mlir::Value offset) = 0;
  /// Atomically replaces an i32 that is 0 by `value`, and gives what it was.
  virtual mlir::Value claim(emit::Builder &builder, mlir::Value address, mlir::Value value) = 0;

  /// The number of a new array in the workgroup's memory. `size` is a multiple of 4, and `index` counts scalars.
  virtual int addShared(mlir::Type element, int64_t size) = 0;
  virtual mlir::Value loadShared(emit::Builder &builder, int array, mlir::Type type, mlir::Value index) = 0;
  virtual void storeShared(emit::Builder &builder, int array, mlir::Value value, mlir::Value index) = 0;
  /// Waits for the workgroup, and for its writes to shared memory.
  virtual void barrier(emit::Builder &builder) = 0;
  /// The value of the thread whose number differs from this one's in the bits of `mask`.
  virtual mlir::Value shuffleXor(emit::Builder &builder, mlir::Value value, int mask) = 0;
  /// Thread t of a subgroup adds to its vector of f32 the dot products of line `t % matrixSide` of `left` with the
  /// lines of `right` from `t / matrixSide * matrixShare` on. The whole subgroup must take part.
  virtual mlir::Value multiplyMatrices(emit::Builder &builder, Matrix left, Matrix right, mlir::Value sums) {
    throw std::logic_error("the target has no matrix instructions");
  }
};

struct Workgroup {
  int64_t size;
  /// If so, `size` is a multiple of 128, and therefore of any subgroup's.
  bool shuffles = false;
};

struct Source {
  mlir::ModuleOp module;
  /// Its part of runtime::DeviceNeeds.
  int64_t features;
};

/// As runtime::DeviceImage.
struct Image {
  std::string name, code;
};

class Backend {
public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual const Description &getDescription() const = 0;
  /// Starts a kernel in an empty module.
  virtual std::unique_ptr<Primitives> beginKernel(mlir::ModuleOp module, Workgroup workgroup) const = 0;
  /// The modules are used up.
  [[nodiscard]] virtual std::vector<Image> compile(llvm::ArrayRef<Source> kernels) const = 0;
};

} // namespace onnxrule::gpu

// A model's distinct kernels, and the launches that refer to them.
#pragma once

#include "gen/stage/Program.h"
#include "runtime/DeviceAbi.h"
#include "targets/emit/Duplicates.h"
#include "targets/gpu/Backend.h"

namespace onnxrule::gpu {

/// The most steps of a loop, or points of a grid, whose count is known only at run time. They are counted in 32 bits.
constexpr int64_t maxExtent = int64_t{1} << 30;

struct Kernel {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  Workgroup workgroup;
  int64_t argumentCount = 0, writeCount = 0, readCount = 0;
  runtime::DeviceNeeds needs{};
};

/// What the host needs to run a kernel.
struct Launch {
  /// The address of runtime::DeviceStatus, as an argument.
  struct Status {};

  size_t kernel = 0;
  std::vector<std::variant<stage::Expr, stage::Tensor *, Status>> arguments;
  std::vector<stage::Tensor *> writes, reads;
  /// 0 where this is not the variant for the sizes at hand.
  stage::Expr groups = nullptr;
  /// What the kernel takes to be at most `maxExtent`.
  stage::Exprs extents;
  /// For `--emit scheduled`.
  std::string schedule;
};

class Kernels {
public:
  explicit Kernels(const Backend &backend);

  [[nodiscard]] const Backend &getBackend() const { return backend; }
  [[nodiscard]] const Description &getDevice() const { return backend.getDescription(); }
  mlir::OwningOpRef<mlir::ModuleOp> newModule();
  /// The number of the kernel, or of an earlier one with the same code.
  size_t add(Kernel kernel);
  /// Gives each kernel its features.
  std::vector<Image> compileAll();

private:
  const Backend &backend;
  mlir::MLIRContext context;
  emit::Duplicates duplicates;

public:
  std::vector<Kernel> kernels;
  std::vector<std::string> messages;
};

} // namespace onnxrule::gpu

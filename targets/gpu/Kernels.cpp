#include "targets/gpu/Kernels.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>
#include <mlir/IR/Iterators.h>
#include <mlir/IR/TypeUtilities.h>

namespace onnxrule::gpu {
namespace {

using runtime::DeviceNeeds;

/// Most 64-bit values end up unused, since their readers take the 32 bits that they were widened from.
void removeUnused(mlir::ModuleOp module) {
  module.walk<mlir::WalkOrder::PostOrder, mlir::ReverseIterator>([](mlir::Operation *op) {
    if (op->getNumResults() > 0 && op->getNumRegions() == 0 && mlir::isOpTriviallyDead(op))
      op->erase();
  });
}

int64_t featuresOf(mlir::ModuleOp module) {
  int64_t features = 0;
  module.walk([&](mlir::Operation *op) {
    for (mlir::Type result : op->getResultTypes()) {
      mlir::Type type = mlir::getElementTypeOrSelf(result);
      features |= (type.isInteger(8) ? DeviceNeeds::Int8 : 0) | (type.isInteger(16) ? DeviceNeeds::Int16 : 0) |
                  (type.isF16() ? DeviceNeeds::Float16 : 0) | (type.isF64() ? DeviceNeeds::Float64 : 0);
    }
  });
  return features;
}

} // namespace

Kernels::Kernels(const Backend &backend) : backend(backend), context(mlir::MLIRContext::Threading::DISABLED) {
  context.loadDialect<mlir::arith::ArithDialect, mlir::math::MathDialect, mlir::scf::SCFDialect,
                      mlir::vector::VectorDialect>();
}

mlir::OwningOpRef<mlir::ModuleOp> Kernels::newModule() {
  return mlir::ModuleOp::create(mlir::UnknownLoc::get(&context));
}

size_t Kernels::add(Kernel kernel) {
  mlir::Operation *first = duplicates.findOrAdd(*kernel.module);
  if (first != *kernel.module)
    return llvm::find_if(kernels, [&](const Kernel &each) { return *each.module == first; }) - kernels.begin();
  kernels.push_back(std::move(kernel));
  return kernels.size() - 1;
}

std::vector<Image> Kernels::compileAll() {
  std::vector<Source> sources;
  for (Kernel &kernel : kernels) {
    removeUnused(*kernel.module);
    kernel.needs.features = featuresOf(*kernel.module);
    sources.push_back({*kernel.module, kernel.needs.features});
  }
  return backend.compile(sources);
}

} // namespace onnxrule::gpu

#include "targets/emit/Duplicates.h"

namespace onnxrule::emit {

mlir::Operation *Duplicates::findOrAdd(mlir::Operation *kernel) {
  llvm::hash_code hash(0);
  kernel->getRegion(0).walk(
      [&](mlir::Operation *inner) { hash = llvm::hash_combine(hash, inner->getName(), inner->hashProperties()); });
  auto [first, last] = byHash.equal_range(hash);
  for (auto &[key, earlier] : llvm::make_range(first, last))
    if (mlir::OperationEquivalence::isRegionEquivalentTo(&earlier->getRegion(0), &kernel->getRegion(0),
                                                         mlir::OperationEquivalence::IgnoreLocations))
      return earlier;
  byHash.emplace(hash, kernel);
  return kernel;
}

} // namespace onnxrule::emit

// Finds kernels with the same code, so that each is compiled once.
#pragma once

#include <mlir/IR/Operation.h>

#include <unordered_map>

namespace onnxrule::emit {

class Duplicates {
public:
  /// An earlier operation whose first region equals this one's, or else this one, which is then remembered.
  mlir::Operation *findOrAdd(mlir::Operation *kernel);

private:
  std::unordered_multimap<size_t, mlir::Operation *> byHash;
};

} // namespace onnxrule::emit

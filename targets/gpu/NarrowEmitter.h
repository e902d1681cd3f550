// Does index arithmetic in 32 bits wherever that gives the same result, since GPUs take several instructions for 64.
#pragma once

#include "targets/emit/Emitter.h"

namespace onnxrule::gpu {

class NarrowEmitter : public emit::Emitter {
public:
  using Emitter::Emitter;

  /// The low 32 bits of an i64.
  mlir::Value narrow(stage::Expr expr);
  /// A new index with this value, which the caller knows to be below `extent`.
  stage::Expr asIndex(stage::Expr value, stage::Expr extent);
  /// The same for a value that may be too large, and then counts as the last. So a thread past the edge of a grid reads
  /// only valid elements, and reaches the same barriers as the others.
  stage::Expr clampedIndex(stage::Expr value, stage::Expr extent);

protected:
  mlir::Value emitNew(stage::Expr expr) override;
  emit::Values emitBounds(stage::Expr index, stage::Expr from, stage::Expr to) override;
  mlir::Value widen(mlir::Value value);
  /// Whether the host can compute it before the launch.
  bool isUniform(stage::Expr expr);

  /// What the host must find to be at most `maxExtent`.
  stage::Exprs limited;

private:
  /// A bound on the absolute value of an i64. An extent that the host knows is taken to be small, and checked there.
  double magnitudeOf(stage::Expr expr, bool isExtent = false);
  double boundByOperands(stage::Expr expr, bool isExtent);
  bool fits(stage::Expr expr);
  bool isNarrowOperation(stage::Expr expr);
  mlir::Value narrowNew(stage::Expr expr);
  mlir::Value applyNarrow(stage::Expr expr);

  llvm::DenseMap<stage::Expr, double> magnitudes;
};

} // namespace onnxrule::gpu

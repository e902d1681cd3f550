// Tiles of 16-bit factors, which subgroups multiply with the device's matrix instructions.
#include "targets/gpu/Products.h"

namespace onnxrule::gpu {

using namespace stage;

Expr asHalves(Expr factor) {
  if (factor->type != DType::F32)
    return nullptr;
  if (factor->op == Op::Cast)
    return isHalf(factor->operands[0]->type) ? factor->operands[0] : nullptr;
  // Padding.
  if (factor->op == Op::Select && factor->operands[2] == zero(DType::F32))
    if (Expr inside = asHalves(factor->operands[1]))
      return select(factor->operands[0], inside, zero(inside->type));
  return nullptr;
}

// A subgroup has a block of `threadRows` by `threadColumns / matrixShare` matrices.
MatrixEmitter::MatrixEmitter(KernelEmitter &kernel, Tile tile) : TileEmitter(kernel, tile) {
  Expr subgroup = floorDiv(kernel.getThread(), intConst(matrixThreads));
  int64_t width = tile.threadColumns / matrixShare * matrixSide;
  Expr across = intConst(tile.columns / width);
  firstRow = mul(floorDiv(subgroup, across), intConst(tile.threadRows * matrixSide));
  firstColumn = mul(mod(subgroup, across), intConst(width));
}

Expr MatrixEmitter::rowInTile(Expr number) const {
  return add(add(firstRow, mul(number, intConst(matrixSide))), mod(kernel.getThread(), intConst(matrixSide)));
}

Expr MatrixEmitter::columnQuad(int64_t number) const {
  constexpr int64_t quadsInShare = matrixShare / quad;
  Expr share = mod(floorDiv(kernel.getThread(), intConst(matrixSide)), intConst(matrixSide / matrixShare));
  return add(add(floorDiv(firstColumn, intConst(quad)), mul(share, intConst(quadsInShare))),
             intConst(number / quadsInShare * matrixSide / quad + number % quadsInShare));
}

Exprs MatrixEmitter::accumulate(ExprSpan sums, Panel &left, Panel &right) {
  Exprs totals(sums.begin(), sums.end());
  for (int64_t line = 0; line < left.getDepth(); line += matrixSide) {
    auto own = totals.begin();
    for (int64_t row = 0; row < tile.threadRows; ++row) {
      for (int64_t column = 0; column < tile.threadColumns / matrixShare; ++column) {
        Exprs next = kernel.multiplyMatrices(left.matrixAt(line, add(firstRow, intConst(row * matrixSide))),
                                             right.matrixAt(line, add(firstColumn, intConst(column * matrixSide))),
                                             {own, matrixShare});
        own = llvm::copy(next, own);
      }
    }
  }
  return totals;
}

} // namespace onnxrule::gpu

#include "targets/gpu/NarrowEmitter.h"

#include "targets/gpu/Kernels.h"
#include "targets/kernels/Structure.h"

#include <mlir/Dialect/Arith/IR/Arith.h>

#include <cmath>

namespace onnxrule::gpu {

using namespace stage;
using mlir::Value;
namespace arith = mlir::arith;

namespace {

constexpr double largestNarrow = std::numeric_limits<int32_t>::max();
/// Tells the low half from other values that are cached for an expression.
constexpr uintptr_t narrowTag = 32;

double magnitudeOfRange(Range range) {
  return std::max(std::fabs(static_cast<double>(range.low)), std::fabs(static_cast<double>(range.high)));
}

} // namespace

Value NarrowEmitter::widen(Value value) { return arith::ExtSIOp::create(builder, builder.getI64Type(), value); }

bool NarrowEmitter::isUniform(Expr expr) {
  bool uniform = !expr->hasLoop && !expr->hasCheck &&
                 llvm::none_of(expr->freeVars, [&](Expr var) { return var->op == Op::Index || isBound(var); });
  if (uniform && expr->readsData)
    walk(expr, [&](Expr node) { return uniform &= node->op != Op::Load; });
  return uniform;
}

double NarrowEmitter::magnitudeOf(Expr expr, bool isExtent) {
  double bound = magnitudeOfRange(expr->range);
  if (bound <= maxExtent)
    return bound;
  bool isDim = expr->op == Op::Var && !expr->readsData && expr->isExact;
  bool isShare = expr->op == Op::FloorDiv && isConst(expr->operands[1]);
  if ((isExtent || isDim) && !isShare && expr->range.low >= 0 && !isConst(expr) && isUniform(expr)) {
    if (!std::ranges::contains(limited, expr))
      limited.push_back(expr);
    return magnitudes[expr] = maxExtent;
  }
  if (auto known = magnitudes.find(expr); known != magnitudes.end() && !(isExtent && isShare))
    return known->second;
  bound = std::min(bound, boundByOperands(expr, isExtent));
  return magnitudes[expr] = bound;
}

double NarrowEmitter::boundByOperands(Expr expr, bool isExtent) {
  auto of = [&](size_t position) { return magnitudeOf(expr->operands[position]); };
  auto fold = [&](auto combine) {
    double result = of(0);
    for (size_t position = 1; position < expr->operands.size(); ++position)
      result = combine(result, of(position));
    return result;
  };
  switch (expr->op) {
  case Op::Index:
    return magnitudeOf(extentOf(expr), /*isExtent=*/true);
  case Op::Add:
    return fold(std::plus());
  case Op::Mul:
    return fold(std::multiplies());
  case Op::FloorDiv:
    return std::ceil(magnitudeOf(expr->operands[0], isExtent) /
                     static_cast<double>(std::max<int64_t>(expr->operands[1]->range.low, 1)));
  case Op::Mod:
    return expr->operands[0]->range.low >= 0 ? std::min(of(0), of(1)) : of(1);
  case Op::Min:
    if (expr->range.low >= 0)
      return std::min(of(0), of(1));
    [[fallthrough]];
  case Op::Max:
    return std::max(of(0), of(1));
  case Op::Select:
    return std::max(of(1), of(2));
  case Op::Check:
    return of(1);
  default:
    return HUGE_VAL;
  }
}

bool NarrowEmitter::fits(Expr expr) { return expr->type == DType::I64 && magnitudeOf(expr) <= largestNarrow; }

bool NarrowEmitter::isNarrowOperation(Expr expr) {
  switch (expr->op) {
  case Op::FloorDiv:
  case Op::Mod:
  case Op::Min:
  case Op::Max:
  case Op::Lt:
  case Op::Le:
  case Op::Eq:
  case Op::Broadcast:
    return llvm::all_of(expr->operands, [&](Expr operand) { return fits(operand); });
  default:
    return false;
  }
}

Value NarrowEmitter::narrow(Expr expr) {
  return memoize(expr, narrowTag, [&] { return narrowNew(expr); });
}

Value NarrowEmitter::applyNarrow(Expr expr) {
  emit::Values operands;
  for (Expr operand : expr->operands)
    operands.push_back(operand->type == DType::I64 ? narrow(operand) : emit(operand));
  return emit::emitOperation(builder, expr, operands);
}

Value NarrowEmitter::narrowNew(Expr expr) {
  if (isConst(expr))
    return emit(intConst(static_cast<int32_t>(expr->bits), DType::I32));
  // The terms that stay the same in the innermost loop are summed outside it, and neighbours share all but a constant.
  if (expr->op == Op::Add && expr->operands.size() > 2) {
    Expr last = isConst(expr->operands.back())
                    ? expr->operands.back()
                    : *std::ranges::max_element(expr->operands, {}, [&](Expr term) { return depthOf(term); });
    if (Expr others = sub(expr, last); others->op == Op::Add && others->operands.size() < expr->operands.size()) {
      Value start = narrow(others);
      return arith::AddIOp::create(builder, start, narrow(last));
    }
  }
  // The low bits of these depend only on those of their operands.
  if (expr->op == Op::Add || expr->op == Op::Mul || expr->op == Op::Select || isNarrowOperation(expr))
    return applyNarrow(expr);
  Value wide = emit(expr);
  if (auto extension = wide.getDefiningOp<arith::ExtSIOp>(); extension && extension.getIn().getType().isInteger(32))
    return extension.getIn();
  return arith::TruncIOp::create(builder, builder.getI32Type(), wide);
}

Value NarrowEmitter::emitNew(Expr expr) {
  if (isNarrowOperation(expr))
    return expr->type == DType::I64 ? widen(narrow(expr)) : applyNarrow(expr);
  if ((expr->op == Op::Add || expr->op == Op::Mul || expr->op == Op::Select) && fits(expr))
    return widen(narrow(expr));
  if (expr->op == Op::Cast && fits(expr->operands[0]))
    return emit::emitCast(builder, narrow(expr->operands[0]), DType::I32, expr->type);
  return Emitter::emitNew(expr);
}

emit::Values NarrowEmitter::emitBounds(Expr index, Expr from, Expr to) {
  if (!fits(index) || !fits(from) || !fits(to))
    return Emitter::emitBounds(index, from, to);
  return {narrow(from), narrow(to), narrow(intConst(1))};
}

Expr NarrowEmitter::asIndex(Expr value, Expr extent) {
  if (isConst(value))
    return value;
  Expr index = newIndex(extent);
  bind(index, fits(index) ? widen(narrow(value)) : emit(value));
  return index;
}

Expr NarrowEmitter::clampedIndex(Expr value, Expr extent) {
  magnitudeOf(extent, /*isExtent=*/true);
  return isTrue(lessThan(value, extent)) ? value : asIndex(minimum(value, sub(extent, intConst(1))), extent);
}

} // namespace onnxrule::gpu

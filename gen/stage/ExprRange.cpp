// Interval analysis of integer expressions.
#include "gen/stage/ExprInternal.h"

#include <algorithm>

namespace onnxrule::stage {
namespace {

constexpr Range everything;
/// Leaves room to add exact values and scale them by strides without overflow.
constexpr int64_t exactLimit = int64_t{1} << 53;

bool isInfinite(int64_t bound) { return bound == everything.low || bound == everything.high; }

int64_t saturatingAdd(int64_t a, int64_t b, int64_t outward) {
  int64_t sum = 0;
  if (a == outward || b == outward)
    return outward;
  if (__builtin_add_overflow(a, b, &sum))
    return a < 0 ? everything.low : everything.high;
  return sum;
}

int64_t saturatingMul(int64_t a, int64_t b) {
  int64_t result = 0;
  if (a == 0 || b == 0)
    return 0;
  if (isInfinite(a) || isInfinite(b) || __builtin_mul_overflow(a, b, &result))
    return (a < 0) != (b < 0) ? everything.low : everything.high;
  return result;
}

Range hull(Range a, Range b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

Range quotientRange(Range dividend, Range divisor) {
  if (divisor.low < 0)
    return everything;
  int64_t least = std::max<int64_t>(divisor.low, 1);
  int64_t most = std::max<int64_t>(divisor.high, 1);
  auto divide = [](int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); };
  Range result{divide(dividend.low, dividend.low < 0 ? least : most),
               divide(dividend.high, dividend.high < 0 ? most : least)};
  return {dividend.low == everything.low ? everything.low : result.low,
          dividend.high == everything.high ? everything.high : result.high};
}

/// The range that the result would have if the type were unbounded.
Range idealRange(const Node &node) {
  auto of = [&](size_t position) { return node.operands[position]->range; };
  auto combine = [&](auto merge) {
    Range result = of(0);
    for (size_t position = 1; position < node.operands.size(); ++position)
      result = merge(result, of(position));
    return result;
  };
  switch (node.op) {
  case Op::Const:
    return {static_cast<int64_t>(node.bits), static_cast<int64_t>(node.bits)};
  case Op::Var:
    return node.range;
  case Op::Index:
    return {0, std::clamp<int64_t>(of(0).high, 1, exactLimit) - 1};
  case Op::Add:
    return combine([](Range a, Range b) { return a + b; });
  case Op::Sub:
    return of(0) + of(1) * Range{-1, -1};
  case Op::Mul:
    return combine([](Range a, Range b) { return a * b; });
  case Op::FloorDiv:
    return quotientRange(of(0), of(1));
  case Op::Mod:
    if (of(1).low < 0)
      return everything;
    return {0, std::min(std::max<int64_t>(of(1).high, 1) - 1, of(0).low >= 0 ? of(0).high : everything.high)};
  case Op::Min:
    return {std::min(of(0).low, of(1).low), std::min(of(0).high, of(1).high)};
  case Op::Max:
    return {std::max(of(0).low, of(1).low), std::max(of(0).high, of(1).high)};
  case Op::Abs:
    return of(0).low == everything.low ? everything : Range{0, std::max(-of(0).low, of(0).high)};
  case Op::And:
    return of(1).low >= 0 ? Range{0, of(1).high} : everything;
  case Op::Select:
    return hull(of(1), of(2));
  case Op::Broadcast:
    return {std::max<int64_t>(combine(hull).low, 0), combine(hull).high};
  case Op::Check:
    return of(1);
  case Op::Cast:
    return of(0);
  default:
    return everything;
  }
}

} // namespace

Range operator+(Range left, Range right) {
  return {saturatingAdd(left.low, right.low, everything.low), saturatingAdd(left.high, right.high, everything.high)};
}

Range operator*(Range left, Range right) {
  auto [low, high] = std::minmax({saturatingMul(left.low, right.low), saturatingMul(left.low, right.high),
                                  saturatingMul(left.high, right.low), saturatingMul(left.high, right.high)});
  return {low, high};
}

Range rangeOfType(DType type) {
  if (type == DType::Bool)
    return {0, 1};
  if (!isInteger(type) || bitWidth(type) == 64)
    return everything;
  int64_t count = int64_t{1} << bitWidth(type);
  return isSigned(type) ? Range{-count / 2, count / 2 - 1} : Range{0, count - 1};
}

void inferRange(Node &node) {
  // A Range cannot describe the upper half of u64.
  if ((!isInteger(node.type) && node.type != DType::Bool) || node.type == DType::U64) {
    node.range = everything;
    return;
  }
  Range ideal = idealRange(node);
  Range limits = rangeOfType(node.type);
  bool isArithmetic = node.op == Op::Add || node.op == Op::Mul || node.op == Op::Sub;
  bool keepsExactness = isArithmetic || node.op == Op::FloorDiv || node.op == Op::Mod || node.op == Op::Min ||
                        node.op == Op::Max || node.op == Op::Select || node.op == Op::Broadcast;
  bool isOverDims = keepsExactness && !node.readsData && std::ranges::all_of(node.operands, [](Expr operand) {
                      return operand->isExact || operand->type == DType::Bool;
                    });
  bool mayWrap = ideal.low < limits.low || ideal.high > limits.high ||
                 (isArithmetic && !isOverDims && (isInfinite(ideal.low) || isInfinite(ideal.high)));
  node.range = mayWrap ? limits : ideal;
  node.isExact =
      node.type == DType::I64 && (isOverDims || (node.range.low >= -exactLimit && node.range.high <= exactLimit));
}

} // namespace onnxrule::stage

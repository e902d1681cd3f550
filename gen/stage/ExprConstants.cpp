// The value of each operation on constants.
#include "gen/stage/ExprInternal.h"

#include <bit>
#include <cmath>
#include <stdexcept>

namespace onnxrule::stage {
namespace {

[[noreturn]] void unsupported(Op op, DType type) {
  throw std::logic_error(std::string(nameOf(op)) + " is not defined on " + std::string(nameOf(type)));
}

double floatOf(Expr constant) { return std::bit_cast<double>(constant->bits); }

/// Doubles hold the exact result of these f32 operations closely enough that rounding twice changes nothing.
Expr foldFloats(Op op, double a, double b, DType type) {
  switch (op) {
  case Op::Add:
    return floatConst(a + b, type);
  case Op::Sub:
    return floatConst(a - b, type);
  case Op::Mul:
    return floatConst(a * b, type);
  case Op::Div:
    return floatConst(a / b, type);
  case Op::Rem:
    return floatConst(std::fmod(a, b), type);
  case Op::Min:
    return floatConst(a < b || std::isnan(a) ? a : b, type);
  case Op::Max:
    return floatConst(a > b || std::isnan(a) ? a : b, type);
  case Op::Lt:
    return boolConst(a < b);
  case Op::Le:
    return boolConst(a <= b);
  case Op::Eq:
    return boolConst(a == b);
  default:
    unsupported(op, type);
  }
}

/// 128 bits hold both u64 and i64, and the quotient of the lowest i64 by -1.
using Wide = __int128;

Wide wideOf(Expr constant) {
  return isSigned(constant->type) ? Wide{static_cast<int64_t>(constant->bits)} : Wide{constant->bits};
}

Wide foldWide(Op op, Wide a, Wide b, DType type) {
  bool roundsDown = b != 0 && a % b != 0 && (a < 0) != (b < 0);
  bool shiftsOut = b < 0 || b >= bitWidth(type);
  switch (op) {
  case Op::Add:
    return a + b;
  case Op::Sub:
    return a - b;
  case Op::Mul:
    return Wide{static_cast<uint64_t>(a) * static_cast<uint64_t>(b)};
  case Op::Div:
    return b == 0 ? 0 : a / b;
  case Op::Rem:
    return b == 0 ? 0 : a % b;
  case Op::FloorDiv:
    return b == 0 ? a : a / b - (roundsDown ? 1 : 0);
  case Op::Mod:
    return b == 0 ? 0 : a % b + (roundsDown ? b : 0);
  case Op::Min:
    return a < b ? a : b;
  case Op::Max:
    return a < b ? b : a;
  case Op::And:
    return a & b;
  case Op::Or:
    return a | b;
  case Op::Xor:
    return a ^ b;
  case Op::Shl:
    return shiftsOut ? 0 : Wide{static_cast<uint64_t>(a) << b};
  case Op::Shr:
    return a >> (shiftsOut ? 127 : b);
  default:
    unsupported(op, type);
  }
}

Expr saturate(double value, DType type) {
  int digits = bitWidth(type) - (isSigned(type) ? 1 : 0);
  Wide limit = Wide{1} << digits;
  Wide lowest = isSigned(type) ? -limit : 0;
  Wide result = 0;
  if (value >= static_cast<double>(limit))
    result = limit - 1;
  else if (value <= static_cast<double>(lowest))
    result = lowest;
  else if (!std::isnan(value))
    result = static_cast<Wide>(value);
  return intConst(static_cast<int64_t>(result), type);
}

Expr narrowToHalf(float value, DType type) {
  if (type == DType::F16)
    return rawConst(type, std::bit_cast<uint16_t>(static_cast<_Float16>(value)));
  auto bits = std::bit_cast<uint32_t>(value);
  return rawConst(type, std::isnan(value) ? (bits >> 16) | 0x40 : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
}

Expr widenHalf(Expr half) {
  auto bits = static_cast<uint16_t>(half->bits);
  return floatConst(half->type == DType::F16 ? static_cast<float>(std::bit_cast<_Float16>(bits))
                                             : std::bit_cast<float>(uint32_t{bits} << 16),
                    DType::F32);
}

} // namespace

Expr foldUnary(Op op, Expr operand) {
  DType type = operand->type;
  if (type == DType::Bool && op == Op::Not)
    return boolConst(operand->bits == 0);
  if (isInteger(type)) {
    Wide value = wideOf(operand);
    if (op == Op::Not)
      return intConst(static_cast<int64_t>(~value), type);
    return intConst(static_cast<int64_t>(op == Op::Neg || (op == Op::Abs && value < 0) ? -value : value), type);
  }
  double value = floatOf(operand);
  switch (op) {
  case Op::Neg:
    return floatConst(-value, type);
  case Op::Abs:
    return floatConst(std::fabs(value), type);
  case Op::Sqrt:
    return floatConst(std::sqrt(value), type);
  case Op::Floor:
    return floatConst(std::floor(value), type);
  case Op::Ceil:
    return floatConst(std::ceil(value), type);
  case Op::Round:
    return floatConst(std::nearbyint(value), type);
  default:
    unsupported(op, type);
  }
}

Expr foldBinary(Op op, Expr left, Expr right) {
  if (isFloat(left->type))
    return foldFloats(op, floatOf(left), floatOf(right), left->type);
  Wide a = wideOf(left);
  Wide b = wideOf(right);
  if (op == Op::Lt || op == Op::Le || op == Op::Eq)
    return boolConst((op != Op::Eq && a < b) || (op != Op::Lt && a == b));
  return intConst(static_cast<int64_t>(foldWide(op, a, b, left->type)), left->type);
}

Expr foldCast(Expr value, DType type) {
  if (isHalf(value->type))
    return foldCast(widenHalf(value), type);
  if (isHalf(type))
    return narrowToHalf(static_cast<float>(floatOf(foldCast(value, DType::F32))), type);
  if (isFloat(value->type)) {
    if (type == DType::Bool)
      return boolConst(floatOf(value) != 0);
    return isFloat(type) ? floatConst(floatOf(value), type) : saturate(floatOf(value), type);
  }
  if (type == DType::Bool)
    return boolConst(value->bits != 0);
  if (isFloat(type))
    return floatConst(type == DType::F32 ? static_cast<float>(wideOf(value)) : static_cast<double>(wideOf(value)),
                      type);
  return intConst(static_cast<int64_t>(value->bits), type);
}

} // namespace onnxrule::stage

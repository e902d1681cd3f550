#include "targets/emit/Arithmetic.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>

#include <cmath>

namespace onnxrule::emit {

using mlir::Type;
using mlir::Value;
using stage::DType;
using stage::Expr;
using stage::Op;
namespace arith = mlir::arith;
using FloatTest = arith::CmpFPredicate;
using IntegerTest = arith::CmpIPredicate;

namespace {

constexpr auto mayContract = arith::FastMathFlags::contract;

Type withLanes(Type element, int64_t lanes) { return lanes == 1 ? element : mlir::VectorType::get({lanes}, element); }

/// Builds operations on values of one type and number of lanes.
class Operations {
public:
  Operations(Builder &builder, DType type, int64_t lanes) : b(builder), type(type), lanes(lanes) {}

  Value integer(int64_t value) { return emitConstant(b, stage::intConst(value, type), lanes); }
  Value real(double value) { return emitConstant(b, stage::floatConst(value, type), lanes); }
  Value select(Value condition, Value x, Value y) { return arith::SelectOp::create(b, condition, x, y); }
  Value test(FloatTest predicate, Value x, Value y) { return arith::CmpFOp::create(b, predicate, x, y); }
  Value test(IntegerTest predicate, Value x, Value y) { return arith::CmpIOp::create(b, predicate, x, y); }
  Value isNan(Value x) { return test(FloatTest::UNO, x, x); }

  template <typename SignedOp, typename UnsignedOp> Value bySign(Value x, Value y) {
    return isSigned(type) ? Value(SignedOp::create(b, x, y)) : Value(UnsignedOp::create(b, x, y));
  }

  /// x86 does the first select in one instruction, which already passes on a NaN in `x`.
  Value extreme(Op op, Value x, Value y, bool yMayBeNan) {
    Value result = select(test(op == Op::Min ? FloatTest::OLT : FloatTest::OGT, y, x), y, x);
    return yMayBeNan ? select(isNan(y), y, result) : result;
  }

  Value onFloats(Op op, Value x, Value y) {
    switch (op) {
    case Op::Add:
      return arith::AddFOp::create(b, x, y, mayContract);
    case Op::Sub:
      return arith::SubFOp::create(b, x, y, mayContract);
    case Op::Mul:
      return arith::MulFOp::create(b, x, y, mayContract);
    case Op::Div:
      return arith::DivFOp::create(b, x, y);
    case Op::Rem:
      return arith::RemFOp::create(b, x, y);
    case Op::Min:
    case Op::Max:
      return extreme(op, x, y, true);
    case Op::Neg:
      return arith::NegFOp::create(b, x);
    case Op::Abs:
      return mlir::math::AbsFOp::create(b, x);
    case Op::Sqrt:
      return mlir::math::SqrtOp::create(b, x);
    case Op::Floor:
      return mlir::math::FloorOp::create(b, x);
    case Op::Ceil:
      return mlir::math::CeilOp::create(b, x);
    case Op::Round:
      return mlir::math::RoundEvenOp::create(b, x);
    case Op::Lt:
      return test(FloatTest::OLT, x, y);
    case Op::Le:
      return test(FloatTest::OLE, x, y);
    case Op::Eq:
      return test(FloatTest::OEQ, x, y);
    default:
      unsupported(op);
    }
  }

  Value onIntegers(Op op, Value x, Value y) {
    switch (op) {
    case Op::Add:
      return arith::AddIOp::create(b, x, y);
    case Op::Sub:
      return arith::SubIOp::create(b, x, y);
    case Op::Mul:
      return arith::MulIOp::create(b, x, y);
    case Op::Min:
      return bySign<arith::MinSIOp, arith::MinUIOp>(x, y);
    case Op::Max:
      return bySign<arith::MaxSIOp, arith::MaxUIOp>(x, y);
    case Op::Abs:
      return select(test(IntegerTest::slt, x, integer(0)), onIntegers(Op::Sub, integer(0), x), x);
    case Op::And:
      return arith::AndIOp::create(b, x, y);
    case Op::Or:
      return arith::OrIOp::create(b, x, y);
    case Op::Xor:
      return arith::XOrIOp::create(b, x, y);
    case Op::Not:
      return arith::XOrIOp::create(b, x, integer(-1));
    case Op::Shl:
    case Op::Shr:
      return shift(op, x, y);
    case Op::Lt:
      return test(isSigned(type) ? IntegerTest::slt : IntegerTest::ult, x, y);
    case Op::Le:
      return test(isSigned(type) ? IntegerTest::sle : IntegerTest::ule, x, y);
    case Op::Eq:
      return test(IntegerTest::eq, x, y);
    case Op::Broadcast:
      return select(test(IntegerTest::eq, x, integer(1)), y, x);
    default:
      unsupported(op);
    }
  }

  Value divide(Expr node, Value x, Value y) {
    stage::Range dividend = node->operands[0]->range;
    stage::Range divisor = node->operands[1]->range;
    bool wantsQuotient = node->op == Op::Div || node->op == Op::FloorDiv;
    bool isNatural = !isSigned(type) || (dividend.low >= 0 && divisor.low >= 0);

    // Dividing by 0, or the lowest integer by -1, would trap. Dividing by 1 gives the right remainder for both.
    Value safe = y;
    if (divisor.low <= 0) {
      safe = select(test(IntegerTest::eq, y, integer(0)), integer(1), y);
      if (!isNatural)
        safe = select(test(IntegerTest::eq, y, integer(-1)), integer(1), safe);
    }
    // On SPIR-V, arith.remsi gives the lowest integer's remainder the wrong sign.
    auto signedRemainder = [&]() -> Value {
      return arith::SubIOp::create(b, x, arith::MulIOp::create(b, arith::DivSIOp::create(b, x, safe), safe));
    };
    Value remainder = isNatural ? Value(arith::RemUIOp::create(b, x, safe)) : signedRemainder();
    Value result = remainder;
    if (wantsQuotient) {
      result = isNatural ? Value(arith::DivUIOp::create(b, x, safe)) : arith::DivSIOp::create(b, x, safe);
      if (divisor.low <= 0 && (node->op == Op::Div || !isNatural))
        result =
            select(test(IntegerTest::eq, y, safe), result,
                   node->op == Op::Div ? onIntegers(Op::Mul, x, y)
                                       : select(test(IntegerTest::eq, y, integer(0)), x, onIntegers(Op::Mul, x, y)));
    }
    if (isNatural || node->op == Op::Div || node->op == Op::Rem)
      return result;
    Value signsDiffer = test(IntegerTest::slt, onIntegers(Op::Xor, remainder, y), integer(0));
    Value roundsDown = onIntegers(Op::And, signsDiffer, test(IntegerTest::ne, remainder, integer(0)));
    return select(roundsDown, onIntegers(Op::Add, result, wantsQuotient ? integer(-1) : y), result);
  }

  /// From this float type.
  Value saturate(Value x, DType to) {
    Operations result(b, to, lanes);
    int digits = bitWidth(to) - (isSigned(to) ? 1 : 0);
    double limit = std::ldexp(1, digits);
    Value lowest = real(isSigned(to) ? -limit : 0);
    Value raised = select(test(FloatTest::OGT, x, lowest), x, lowest);
    Value tooHigh = test(FloatTest::OGE, x, real(limit));
    Value inRange = select(tooHigh, lowest, raised);
    Value converted;
    if (bitWidth(to) < 32)
      converted = arith::TruncIOp::create(b, valueType(b, to, lanes),
                                          arith::FPToSIOp::create(b, valueType(b, DType::I32, lanes), inRange));
    else if (isSigned(to))
      converted = arith::FPToSIOp::create(b, valueType(b, to, lanes), inRange);
    else
      converted = arith::FPToUIOp::create(b, valueType(b, to, lanes), inRange);
    converted = select(tooHigh, result.integer(static_cast<int64_t>(~uint64_t{0} >> (64 - digits))), converted);
    return isSigned(to) ? select(isNan(x), result.integer(0), converted) : converted;
  }

private:
  Value shift(Op op, Value x, Value count) {
    Value last = integer(bitWidth(type) - 1);
    Value clamped = arith::MinUIOp::create(b, count, last);
    if (op == Op::Shr && isSigned(type))
      return arith::ShRSIOp::create(b, x, clamped);
    Value shifted = op == Op::Shl ? Value(arith::ShLIOp::create(b, x, clamped)) : arith::ShRUIOp::create(b, x, clamped);
    return select(test(IntegerTest::ule, count, last), shifted, integer(0));
  }

  [[noreturn]] void unsupported(Op op) const {
    throw std::logic_error(std::string(nameOf(op)) + " is not defined on " + std::string(nameOf(type)));
  }

  Builder &b;
  DType type;
  int64_t lanes;
};

/// bf16 is kept as its bits, since few targets convert it.
Value narrowToBf16(Builder &b, Value value) {
  int64_t lanes = lanesOf(value);
  Operations words(b, DType::U32, lanes);
  Value bits = arith::BitcastOp::create(b, valueType(b, DType::U32, lanes), value);
  Value high = arith::ShRUIOp::create(b, bits, words.integer(16));
  Value bias = words.onIntegers(Op::Add, words.onIntegers(Op::And, high, words.integer(1)), words.integer(0x7fff));
  Value rounded = arith::ShRUIOp::create(b, words.onIntegers(Op::Add, bits, bias), words.integer(16));
  Value quiet = words.onIntegers(Op::Or, high, words.integer(0x40));
  return arith::TruncIOp::create(b, valueType(b, DType::BF16, lanes), words.select(words.isNan(value), quiet, rounded));
}

} // namespace

Type valueType(mlir::Builder &builder, DType type, int64_t lanes) {
  return type == DType::Bool ? withLanes(builder.getI1Type(), lanes) : storageType(builder, type, lanes);
}

Type storageType(mlir::Builder &builder, DType type, int64_t lanes) {
  if (type == DType::F16)
    return withLanes(builder.getF16Type(), lanes);
  if (isFloat(type))
    return withLanes(type == DType::F32 ? builder.getF32Type() : builder.getF64Type(), lanes);
  return withLanes(builder.getIntegerType(8 * byteSize(type)), lanes);
}

int64_t lanesOf(Value value) {
  auto vector = mlir::dyn_cast<mlir::VectorType>(value.getType());
  return vector ? vector.getNumElements() : 1;
}

Value emitConstant(Builder &builder, Expr constant, int64_t lanes) {
  Type element = valueType(builder, constant->type);
  llvm::APInt bits(element.getIntOrFloatBitWidth(), constant->bits, false, true);
  mlir::TypedAttr value;
  if (auto number = asFloat(constant))
    value = builder.getFloatAttr(element, *number);
  else if (constant->type == DType::F16)
    value = builder.getFloatAttr(element, llvm::APFloat(llvm::APFloat::IEEEhalf(), bits));
  else
    value = builder.getIntegerAttr(element, bits);
  if (lanes > 1)
    value = mlir::DenseElementsAttr::get(mlir::VectorType::get({lanes}, element), mlir::Attribute(value));
  return arith::ConstantOp::create(builder, value);
}

Value splat(Builder &builder, Value value, int64_t lanes) {
  if (lanesOf(value) == lanes)
    return value;
  return mlir::vector::BroadcastOp::create(builder, withLanes(value.getType(), lanes), value);
}

Value emitCombine(Builder &builder, Op op, DType type, Value left, Value right) {
  Operations operations(builder, type, lanesOf(left));
  return isFloat(type) ? operations.onFloats(op, left, right) : operations.onIntegers(op, left, right);
}

Value emitCast(Builder &b, Value value, DType from, DType to) {
  int64_t lanes = lanesOf(value);
  Type result = valueType(b, to, lanes);
  if (to == DType::BF16)
    return narrowToBf16(b, value);
  if (from == DType::BF16) {
    Value wide = arith::ExtUIOp::create(b, valueType(b, DType::U32, lanes), value);
    return arith::BitcastOp::create(b, result,
                                    arith::ShLIOp::create(b, wide, Operations(b, DType::U32, lanes).integer(16)));
  }
  if (value.getType() == result)
    return value;
  bool widens = from == DType::Bool || bitWidth(to) > bitWidth(from);
  bool fromFloat = isFloat(from) || from == DType::F16;
  bool toFloat = isFloat(to) || to == DType::F16;
  if (fromFloat && toFloat)
    return widens ? Value(arith::ExtFOp::create(b, result, value)) : arith::TruncFOp::create(b, result, value);
  if (fromFloat)
    return Operations(b, from, lanes).saturate(value, to);
  if (toFloat)
    return isSigned(from) ? Value(arith::SIToFPOp::create(b, result, value))
                          : arith::UIToFPOp::create(b, result, value);
  if (!widens)
    return arith::TruncIOp::create(b, result, value);
  return isSigned(from) ? Value(arith::ExtSIOp::create(b, result, value)) : arith::ExtUIOp::create(b, result, value);
}

Value emitOperation(Builder &builder, Expr node, mlir::ValueRange operands) {
  DType type = node->operands.back()->type;
  if (type == DType::I64 && operands.back().getType().isInteger(32))
    type = DType::I32;
  int64_t lanes = lanesOf(operands.back());
  Operations operations(builder, type, lanes);
  Value first = operands[0];
  switch (node->op) {
  case Op::Select:
    return operations.select(first, operands[1], operands[2]);
  case Op::Cast:
    return emitCast(builder, first, type, node->type);
  case Op::Bitcast:
    return builder.createOrFold<arith::BitcastOp>(valueType(builder, node->type, lanes), first);
  default:
    break;
  }
  if (isFloat(type)) {
    if ((node->op == Op::Min || node->op == Op::Max) && !std::isnan(asFloat(node->operands[1]).value_or(NAN)))
      return operations.extreme(node->op, first, operands[1], false);
    return operations.onFloats(node->op, first, operands.back());
  }
  if (node->op == Op::Div || node->op == Op::Rem || node->op == Op::FloorDiv || node->op == Op::Mod)
    return operations.divide(node, first, operands[1]);
  if (operands.size() == 1)
    return operations.onIntegers(node->op, first, first);
  for (Value next : operands.drop_front())
    first = operations.onIntegers(node->op, first, next);
  return first;
}

} // namespace onnxrule::emit

#include "gen/stage/values/Scalars.h"

#include "gen/stage/values/Primitives.h"

#include <algorithm>

namespace onnxrule::stage {

namespace {

bool isNumber(DType type) { return isFloat(type) || isInteger(type) || isHalf(type) || type == DType::Bool; }
bool isComparison(Op op) { return op == Op::Lt || op == Op::Le || op == Op::Eq; }
std::string name(DType type) { return std::string(nameOf(type)); }

/// A literal as a type without arithmetic: 0 as any of them, and other integers as the narrow integers.
Expr narrowLiteral(Expr literal, DType type) {
  if (asInt(literal) == 0 || asFloat(literal) == 0.0)
    return zero(type);
  bool isNarrowInteger = type == DType::I4 || type == DType::U4 || type == DType::I2 || type == DType::U2;
  if (!isNarrowInteger || !asInt(literal))
    return nullptr;
  auto bits = static_cast<std::byte>(literal->bits & ((1U << bitWidth(type)) - 1));
  return constFromMemory(type, &bits);
}

/// Converts the literals that a choice is made from, so that nothing is computed in their wide type.
Expr castChoice(Expr value, DType type) {
  if (value->op == Op::Select && (isConst(value->operands[1]) || isConst(value->operands[2])))
    return select(value->operands[0], castChoice(value->operands[1], type), castChoice(value->operands[2], type));
  return cast(value, type);
}

/// Whether comparing in `type` would change a literal, as in `byte < 256`.
bool overflows(Value value, DType type) {
  return value.isWeak && isInteger(type) && bitWidth(type) < 64 && asInt(exprOf(value)) &&
         asInt(cast(exprOf(value), type)) != asInt(exprOf(value));
}

Expr floatModulo(Expr left, Expr right) {
  Expr remainder = binary(Op::Rem, left, right);
  Expr nought = zero(left->type);
  Expr signsDiffer = binary(Op::Xor, lessThan(remainder, nought), lessThan(right, nought));
  return select(both(negation(equal(remainder, nought)), signsDiffer), add(remainder, right), remainder);
}

} // namespace

ScalarType scalarTypeOf(Value value) {
  if (value.is(Kind::Text))
    return {DType::String};
  return {expect(value, Kind::Scalar).type, value.isWeak};
}

ScalarType common(ScalarType left, ScalarType right) {
  if (left == right)
    return left;
  left.type = widened(left.type);
  right.type = widened(right.type);
  if (left.isWeak && !right.isWeak)
    std::swap(left, right);
  if (!isNumber(left.type) || !isNumber(right.type)) {
    if (!right.isWeak)
      reject("values of types " + name(left.type) + " and " + name(right.type) + " do not go together");
    return left;
  }
  if (left.type == DType::Bool || right.type == DType::Bool)
    return left.type == DType::Bool ? right : left;
  if (isFloat(left.type) != isFloat(right.type))
    return isFloat(left.type) ? left : right;
  if (right.isWeak && !left.isWeak)
    return left;
  if (bitWidth(left.type) != bitWidth(right.type))
    return bitWidth(left.type) > bitWidth(right.type) ? left : right;
  return isUnsigned(left.type) ? left : right;
}

DType storedType(ScalarType type) { return type.isWeak && isFloat(type.type) ? DType::F32 : type.type; }

Value weak(Expr expr) { return scalarOfType(expr, {expr->type, true}); }

Value scalarOfType(Expr expr, ScalarType type) {
  Value result = scalar(expr);
  if (result.is(Kind::Scalar)) {
    result.type = type.type;
    result.isWeak = type.isWeak;
  }
  return result;
}

Expr exprOf(Value value) {
  if (value.is(Kind::Text))
    return stringConst(objectOf<std::string>(value));
  return &objectOf<Node>(expect(value, Kind::Scalar));
}

Expr convert(Value value, DType type) {
  Expr expr = exprOf(value);
  if (expr->type == type)
    return expr;
  if (isHalf(type) && expr->op == Op::Cast && expr->operands[0]->type == type)
    return expr->operands[0];
  if (isNumber(expr->type) && type == DType::Bool)
    return negation(equal(expr, zero(expr->type)));
  if (isNumber(expr->type) && isNumber(type))
    return value.isWeak && !isHalf(type) ? castChoice(expr, type) : cast(expr, type);
  if (expr->type == DType::String && isNumber(type))
    return stringToNumber(expr, type);
  if (isNumber(expr->type) && type == DType::String && !value.isWeak)
    return numberToString(expr);
  if (Expr literal = isNumber(expr->type) ? narrowLiteral(expr, type) : nullptr)
    return literal;
  reject("there is no conversion from " + name(expr->type) + " to " + name(type));
}

Expr indexOf(Value value) {
  Expr expr = exprOf(value);
  if (!isInteger(expr->type) && expr->type != DType::Bool)
    reject("expected an integer, but got a value of type " + name(expr->type));
  return cast(expr, DType::I64);
}

Exprs indicesFrom(Args values) {
  Exprs result;
  std::ranges::transform(values, std::back_inserter(result), indexOf);
  return result;
}

Expr conditionOf(Value value) {
  Expr expr = exprOf(value);
  if (expr->type != DType::Bool)
    reject("expected a bool, but got a value of type " + name(expr->type));
  return resolve(expr);
}

int64_t knownInteger(Value value, std::string_view what) {
  std::optional<int64_t> result = asInt(resolve(indexOf(value)));
  if (!result)
    reject(std::string(what) + " must be known when the model is compiled");
  return *result;
}

Value settle(Value value) {
  if (value.is(Kind::Scalar))
    return scalarOfType(resolve(exprOf(value)), scalarTypeOf(value));
  if (!isAggregate(value))
    return value;
  Values parts;
  std::ranges::transform(partsOf(value), std::back_inserter(parts), settle);
  return withParts(value, std::move(parts));
}

bool isKnown(Value value) {
  switch (value.kind) {
  case Kind::Scalar:
    return isConst(resolve(exprOf(value)));
  case Kind::Tensor:
    return tensorOf(value)->isKnown;
  case Kind::List:
  case Kind::Tuple:
  case Kind::Record:
    return std::ranges::all_of(partsOf(value), [](Value part) { return part.isNone() || isKnown(part); });
  case Kind::Text:
  case Kind::Function:
  case Kind::Type:
  case Kind::Types:
  case Kind::Graph:
  case Kind::Description:
    return true;
  default:
    return false;
  }
}

bool holds(Value condition) {
  if (hasItems(condition))
    return std::ranges::all_of(partsOf(condition), holds);
  return isTrue(conditionOf(condition));
}

Value arithmetic(Op op, Value left, Value right) {
  ScalarType type = common(scalarTypeOf(left), scalarTypeOf(right));
  type.type = widened(type.type);
  if (isComparison(op) && (overflows(left, type.type) || overflows(right, type.type)))
    type.type = DType::I64;
  if (type.type == DType::Bool) {
    if (op == Op::Min || op == Op::Max)
      op = op == Op::Min ? Op::And : Op::Or;
    else if (op != Op::And && op != Op::Or && op != Op::Xor && op != Op::Eq)
      type = {DType::I64, true};
  }

  Expr first = convert(left, type.type);
  Expr second = convert(right, type.type);
  if (type.type == DType::String && (op == Op::Lt || op == Op::Le))
    return scalar(binary(op, orderOfStrings(first, second), intConst(0)));
  if (!isNumber(type.type)) {
    if (op != Op::Eq)
      reject("there is no arithmetic on " + name(type.type));
    if (type.type != DType::String)
      return scalar(equal(bitcast(first, DType::U8), bitcast(second, DType::U8)));
  }
  if (isComparison(op))
    return scalar(binary(op, first, second));
  if (isFloat(type.type)) {
    if (op == Op::FloorDiv)
      return scalarOfType(unary(Op::Floor, binary(Op::Div, first, second)), type);
    if (op == Op::Mod)
      return scalarOfType(floatModulo(first, second), type);
    if (op == Op::And || op == Op::Or || op == Op::Xor || op == Op::Shl || op == Op::Shr)
      reject("there are no bit operations on " + name(type.type));
  }
  Expr result = binary(op, first, second);
  return scalarOfType(op == Op::Add ? abbreviate(result) : result, type);
}

Value arithmetic(Op op, Value operand) {
  ScalarType type = scalarTypeOf(operand);
  type.type = widened(type.type);
  if (!isNumber(type.type) || (op == Op::Not && isFloat(type.type)))
    reject("there is no " + std::string(nameOf(op)) + " of " + name(type.type));
  if (!isFloat(type.type)) {
    if (op == Op::Floor || op == Op::Ceil || op == Op::Round || (op == Op::Abs && !isSigned(type.type)))
      return operand;
    if (op == Op::Sqrt || (op == Op::Neg && type.type == DType::Bool))
      type = {op == Op::Sqrt ? DType::F64 : DType::I64, true};
  }
  return scalarOfType(unary(op, convert(operand, type.type)), type);
}

} // namespace onnxrule::stage

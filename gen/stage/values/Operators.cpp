// The language's operators.
#include "gen/stage/values/Tensors.h"

#include <algorithm>

namespace onnxrule::stage {

namespace {

/// Keeps a hostile attribute from filling the memory through `a..b`.
constexpr int64_t longestRange = int64_t{1} << 24;

bool isTensor(Value value) { return value.is(Kind::Tensor); }
bool isTypes(Value value) { return value.is(Kind::Type) || value.is(Kind::Types); }

Value liftUnary(Op op, Value operand) {
  return lift({&operand, 1}, [&](Args scalars) { return arithmetic(op, scalars[0]); });
}

} // namespace

Value lift(Args operands, Body apply) {
  if (std::ranges::any_of(operands, isTensor))
    return mapTensors(operands, apply);
  const Value *first = std::ranges::find_if(operands, hasItems);
  if (first == operands.end())
    return apply(operands);

  size_t length = partsOf(*first).size();
  for (Value operand : operands)
    if (hasItems(operand) && partsOf(operand).size() != length)
      fail("lists of " + std::to_string(length) + " and " + std::to_string(partsOf(operand).size()) +
           " items do not go together");
  Values results;
  for (size_t position = 0; position < length; ++position) {
    Values items;
    for (Value operand : operands)
      items.push_back(hasItems(operand) ? partsOf(operand)[position] : operand);
    results.push_back(lift(argsOf(items), apply));
  }
  return withParts(*first, std::move(results));
}

Value elementwise(Op op, Value left, Value right) {
  std::array operands = {left, right};
  return lift({operands.data(), 2}, [&](Args scalars) { return arithmetic(op, scalars[0], scalars[1]); });
}

Value operator+(Value left, Value right) { return elementwise(Op::Add, left, right); }
Value operator-(Value left, Value right) { return elementwise(Op::Sub, left, right); }
Value operator*(Value left, Value right) { return elementwise(Op::Mul, left, right); }
Value operator/(Value left, Value right) { return elementwise(Op::Div, left, right); }
Value operator%(Value left, Value right) { return elementwise(Op::Mod, left, right); }
Value operator&(Value left, Value right) { return elementwise(Op::And, left, right); }
Value operator^(Value left, Value right) { return elementwise(Op::Xor, left, right); }
Value operator<<(Value left, Value right) { return elementwise(Op::Shl, left, right); }
Value operator>>(Value left, Value right) { return elementwise(Op::Shr, left, right); }
Value operator<(Value left, Value right) { return elementwise(Op::Lt, left, right); }
Value operator<=(Value left, Value right) { return elementwise(Op::Le, left, right); }
Value operator>(Value left, Value right) { return right < left; }
Value operator>=(Value left, Value right) { return right <= left; }
Value floorDiv(Value left, Value right) { return elementwise(Op::FloorDiv, left, right); }
Value operator-(Value operand) { return liftUnary(Op::Neg, operand); }
Value operator~(Value operand) { return liftUnary(Op::Not, operand); }

Value operator|(Value left, Value right) {
  return isTypes(left) ? typeSet(typesOf(left) | typesOf(right)) : elementwise(Op::Or, left, right);
}

Value equal(Value left, Value right) {
  if (left.isNone() || right.isNone())
    return boolean(left.kind == right.kind);
  if (isTensor(left) || isTensor(right))
    return elementwise(Op::Eq, left, right);
  if (isAggregate(left) && isAggregate(right)) {
    if (partsOf(left).size() != partsOf(right).size())
      return boolean(false);
    Expr result = boolConst(true);
    for (size_t position = 0; position < partsOf(left).size(); ++position)
      result = both(result, conditionOf(equal(partsOf(left)[position], partsOf(right)[position])));
    return scalar(result);
  }
  if (isScalar(left) && isScalar(right) && !(left.is(Kind::Text) && right.is(Kind::Text)))
    return arithmetic(Op::Eq, left, right);
  if (left.kind != right.kind)
    reject(kindOf(left) + " cannot be compared with " + kindOf(right));
  return boolean(isIdentical(left, right));
}

Value notEqual(Value left, Value right) { return logicalNot(equal(left, right)); }

Value isIn(Value item, Value collection) {
  if (isTypes(collection))
    return boolean((typesOf(item) & ~typesOf(collection)) == 0);
  if (collection.is(Kind::Text))
    return boolean(textOf(collection).contains(textOf(item)));
  Expr result = boolConst(false);
  for (Value candidate : itemsOf(collection))
    result = either(result, conditionOf(candidate.is(Kind::Types) ? isIn(item, candidate) : equal(item, candidate)));
  return scalar(result);
}

Value concat(Value left, Value right) {
  if (hasItems(left))
    return withParts(left, expand({spread(left), spread(right)}));
  if (left.is(Kind::Template) || right.is(Kind::Template))
    return interpolate({left, right});
  std::array operands = {left, right};
  return lift({operands.data(), 2}, [](Args strings) {
    if (strings[0].is(Kind::Text) && strings[1].is(Kind::Text))
      return interpolate({strings[0], strings[1]});
    Exprs arguments = {convert(strings[0], DType::String), convert(strings[1], DType::String)};
    return scalar(hostCall("string_concat", DType::String, arguments));
  });
}

Value range(Value first, Value end) {
  int64_t from = knownInteger(first, "the start of a range");
  int64_t to = knownInteger(end, "the end of a range");
  if (to > from && static_cast<uint64_t>(to) - static_cast<uint64_t>(from) > longestRange)
    reject("a list would have more than " + std::to_string(longestRange) + " items");
  Values items;
  for (int64_t item = from; item < to; ++item)
    items.push_back(integer(item));
  return listOf(std::move(items));
}

Value logicalNot(Value operand) {
  return lift({&operand, 1}, [](Args bools) { return scalar(negation(conditionOf(bools[0]))); });
}

Value logicalAnd(Value left, Thunk right) {
  return isScalar(left) ? ifElse(left, {}, right, [] { return boolean(false); }) : left & right();
}

Value logicalOr(Value left, Thunk right) {
  return isScalar(left) ? ifElse(left, {}, [] { return boolean(true); }, right) : left | right();
}

Value orElse(Value value, Thunk fallback) { return value.isNone() ? fallback() : value; }

bool keeps(Value condition) { return knownInteger(scalar(conditionOf(condition)), "a filter") != 0; }

void verify(Value condition, Thunk message) {
  require(conditionOf(hasItems(condition) ? call(builtin::all, {condition}) : condition), message);
}

} // namespace onnxrule::stage

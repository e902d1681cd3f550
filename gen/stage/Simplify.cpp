// Builds scalar operations in their simplest form. Every float rule here is exact.
#include "gen/stage/ExprInternal.h"
#include "gen/stage/Polynomial.h"
#include "gen/stage/TablesByAge.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>

namespace onnxrule::stage {
namespace {

bool isCommutative(Op op) {
  return op == Op::Add || op == Op::Mul || op == Op::And || op == Op::Or || op == Op::Xor || op == Op::Eq ||
         op == Op::Min || op == Op::Max;
}

/// Whether `left + gap <= right` for all values of two integers.
bool provablyBelow(Expr left, Expr right, int64_t gap) {
  if (left->hasCheck || right->hasCheck)
    return false;
  if (left == right)
    return gap == 0;
  if (left->type == DType::U64)
    return false;
  if (left->range.high < right->range.low || (gap == 0 && left->range.high == right->range.low))
    return true;
  return left->isExact && right->isExact && (Polynomial(right) - Polynomial(left) - gap).isProvablyNonNegative();
}

Expr simplifyFloat(Op op, Expr left, Expr right) {
  std::optional<double> constant = asFloat(right);
  if (!constant)
    return (op == Op::Min || op == Op::Max) && left == right ? left : nullptr;
  bool isIdentity = ((op == Op::Mul || op == Op::Div) && *constant == 1) ||
                    (op == Op::Add && *constant == 0 && std::signbit(*constant)) ||
                    (op == Op::Sub && *constant == 0 && !std::signbit(*constant)) ||
                    (op == Op::Min && *constant == HUGE_VAL) || (op == Op::Max && *constant == -HUGE_VAL);
  if (isIdentity)
    return left;
  int exponent = 0;
  if (op == Op::Div && std::fabs(std::frexp(*constant, &exponent)) == 0.5 && std::abs(exponent) < 100)
    return mul(left, floatConst(1 / *constant, left->type));
  return nullptr;
}

Expr simplifyLogic(Op op, Expr left, Expr right) {
  if (op == Op::Min || op == Op::Max)
    return binary(op == Op::Min ? Op::And : Op::Or, left, right);
  if (op == Op::Eq)
    return negation(binary(Op::Xor, left, right));
  if (op == Op::Lt)
    return both(negation(left), right);
  if (op == Op::Le)
    return either(negation(left), right);
  if (op == Op::Xor)
    return isConst(right) ? (isTrue(right) ? negation(left) : left) : nullptr;
  if (op != Op::And && op != Op::Or)
    return nullptr;
  if (isConst(right))
    return isTrue(right) == (op == Op::And) ? left : right;
  if (left == right || (left->op == op && std::ranges::count(left->operands, right) != 0))
    return left;
  if (right->op == op && std::ranges::count(right->operands, left) != 0)
    return right;
  return left == negation(right) ? boolConst(op == Op::Or) : nullptr;
}

Expr simplifyEquality(Expr left, Expr right) {
  if (left == right && !left->hasCheck)
    return boolConst(true);
  if (!isInteger(left->type))
    return nullptr;
  if (provablyBelow(left, right, 1) || provablyBelow(right, left, 1))
    return boolConst(false);
  if (provablyBelow(left, right, 0) && provablyBelow(right, left, 0))
    return boolConst(true);
  if (!isConst(right))
    return nullptr;
  ExprSpan parts = left->operands;
  if (left->op == Op::Add && left->type == DType::I64 && isConst(parts.back()))
    return equal(sub(left, parts.back()), sub(right, parts.back()));
  if ((left->op == Op::Min && provablyBelow(right, parts[1], 1)) ||
      (left->op == Op::Max && provablyBelow(parts[1], right, 1)))
    return equal(parts[0], right);
  if (left->op == Op::Select && (isConst(parts[1]) || isConst(parts[2])))
    return select(parts[0], equal(parts[1], right), equal(parts[2], right));
  return nullptr;
}

Expr simplifyDivide(Op op, Expr left, Expr right) {
  if (asInt(right) == 1)
    return op == Op::Div || op == Op::FloorDiv ? left : zero(left->type);
  if (!left->isExact || !right->isExact || right->range.low < 0 || right->range.high == 0)
    return nullptr;
  if (op == Op::FloorDiv || op == Op::Mod)
    return simplifyDivision(op, left, right);
  if (right->range.low > 0 && provablyBelow(intConst(0), left, 0))
    return binary(op == Op::Div ? Op::FloorDiv : Op::Mod, left, right);
  return nullptr;
}

Expr simplifyPolynomial(Op op, Expr left, Expr right) {
  // Long chains of arithmetic on data would otherwise expand without bound.
  constexpr size_t maxTerms = 64;
  constexpr size_t maxDegree = 8;
  Polynomial a(left);
  Polynomial b(right);
  if (op != Op::Mul)
    return (op == Op::Add ? a + b : a - b).toExpr();
  if (a.getTerms().empty() || b.getTerms().empty() || isConst(right) ||
      (a.getTerms().size() * b.getTerms().size() <= maxTerms &&
       a.getTerms()[0].atoms.size() + b.getTerms()[0].atoms.size() <= maxDegree))
    return (a * b).toExpr();
  return nullptr;
}

Expr simplifyInteger(Op op, Expr left, Expr right) {
  switch (op) {
  case Op::Add:
  case Op::Sub:
  case Op::Mul:
    if (left->type == DType::I64)
      return simplifyPolynomial(op, left, right);
    return asInt(right) == (op == Op::Mul ? 1 : 0) ? left : nullptr;
  case Op::Div:
  case Op::Rem:
  case Op::FloorDiv:
  case Op::Mod:
    return simplifyDivide(op, left, right);
  case Op::Min:
  case Op::Max:
    if (provablyBelow(left, right, 0))
      return op == Op::Min ? left : right;
    if (provablyBelow(right, left, 0))
      return op == Op::Min ? right : left;
    return nullptr;
  case Op::Lt:
  case Op::Le:
    if (provablyBelow(left, right, op == Op::Lt ? 1 : 0))
      return boolConst(true);
    return provablyBelow(right, left, op == Op::Lt ? 0 : 1) ? boolConst(false) : nullptr;
  case Op::Or:
  case Op::Xor:
  case Op::Shl:
  case Op::Shr:
    return asInt(right) == 0 ? left : nullptr;
  default:
    return nullptr;
  }
}

Expr buildBinary(Op op, Expr left, Expr right) {
  DType type = left->type;
  Expr simpler = nullptr;
  if (isFloat(type))
    simpler = simplifyFloat(op, left, right);
  else if (type == DType::Bool)
    simpler = simplifyLogic(op, left, right);
  else
    simpler = op == Op::Eq ? simplifyEquality(left, right) : simplifyInteger(op, left, right);
  if (simpler != nullptr)
    return simpler;
  return intern(op, op == Op::Lt || op == Op::Le || op == Op::Eq ? DType::Bool : type, {left, right});
}

/// An index that can only be 0 stays a node, since its loop binds it, but counts as the constant.
Expr settled(Expr expr) { return expr->op == Op::Index && expr->range.high == 0 ? intConst(0) : expr; }

void requireSameType(Op op, Expr left, Expr right) {
  if (left->type != right->type)
    throw std::logic_error(std::string(nameOf(op)) + " of " + std::string(nameOf(left->type)) + " and " +
                           std::string(nameOf(right->type)));
}

/// Whether `otherwise` equals `then` wherever `condition` holds, as in `n == 0 ? 0 : 2 * n`.
bool agreesWhereTrue(Expr condition, Expr then, Expr otherwise) {
  if (condition->op != Op::Eq || then->type != DType::I64)
    return false;
  Expr left = condition->operands[0];
  Expr right = condition->operands[1];
  if ((then == left && otherwise == right) || (then == right && otherwise == left))
    return true;
  if (left->op != Op::Var || !isConst(right) || then->readsData || otherwise->readsData)
    return false;
  return substitute(then, {{left, right}}) == substitute(otherwise, {{left, right}});
}

/// Proofs and polynomials are slow, and the same few index expressions recur in every layer of a model.
auto &memo() {
  static auto *results = new std::array<TablesByAge<std::pair<uint32_t, uint32_t>>, static_cast<size_t>(Op::Eq) + 1>;
  return *results;
}

} // namespace

void forgetSimplifications() {
  for (auto &results : memo())
    results.clear();
}

void forgetScratchSimplifications() {
  for (auto &results : memo())
    results.clearScratch();
}

Expr unary(Op op, Expr operand) {
  operand = settled(operand);
  if (isConst(operand))
    return foldUnary(op, operand);
  DType type = operand->type;
  if (op == operand->op && (op == Op::Neg || op == Op::Not))
    return operand->operands[0];
  if (isInteger(type)) {
    if (op == Op::Neg)
      return sub(zero(type), operand);
    if (op == Op::Floor || op == Op::Ceil || op == Op::Round ||
        (op == Op::Abs && (isUnsigned(type) || operand->range.low >= 0)))
      return operand;
  }
  if (op == Op::Not && (operand->op == Op::Lt || operand->op == Op::Le) && isInteger(operand->operands[0]->type))
    return binary(operand->op == Op::Lt ? Op::Le : Op::Lt, operand->operands[1], operand->operands[0]);
  return intern(op, type, {operand});
}

Expr binary(Op op, Expr left, Expr right) {
  requireSameType(op, left, right);
  left = settled(left);
  right = settled(right);
  if (isConst(left) && isConst(right))
    return foldBinary(op, left, right);
  if (isCommutative(op) && (isConst(left) || (!isConst(right) && right->id < left->id)))
    std::swap(left, right);
  if (left->type != DType::I64)
    return buildBinary(op, left, right);

  auto &results = memo()[static_cast<size_t>(op)];
  std::array operands = {left, right};
  std::pair key(left->id, right->id);
  if (Expr found = results.lookup(operands, key))
    return found;
  return results.remember(operands, key, buildBinary(op, left, right));
}

Expr select(Expr condition, Expr then, Expr otherwise) {
  requireSameType(Op::Select, then, otherwise);
  then = settled(then);
  otherwise = settled(otherwise);
  if (isConst(condition))
    return isTrue(condition) ? then : otherwise;
  if (condition->op == Op::Not)
    return select(condition->operands[0], otherwise, then);
  if (then->op == Op::Select && then->operands[0] == condition)
    then = then->operands[1];
  if (otherwise->op == Op::Select && otherwise->operands[0] == condition)
    otherwise = otherwise->operands[2];
  if (!condition->hasCheck && (then == otherwise || agreesWhereTrue(condition, then, otherwise)))
    return otherwise;
  if (then->op == Op::Load && guardOf(then) == condition && otherwise == zero(then->type))
    return then;
  if (then->type == DType::Bool && isConst(then))
    return isTrue(then) ? either(condition, otherwise) : both(negation(condition), otherwise);
  if (then->type == DType::Bool && isConst(otherwise))
    return isTrue(otherwise) ? either(negation(condition), then) : both(condition, then);
  return intern(Op::Select, then->type, {condition, then, otherwise});
}

Expr cast(Expr value, DType type) {
  value = settled(value);
  if (value->type == type)
    return value;
  if (isConst(value))
    return foldCast(value, type);
  if ((isHalf(value->type) && type != DType::F32) || (isHalf(type) && value->type != DType::F32))
    return cast(cast(value, DType::F32), type);
  if (type == DType::Bool)
    return negation(equal(value, zero(value->type)));
  if (value->op == Op::Cast) {
    Expr source = value->operands[0];
    Range limits = rangeOfType(value->type);
    bool keptFloat = isFloat(value->type) && (isHalf(source->type) || source->type == DType::F32);
    bool keptInteger = isSigned(value->type) && source->type != DType::U64 &&
                       (isInteger(source->type) || source->type == DType::Bool) && source->range.low >= limits.low &&
                       source->range.high <= limits.high;
    if ((keptFloat && source->type == type) || keptInteger)
      return cast(source, type);
    // Masking keeps the value in its 32-bit lane, where narrowing and widening would each take a shuffle.
    if (source->type == DType::I32 && value->type == DType::U8 && type == DType::F32)
      return cast(binary(Op::And, source, intConst(0xff, DType::I32)), type);
  }
  return intern(Op::Cast, type, {value});
}

Expr bitcast(Expr value, DType type) {
  if (value->type == type)
    return value;
  if (value->op == Op::Bitcast)
    return bitcast(value->operands[0], type);
  if (value->type == DType::Bool)
    return bitcast(cast(value, DType::U8), type);
  if (type == DType::Bool)
    return cast(bitcast(value, DType::U8), type);
  if (!isConst(value))
    return intern(Op::Bitcast, type, {value});
  std::array<std::byte, 8> memory{};
  constToMemory(value, memory.data());
  return constFromMemory(type, memory.data());
}

Expr broadcastDim(Expr left, Expr right) {
  Exprs dims;
  for (Expr dim : {left, right}) {
    if (isFalse(equal(dim, intConst(1))) && (dim == left || !isConst(left) || asInt(left) == 1) &&
        (isConst(dim) || !isConst(right) || asInt(right) == 1))
      return dim;
    if (dim->op == Op::Broadcast)
      dims.insert(dims.end(), dim->operands.begin(), dim->operands.end());
    else if (asInt(dim) != 1)
      dims.push_back(dim);
  }
  std::ranges::sort(dims, byId);
  dims.erase(std::ranges::unique(dims).begin(), dims.end());
  // A dim that is 1 just when another is must equal it. Of such twins, as n and min(n, 512), the older is simpler.
  Exprs distinct;
  for (Expr dim : dims)
    if (std::ranges::none_of(distinct, [&](Expr kept) { return equal(kept, intConst(1)) == equal(dim, intConst(1)); }))
      distinct.push_back(dim);
  if (distinct.size() <= 1)
    return distinct.empty() ? intConst(1) : distinct[0];
  return intern(Op::Broadcast, DType::I64, distinct);
}

Expr check(Expr condition, Expr value, const Message &message) {
  if (isTrue(condition))
    return value;
  Exprs operands = {condition, value};
  operands.insert(operands.end(), message.arguments.begin(), message.arguments.end());
  return intern(Op::Check, value->type, operands, 0, message.text);
}

Expr hostCall(std::string_view function, DType result, ExprSpan arguments) {
  return intern(Op::Host, result, arguments, 0, function);
}

Expr product(ExprSpan factors) {
  Expr result = intConst(1);
  for (Expr factor : factors)
    result = mul(result, factor);
  return result;
}

Expr inBounds(ExprSpan indices, ExprSpan shape) {
  Expr result = boolConst(true);
  for (size_t axis = 0; axis < indices.size(); ++axis)
    result = both(result, both(atMost(intConst(0), indices[axis]), lessThan(indices[axis], shape[axis])));
  return result;
}

Expr rebuild(Expr node, ExprSpan operands) {
  switch (node->op) {
  case Op::Select:
    return select(operands[0], operands[1], operands[2]);
  case Op::Cast:
    return cast(operands[0], node->type);
  case Op::Bitcast:
    return bitcast(operands[0], node->type);
  case Op::Load:
    return load(node->tensor, operands.first(operands.size() - 1), operands.back());
  case Op::Check:
    return check(operands[0], operands[1], {std::string(node->text), Exprs(operands.begin() + 2, operands.end())});
  case Op::Host:
    return hostCall(node->text, node->type, operands);
  default:
    break;
  }
  if (operands.size() == 1)
    return unary(node->op, operands[0]);
  Expr result = operands[0];
  for (Expr operand : operands.subspan(1))
    result = node->op == Op::Broadcast ? broadcastDim(result, operand) : binary(node->op, result, operand);
  return result;
}

} // namespace onnxrule::stage

#include "gen/stage/values/Form.h"

#include "gen/stage/values/Tensors.h"

#include <algorithm>
#include <bit>

namespace onnxrule::stage {

namespace {

constexpr int mostRanksInLoop = 6;

[[noreturn]] void rejectMismatch(Value first, Value second) {
  auto spell = [](Value value) {
    return kindOf(value) + (isAggregate(value) ? " of " + std::to_string(partsOf(value).size()) : "");
  };
  reject("which of two values is meant (" + spell(first) + ", or " + spell(second) +
         ") must be known when the model is compiled");
}

} // namespace

void Form::open() {
  if (state != State::Fixed)
    return;
  if (isScalar(sample)) {
    state = State::Scalar;
    scalarType = scalarTypeOf(sample);
  } else if (isAggregate(sample)) {
    state = State::Aggregate;
    for (Value part : partsOf(sample))
      parts.emplace_back(part);
  } else if (isObject(sample)) {
    state = State::Object;
    outline = outlineOf(sample);
  }
}

void Form::loosen() {
  open();
  std::ranges::for_each(parts, &Form::loosen);
}

bool Form::include(Value value, const Region &source) {
  if (state == State::Fixed && isIdentical(sample, value))
    return false;
  bool changed = state == State::Fixed;
  open();
  if (state == State::Scalar && isScalar(value)) {
    ScalarType joined = common(scalarType, scalarTypeOf(value));
    return std::exchange(scalarType, joined) != joined || changed;
  }
  if (state == State::Aggregate && isAggregate(value) && partsOf(value).size() == parts.size()) {
    for (size_t position = 0; position < parts.size(); ++position)
      changed |= parts[position].include(partsOf(value)[position], source);
    return changed;
  }
  if (state != State::Object || !isObject(value))
    rejectMismatch(sample, value);

  Outline own = outline;
  Outline other = outlineOf(value);
  // Arithmetic on a tensor of f16 gives f32.
  if (own.isRankedTensor() && other.isRankedTensor() && own.type != other.type &&
      widened(own.type) == widened(other.type))
    own.type = other.type = DType::F32;
  Outline joined = join(own, other);
  joined.leave(source);
  return std::exchange(outline, joined) != joined || changed;
}

void Form::leave(const Region &inner) {
  outline.leave(inner);
  for (Form &part : parts)
    part.leave(inner);
}

void Form::limitRanks() {
  if (std::popcount(outline.ranks) > mostRanksInLoop)
    outline.ranks = anyRank;
  std::ranges::for_each(parts, &Form::limitRanks);
}

bool Form::hasOnlyScalars() const {
  return state != State::Object && std::ranges::all_of(parts, &Form::hasOnlyScalars);
}

void Form::flatten(Value value, Operands &operands) const {
  switch (state) {
  case State::Fixed:
    break;
  case State::Scalar:
    operands.emplace_back(convert(value, widened(scalarType.type)));
    break;
  case State::Aggregate:
    for (size_t position = 0; position < parts.size(); ++position)
      parts[position].flatten(partsOf(value)[position], operands);
    break;
  case State::Object:
    if (value.is(Kind::Tensor))
      value = toTensor(value, outline.type);
    if (!outline.isRankedTensor()) {
      operands.emplace_back(handleOf(value));
      break;
    }
    requireGraph("choosing between tensors at run time");
    for (size_t axis = 0; axis < outline.dims.size(); ++axis)
      if (outline.dims[axis] == nullptr)
        operands.emplace_back(tensorOf(value)->shape[axis]);
    operands.emplace_back(tensorOf(value));
  }
}

Value Form::build(const std::function<Expr(DType)> &nextScalar, Operands &operands) const {
  auto takeScalar = [&](DType type) { return std::get<Expr>(operands.emplace_back(nextScalar(type))); };
  if (state == State::Fixed)
    return sample;
  if (state == State::Scalar)
    return scalarOfType(takeScalar(widened(scalarType.type)), scalarType);
  if (state == State::Aggregate) {
    Values values;
    for (const Form &part : parts)
      values.push_back(part.build(nextScalar, operands));
    return withParts(sample, std::move(values));
  }
  if (!outline.isRankedTensor())
    return fromHandle(takeScalar(DType::I64), outline);
  Exprs shape = outline.dims;
  for (Expr &dim : shape)
    if (dim == nullptr)
      operands.emplace_back(dim = newDim("dim"));
  Tensor *tensor = newTensor(outline.type, shape, context().nodeName);
  operands.emplace_back(tensor);
  return tensorValue(tensor);
}

Value Form::instantiate(Operands &operands) const {
  return build([](DType type) { return newVar(type, "v"); }, operands);
}

Value Form::assemble(ExprSpan scalars) const {
  Operands taken;
  return build([&](DType) { return scalars[taken.size()]; }, taken);
}

Exprs scalarsOf(const Operands &operands) {
  Exprs result;
  for (const Operand &operand : operands)
    result.push_back(std::get<Expr>(operand));
  return result;
}

Value valuesOf(Vars vars) {
  Values values;
  for (Value *var : vars)
    values.push_back(*var);
  return tupleOf(std::move(values));
}

void assign(Vars vars, Value values) {
  const Value *next = partsOf(values).data();
  for (Value *var : vars)
    *var = *next++;
}

Message messageIn(const Region &inner, const RuleError &error) {
  return error.regionId == inner.firstId ? error.message : plainMessage(render(error.message));
}

} // namespace onnxrule::stage

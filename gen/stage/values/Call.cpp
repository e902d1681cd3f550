// What an operator's body and rewrite patterns see of a call.
#include "gen/stage/values/Call.h"

#include "gen/stage/values/Tensors.h"

#include <algorithm>
#include <bit>

namespace onnxrule::stage {

namespace {

/// The element type that the signature gives a result, if anything has settled it yet.
std::optional<DType> resultType(const Call &call, const Parameter &result) {
  if (std::optional<DType> *variable = findType(call.state, result.element.name))
    return *variable;
  if (!result.element.name.empty()) {
    Value attribute = call.attribute(result.element.name);
    return attribute.isNone() ? std::nullopt : std::optional(typeOf(attribute));
  }
  if (std::has_single_bit(result.element.types))
    return static_cast<DType>(std::countr_zero(result.element.types));
  return std::nullopt;
}

Value fitResult(Call &call, const Parameter &result, Value value) {
  if (value.isNone() || (isObject(value) && !value.is(Kind::Tensor)))
    return value;
  if (result.container != Container::Tensor)
    return toTensor(value);
  value = toTensor(value, resultType(call, result));
  if (std::optional<DType> *variable = findType(call.state, result.element.name))
    *variable = tensorOf(value)->type;
  return value;
}

Value attributesWhere(const Call::State &state, std::initializer_list<std::string_view> names, bool areNamed) {
  Aggregate result;
  for (size_t position = 0; position < state.attributes.size(); ++position) {
    std::string_view name = state.descriptor.attributes[position].name;
    if ((std::ranges::count(names, name) != 0) == areNamed) {
      result.names.push_back(name);
      result.items.push_back(state.attributes[position]);
    }
  }
  return {.kind = Kind::Record, .object = keep(std::move(result))};
}

} // namespace

Value Call::operand(size_t position) const { return state.operands[position]; }
Value Call::opset() const { return integer(state.opset); }
Value Call::outputCount() const { return integer(static_cast<int64_t>(state.outputCount)); }
Value Call::attributes(std::initializer_list<std::string_view> names) const {
  return attributesWhere(state, names, true);
}
Value Call::result() const { return state.results[0]; }

Value Call::attributesExcept(std::initializer_list<std::string_view> names) const {
  return attributesWhere(state, names, false);
}

Value Call::attribute(std::string_view name) const {
  auto declared = state.descriptor.attributes;
  auto found = std::ranges::find(declared, name, &AttributeDescriptor::name);
  if (found == declared.end())
    reject(std::string(state.descriptor.name) + " has no attribute `" + std::string(name) + "`");
  return state.attributes[found - declared.begin()];
}

Value Call::typeVariable(std::string_view name) const {
  std::optional<DType> *variable = findType(state, name);
  return variable != nullptr && *variable ? elementType(**variable) : none;
}

Value Call::bindType(std::string_view name, Value type) {
  TypeSet allowed = allowedTypes(state.descriptor, {name});
  if ((allowed & typesOf(type)) == 0)
    fail(messageOf(
        interpolate({text("the result would have type "), type, text(", but must have "), typeSet(allowed)})));
  *findType(state, name) = typeOf(type);
  return type;
}

void Call::shape(size_t result, Value dims) { state.shapes[result] = listOf(indicesFrom(itemsOf(dims))); }

Value Call::lowerElements(size_t result, Callback<Value> element) {
  const Parameter &parameter = state.descriptor.results[result];
  if (state.shapes[result].isNone())
    reject("`" + std::string(parameter.name) + "` has no shape yet");
  return lower(
      result, defineTensor(
                  {state.shapes[result]}, [&](Args index) { return element(index[0]); }, resultType(*this, parameter)));
}

Value Call::lower(size_t result, Value value) {
  const Parameter &parameter = state.descriptor.results[result];
  if (!parameter.isVariadic) {
    Value fitted = state.results[result] = fitResult(*this, parameter, value);
    if (Value declared = state.shapes[result];
        context().options.checkAllIndices && !declared.isNone() && fitted.is(Kind::Tensor)) {
      Value actual = field(fitted, "shape");
      verify(equal(actual, declared), [&] {
        return interpolate({text("`" + std::string(parameter.name) + "` is lowered with shape "), actual,
                            text(", but its rule gives it the shape "), declared});
      });
    }
    return fitted;
  }
  Values items;
  for (Value item : itemsOf(value))
    items.push_back(fitResult(*this, parameter, item));
  return state.results[result] = listOf(std::move(items));
}

void Call::lowerAll(Value value) {
  if (state.results.size() == 1 || !hasItems(value)) {
    lower(0, value);
    return;
  }
  // An older version may have fewer results than the operator that it calls.
  for (size_t result = 0; result < std::min(state.results.size(), partsOf(value).size()); ++result)
    lower(result, partsOf(value)[result]);
}

Value Call::listedOperand(size_t position) const {
  return position < state.listed.size() ? state.listed[position] : none;
}
bool Call::endsAt(size_t position) const { return state.listed.size() <= position; }

} // namespace onnxrule::stage

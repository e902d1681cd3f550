// Checks a call's operands and attributes against its operator's signature.
#include "gen/stage/values/Call.h"
#include "gen/stage/values/Tensors.h"

#include <algorithm>
#include <bit>

namespace onnxrule::stage {

namespace {

std::string quote(std::string_view name) { return "`" + std::string(name) + "`"; }

bool isLiteral(Value operand) { return isScalar(operand) || hasItems(operand); }

/// Unwraps or wraps an optional, so that a value that control flow made optional still serves.
Value fitContainer(const Parameter &parameter, Value operand) {
  Container wanted = parameter.container;
  if (wanted == Container::Any)
    return operand;
  Value fitted =
      call(wanted == Container::Optional || wanted == Container::OptionalSequence ? builtin::some : builtin::value_of,
           {operand});
  using enum Port::Kind;
  static const std::array<std::pair<std::vector<Port::Kind>, const char *>, 5> expected = {
      {{{Tensor}, "a tensor"},
       {{Sequence, Tensor}, "a sequence of tensors"},
       {{Optional, Tensor}, "an optional tensor"},
       {{Optional, Sequence, Tensor}, "an optional sequence"},
       {{Map}, "a map"}}};
  const auto &[nesting, name] = expected[static_cast<size_t>(wanted)];
  if (!isObject(fitted) || outlineOf(fitted).nesting != nesting)
    fail("operand " + quote(parameter.name) + " is " + kindOf(operand) + ", but must be " + name);
  return fitted;
}

void bindElement(Call::State &call, const Parameter &parameter, const ElementConstraint &constraint, DType type) {
  std::optional<DType> *bound = findType(call, constraint.name);
  TypeSet allowed = bound != nullptr && *bound ? setOf(**bound) : allowedTypes(call.descriptor, constraint);
  if ((allowed & setOf(type)) == 0)
    fail(messageOf(interpolate({text("operand " + quote(parameter.name) + " has type "), elementType(type),
                                text(", but must have "), typeSet(allowed)})));
  if (bound != nullptr)
    *bound = type;
}

/// The type that a rule's operand is converted to. Literals adopt the type of the tensors that share their type
/// variable, and f16 and bf16 follow an f32 that arithmetic made of them.
std::optional<DType> typeToFit(const Call::State &call, size_t position) {
  const ElementConstraint &constraint = parameterAt(call.descriptor, position)->element;
  Value operand = call.listed[position];
  for (size_t other = 0; other < call.listed.size() && !constraint.name.empty(); ++other) {
    if (!isObject(call.listed[other]) || parameterAt(call.descriptor, other)->element.name != constraint.name)
      continue;
    DType type = outlineOf(call.listed[other]).type;
    if (isLiteral(operand) || type == DType::F32)
      return type;
  }
  TypeSet allowed = allowedTypes(call.descriptor, constraint);
  if (isLiteral(operand) && std::has_single_bit(allowed))
    return static_cast<DType>(std::countr_zero(allowed));
  return std::nullopt;
}

void convertRuleOperands(Call::State &call) {
  for (bool literals : {false, true})
    for (size_t position = 0; position < call.listed.size(); ++position) {
      Value &operand = call.listed[position];
      if (literals ? isLiteral(operand) : operand.is(Kind::Tensor) && isHalf(tensorOf(operand)->type))
        operand = toTensor(operand, typeToFit(call, position));
    }
}

Value fitScalarAttribute(const AttributeDescriptor &attribute, Value value) {
  bool isNumber = value.is(Kind::Scalar) && value.type != DType::String;
  bool isWhole = isNumber && !isFloat(widened(value.type));
  switch (attribute.kind) {
  case AttributeKind::Int:
    if (isWhole)
      return weak(resolve(indexOf(value)));
    break;
  case AttributeKind::Float:
    if (isNumber)
      return weak(resolve(convert(value, DType::F64)));
    break;
  case AttributeKind::Bool:
    if (isWhole)
      return scalar(resolve(convert(value, DType::Bool)));
    break;
  case AttributeKind::String:
    if (!value.is(Kind::Text))
      break;
    if (!attribute.choices.empty() && std::ranges::count(attribute.choices, textOf(value)) == 0) {
      std::string choices;
      for (std::string_view choice : attribute.choices)
        choices += (choices.empty() ? "\"" : ", \"") + std::string(choice) + "\"";
      fail("attribute " + quote(attribute.name) + " is \"" + std::string(textOf(value)) + "\", but must be one of " +
           choices);
    }
    return value;
  case AttributeKind::Type:
    if (isWhole)
      return call(builtin::type_of, {value});
    if (value.is(Kind::Type) || value.is(Kind::Description))
      return value;
    break;
  case AttributeKind::Tensor:
    if (isLiteral(value) || value.is(Kind::Tensor))
      return toTensor(value);
    break;
  case AttributeKind::Graph:
    if (value.is(Kind::Graph))
      return value;
  }
  static constexpr std::array names = {"an integer", "a float", "0 or 1", "a string", "a type", "a tensor", "a graph"};
  fail(std::string(attribute.isList ? "each item of attribute " : "attribute ") + quote(attribute.name) + " must be " +
       names[static_cast<size_t>(attribute.kind)]);
}

Value fitAttribute(const AttributeDescriptor &attribute, Value value) {
  // ONNX writes "no type" as 0.
  if (attribute.kind == AttributeKind::Type && value.is(Kind::Scalar) && isFalse(exprOf(value)))
    value = none;
  if (value.isNone() && attribute.defaultValue != nullptr)
    value = attribute.defaultValue();
  if (value.isNone()) {
    if (!attribute.isOptional)
      fail("attribute " + quote(attribute.name) + " is missing");
    return none;
  }
  if (!attribute.isList)
    return fitScalarAttribute(attribute, value);
  if (!hasItems(value))
    fail("attribute " + quote(attribute.name) + " must be a list");
  Values items;
  for (Value item : partsOf(value))
    items.push_back(fitScalarAttribute(attribute, item));
  return listOf(std::move(items));
}

} // namespace

const Parameter *parameterAt(const Descriptor &descriptor, size_t position) {
  if (position < descriptor.operands.size())
    return &descriptor.operands[position];
  return !descriptor.operands.empty() && descriptor.operands.back().isVariadic ? &descriptor.operands.back() : nullptr;
}

std::optional<DType> *findType(Call::State &call, std::string_view name) {
  auto variables = call.descriptor.typeVariables;
  auto found = std::ranges::find(variables, name, &TypeVariable::name);
  return found == variables.end() ? nullptr : &call.types[found - variables.begin()];
}

TypeSet allowedTypes(const Descriptor &descriptor, const ElementConstraint &constraint) {
  auto found = std::ranges::find(descriptor.typeVariables, constraint.name, &TypeVariable::name);
  return found == descriptor.typeVariables.end() ? constraint.types : found->types;
}

void bindOperands(Call::State &call, Caller caller) {
  const Descriptor &descriptor = call.descriptor;
  while (!call.listed.empty() && call.listed.back().isNone())
    call.listed.pop_back();
  if (!call.listed.empty() && parameterAt(descriptor, call.listed.size() - 1) == nullptr)
    fail("it has " + std::to_string(call.listed.size()) + " operands, but takes at most " +
         std::to_string(descriptor.operands.size()));
  if (caller == Caller::Rule)
    convertRuleOperands(call);

  call.types.resize(descriptor.typeVariables.size());
  for (const Parameter &parameter : descriptor.operands)
    call.operands.push_back(parameter.isVariadic ? newList() : none);
  for (size_t position = 0; position < std::max(call.listed.size(), descriptor.operands.size()); ++position) {
    const Parameter &parameter = *parameterAt(descriptor, position);
    if (position >= call.listed.size() || call.listed[position].isNone()) {
      if (!parameter.isOptional && (!parameter.isVariadic || position < call.listed.size()))
        fail("operand " + quote(parameter.name) + " is missing");
      continue;
    }
    Value operand = call.listed[position] = fitContainer(parameter, call.listed[position]);
    if (parameter.container != Container::Any)
      bindElement(call, parameter, parameter.element, outlineOf(operand).type);
    if (parameter.container == Container::Map)
      bindElement(call, parameter, parameter.key, outlineOf(operand).keyType);
    if (parameter.isVariadic)
      push(call.operands.back(), operand);
    else
      call.operands[position] = operand;
  }
}

void bindAttributes(Call::State &call, std::span<const Field> given) {
  auto declared = call.descriptor.attributes;
  call.attributes.resize(declared.size());
  auto set = [&](std::string_view name, Value value) {
    auto found = std::ranges::find(declared, name, &AttributeDescriptor::name);
    if (found != declared.end())
      call.attributes[found - declared.begin()] = value;
    return found != declared.end();
  };
  for (const Field &group : given)
    if (group.name.empty())
      for (std::string_view name : objectOf<Aggregate>(expect(group.value, Kind::Record)).names)
        set(name, field(group.value, name));
  for (const Field &attribute : given)
    if (!attribute.name.empty() && !set(attribute.name, attribute.value))
      fail("this version has no attribute " + quote(attribute.name));
  for (size_t position = 0; position < declared.size(); ++position)
    call.attributes[position] = fitAttribute(declared[position], call.attributes[position]);
}

} // namespace onnxrule::stage

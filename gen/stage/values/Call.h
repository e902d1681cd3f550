// One use of an operator, from its arguments to its results.
#pragma once

#include "gen/stage/values/Containers.h"

namespace onnxrule::stage {

struct Call::State {
  const Descriptor &descriptor;
  /// As a node lists them.
  Values listed;
  int64_t opset;
  size_t outputCount;
  int graphLoopDepth;

  // In the descriptor's order.
  Values operands, attributes;
  std::vector<std::optional<DType>> types;
  Values shapes, results;
};

/// Who gave the arguments. A rule's operands are converted to fit, where a model's must fit as they are.
enum class Caller : uint8_t { Model, Rule };

/// Checks `listed` against the signature, and fills in `operands` and `types`.
void bindOperands(Call::State &call, Caller caller);
/// Checks the attributes, and fills in `attributes`. One without a name is a record of them.
void bindAttributes(Call::State &call, std::span<const Field> given);
/// The parameter that an operand at this position in a node belongs to, or null.
const Parameter *parameterAt(const Descriptor &descriptor, size_t position);
/// The binding of a type variable, or null if there is no such variable.
std::optional<DType> *findType(Call::State &call, std::string_view name);
TypeSet allowedTypes(const Descriptor &descriptor, const ElementConstraint &constraint);

/// The arguments of one use of an operator.
struct Arguments {
  Values operands;
  std::span<const Field> attributes;
  int64_t opset;
  size_t outputCount;
  Caller caller;
};
/// The results of a call, or what the first rewrite that fires there gives for them.
Values tryRewrites(const Call &root);
/// Stages the rule and then the rewrites rooted at it. Gives a value for each result of the descriptor.
Values applyOperator(const Descriptor &descriptor, const Arguments &arguments);
/// Tensors with a larger id are made after this call.
uint32_t tensorMark();

} // namespace onnxrule::stage

// Stages an operator's rule, and then the rewrites that are rooted at it.
#include "gen/stage/values/Call.h"
#include "gen/stage/values/Tensors.h"

#include <algorithm>

namespace onnxrule::stage {

namespace {

Values applyToRanked(const Descriptor &descriptor, const Arguments &arguments) {
  Call::State &state = *keep(
      Call::State{descriptor, arguments.operands, arguments.opset, arguments.outputCount, context().graphLoopDepth});
  bindOperands(state, arguments.caller);
  bindAttributes(state, arguments.attributes);
  state.shapes.resize(descriptor.results.size());
  state.results.resize(descriptor.results.size());

  uint32_t mark = tensorMark();
  Call &call = *keep(Call(state));
  descriptor.body(call);
  if (context().registry.newest(descriptor.domain, descriptor.name) != &descriptor)
    return state.results;

  // A pattern still sees the operator as it was written when a rewrite has replaced its result.
  Values results = tryRewrites(call);
  if (results[0].is(Kind::Tensor) && tensorOf(results[0])->id > mark)
    context().provenance[tensorOf(results[0])].producers.push_back(&call);
  return results;
}

} // namespace

uint32_t tensorMark() { return newTensor(DType::Bool, {})->id; }

Values applyOperator(const Descriptor &descriptor, const Arguments &arguments) {
  requireGraph("calling an operator");
  Frame frame(descriptor.file, descriptor.line);
  for (size_t position = 0; position < arguments.operands.size(); ++position) {
    Value operand = arguments.operands[position];
    const Parameter *parameter = parameterAt(descriptor, position);
    if (parameter == nullptr || parameter->container != Container::Tensor ||
        !(operand.is(Kind::Unranked) || operand.is(Kind::Optional)))
      continue;
    auto applyWith = [&](Value substitute) {
      Arguments changed = arguments;
      std::ranges::replace_if(changed.operands, [&](Value other) { return isIdentical(other, operand); }, substitute);
      return tupleOf(applyOperator(descriptor, changed));
    };
    return partsOf(operand.is(Kind::Optional) ? applyWith(call(builtin::value_of, {operand}))
                                              : forEachRank(operand, applyWith));
  }
  return applyToRanked(descriptor, arguments);
}

Value callOperator(std::string_view domain, std::string_view name, Items operands,
                   std::initializer_list<Field> attributes) {
  const Descriptor *descriptor = context().registry.newest(domain, name);
  if (descriptor == nullptr)
    reject("there is no operator " + std::string(name));
  size_t outputCount = descriptor->results.size();
  std::vector<Field> fields;
  for (const Field &attribute : attributes) {
    if (attribute.name == "output_count")
      outputCount = itemsOf(range(integer(0), attribute.value)).size();
    else
      fields.push_back(attribute);
  }
  Values results =
      applyOperator(*descriptor, {expand(operands), fields, Descriptor::opsetOfRules, outputCount, Caller::Rule});
  return results.size() == 1 ? results[0] : tupleOf(std::move(results));
}

} // namespace onnxrule::stage

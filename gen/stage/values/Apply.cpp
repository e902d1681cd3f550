// Stages an operator's rule, and then the rewrites that are rooted at it.
#include "gen/stage/values/Call.h"
#include "gen/stage/values/Tensors.h"

#include <algorithm>

namespace onnxrule::stage {

namespace {

/// Rewrites stop here, in case they undo one another.
constexpr int deepestRewrite = 8;

/// The right side of a rewrite in place of the results that it gives.
Values replaced(Values results, Value replacement) {
  bool givesSeveral = results.size() > 1 && replacement.is(Kind::Tuple);
  Values given = givesSeveral || results[0].is(Kind::List) ? partsOf(replacement) : Values{replacement};
  if (results[0].is(Kind::List))
    return {listOf(given)};
  for (size_t position = 0; position < std::min(results.size(), given.size()); ++position) {
    Value &result = results[position];
    if (!result.is(Kind::Tensor) || given[position].isNone())
      continue;
    int rank = tensorOf(result)->rank();
    result = toTensor(given[position], tensorOf(result)->type);
    if (tensorOf(result)->rank() != rank)
      reject("a rewrite changed the rank of a result");
  }
  return results;
}

Values tryRewrites(const Call &root) {
  Context &state = context();
  const Values &results = root.state.results;
  if (!state.options.applyRewrites || state.rewriteDepth >= deepestRewrite)
    return results;
  Scoped depth(state.rewriteDepth, state.rewriteDepth + 1);
  for (const Rewrite *rewrite : state.registry.rewritesOf(root.state.descriptor)) {
    Region attempt;
    Values rewritten;
    try {
      Enter enter(attempt);
      Frame frame(rewrite->file, rewrite->line);
      Value replacement = rewrite->apply(root);
      if (replacement.isNone())
        continue;
      rewritten = replaced(results, replacement);
    } catch (const RuleError &error) {
      // The operator's own rule accepted the node, so a right side that cannot be had only means no match.
      if (!error.isFailure)
        throw;
      continue;
    }
    adopt(attempt);
    return rewritten;
  }
  return results;
}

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
      applyOperator(*descriptor, {expand(operands), fields, Descriptor::forever - 1, outputCount, Caller::Rule});
  return results.size() == 1 ? results[0] : tupleOf(std::move(results));
}

const Call *producerOf(Value operand, std::string_view domain, std::string_view name, bool mayBeShared) {
  auto found = operand.is(Kind::Tensor) ? context().provenance.find(tensorOf(operand)) : context().provenance.end();
  if (found == context().provenance.end())
    return nullptr;
  for (const Call *producer : found->second.producers) {
    const Call::State &state = producer->state;
    // Each iteration of a loop is another use of what was made outside it.
    bool isShared = found->second.uses > 1 || state.graphLoopDepth != context().graphLoopDepth;
    if (state.descriptor.name == name && state.descriptor.domain == domain && (mayBeShared || !isShared))
      return producer;
  }
  return nullptr;
}

Value hardware() { return context().options.hardware; }

} // namespace onnxrule::stage

// Tries rewrites, and what their patterns ask.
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

/// If it does not fire, the context's `attempt` says why.
std::optional<Values> tryRewrite(const Rewrite &rewrite, const Call &root) {
  if (std::ranges::count(context().options.rewrites.disabled, &rewrite) > 0) {
    missed(0, "it is switched off");
    return std::nullopt;
  }
  Region staged;
  Values rewritten;
  try {
    Enter enter(staged);
    Frame frame(rewrite.file, rewrite.line);
    Value replacement = rewrite.apply(root);
    if (replacement.isNone()) {
      if (context().attempt.obstacle.empty())
        missed(0, "its right side is none");
      return std::nullopt;
    }
    rewritten = replaced(root.state.results, replacement);
  } catch (const RuleError &error) {
    // The operator's own rule accepted the node, so a right side that cannot be had only means no match.
    if (!error.isFailure)
      throw;
    missed(0, std::string("it fails: ") + error.what());
    return std::nullopt;
  }
  adopt(staged);
  return rewritten;
}

} // namespace

Values tryRewrites(const Call &root) {
  Context &state = context();
  if (!state.options.applyRewrites || state.rewriteDepth >= deepestRewrite)
    return root.state.results;
  Scoped depth(state.rewriteDepth, state.rewriteDepth + 1);
  const Rewrite *fired = nullptr;
  std::optional<Values> results;
  for (const Rewrite *rewrite : state.registry.rewritesOf(root.state.descriptor)) {
    Scoped attempt(state.attempt, {rewrite, state.nodeName});
    if (fired != nullptr)
      missed(0, std::string(fired->name) + " comes before it, and fired");
    else if ((results = tryRewrite(*rewrite, root)))
      fired = rewrite;
    if (state.options.rewrites.observe)
      state.options.rewrites.observe(state.attempt);
  }
  return results.value_or(root.state.results);
}

Value missed(int step, std::string_view reason) {
  context().attempt.step = step;
  context().attempt.obstacle = reason;
  return none;
}

Value missed(int step, std::string_view source, Value condition) {
  bool isFalse = isKnown(settle(condition));
  return missed(step, "`" + std::string(source) + (isFalse ? "` is false" : "` is not known to hold"));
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

// Runs rules over a model's nodes, and collects the Program that they lower to.
#pragma once

#include "gen/stage/Program.h"
#include "gen/stage/Registry.h"

#include <memory>

namespace onnxrule::stage {

using Values = std::vector<Value>;

/// One try of a rewrite at a call of its root.
struct RewriteAttempt {
  const Rewrite *rewrite = nullptr;
  std::string node;
  /// Why it did not fire. Empty if it did.
  std::string obstacle;
  /// How many of the tests of its pattern and its `when` passed before that.
  int step = 0;
};

/// For seeing what rewrites do.
struct RewriteControl {
  std::vector<const Rewrite *> disabled;
  std::function<void(const RewriteAttempt &)> observe;
};

struct BuildOptions {
  bool applyRewrites = true;
  /// What rules see as `cpu`: a `record` of integers, or `none`.
  Value hardware;
  /// Also check the indices that a rule's `verify`s should keep in range.
  bool checkAllIndices = false;
  RewriteControl rewrites;
};

/// One node of a model.
struct NodeUse {
  std::string name;
  /// As the node lists them, with `none` for those left out.
  Values operands;
  /// Made with `integer`, `real`, `text`, `listOf`, `tensorValue`, `graphValue` and `descriptionValue`. An integer
  /// serves for a `bool` and for a `type`. The names need not outlive `apply`.
  std::vector<Field> attributes;
  /// For each result that the node lists, how many nodes and graph outputs use it.
  std::vector<int> useCounts;
  /// The model's version of the operator's domain.
  int64_t opset = 0;
};

/// A graph attribute.
struct Graph {
  size_t inputCount = 0;
  /// What the model declares about each output, if anything.
  std::vector<std::optional<Port>> outputs;
  /// Applies the graph's nodes to the inputs, and gives its outputs. It may be called several times or never, and what
  /// an earlier call made (constants aside) must not be used again. CompileErrors pass through it.
  std::function<Values(const Values &)> stage;
};

Value listOf(Values items);
Value graphValue(Graph graph);
/// A `type` attribute that holds a TypeProto.
Value descriptionValue(const Port &description);

/// The tensor of a Value whose kind is Tensor.
Tensor *tensorOf(Value value);
/// What is known about a tensor, sequence, optional or map. A dim has a size if it is constant, and a name if it is an
/// input's named dim.
Port describe(Value value);

struct Context;

/// Only one exists at a time, and rules act on that one. Every method may throw CompileError.
/// Values end with it.
class Builder {
public:
  Builder(const Registry &registry, BuildOptions options);
  ~Builder();

  /// Adds an input. Dims of one name are one Var, among inputs that are plain tensors. A tensor without a shape has a
  /// run-time rank.
  Value addInput(const Port &port);
  /// Checks the node against the descriptor, runs the rule and tries rewrites. Gives a Value for each of `useCounts`.
  /// Its errors name the node, the operator and the rule's line.
  Values apply(const Descriptor &descriptor, const NodeUse &node);
  /// Adds an output, whose port is `describe(value)` with the declared dims' names where it has none.
  void addOutput(const Port &declared, Value value);
  Program finish();

private:
  std::unique_ptr<Context> context;
};

} // namespace onnxrule::stage

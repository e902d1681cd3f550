// What all the values that may reach one point of run-time control flow have in common, and how the rest travels there.
#pragma once

#include "gen/stage/values/Containers.h"

namespace onnxrule::stage {

using Operands = std::vector<Operand>;

class Form {
public:
  /// Covers just this value.
  explicit Form(Value value) : sample(value) {}

  /// Lets scalars, tensors and containers vary, keeping their types and dims.
  void loosen();
  /// Also covers `value`, which was made in `source`. Gives whether that changed anything.
  bool include(Value value, const Region &source);
  /// Forgets the dims that use Vars made in a region.
  void leave(const Region &inner);
  /// Gives up on ranks that have taken too many values, so that a loop that keeps adding axes settles.
  void limitRanks();
  [[nodiscard]] bool hasOnlyScalars() const;

  /// Appends the parts of a covered value that vary. It may emit conversions.
  void flatten(Value value, Operands &operands) const;
  /// A value made of new Vars and tensors, which are appended in the order that `flatten` uses.
  Value instantiate(Operands &operands) const;
  /// The value with these parts, for a form that has only scalars.
  [[nodiscard]] Value assemble(ExprSpan scalars) const;

private:
  enum class State : uint8_t { Fixed, Scalar, Aggregate, Object };

  /// Turns a fixed form into one that may vary.
  void open();
  Value build(const std::function<Expr(DType)> &nextScalar, Operands &operands) const;

  State state = State::Fixed;
  Value sample;
  ScalarType scalarType;
  std::vector<Form> parts;
  Outline outline;
};

Exprs scalarsOf(const Operands &operands);

/// The current values of `var`s, as a tuple, and the reverse.
Value valuesOf(Vars vars);
void assign(Vars vars, Value values);

/// The message of a fault caught outside `inner`, where only that region's own Vars are still bound.
Message messageIn(const Region &inner, const RuleError &error);

} // namespace onnxrule::stage

// What generated code says about each operator and rewrite. Descriptors are constant data: `constexpr` arrays and
// designated initializers, which cost nothing to build or to start.
#pragma once

#include "gen/stage/Value.h"

#include <span>

namespace onnxrule::stage {

/// A reference to a lambda that gives a Value. It must not outlive the lambda.
template <typename... Parameters> class Callback {
public:
  template <typename Lambda>
  Callback(const Lambda &lambda)
      : self(&lambda), entry([](const void *self, Parameters... parameters) -> Value {
          return (*static_cast<const Lambda *>(self))(parameters...);
        }) {}
  Value operator()(Parameters... parameters) const { return entry(self, parameters...); }

private:
  const void *self;
  Value (*entry)(const void *, Parameters...);
};
using Thunk = Callback<>;

/// An element type in a signature: `{.types = setOf(DType::I64)}`, or `{.name = "T"}` for a type variable or (in a
/// result) a `type` attribute.
struct ElementConstraint {
  std::string_view name;
  TypeSet types = anyType;
};

/// `T`, `seq<T>`, `optional<T>`, `optional<seq<T>>`, `map<K, V>` or `value`.
enum class Container : uint8_t { Tensor, Sequence, Optional, OptionalSequence, Map, Any };

/// An operand or a result.
struct Parameter {
  std::string_view name;
  Container container = Container::Tensor;
  ElementConstraint element; ///< For a map, of its values.
  ElementConstraint key;
  bool isOptional = false;
  bool isVariadic = false;
  bool isPromoted = false;
};

struct TypeVariable {
  std::string_view name;
  TypeSet types = anyType;
};

enum class AttributeKind : uint8_t { Int, Float, Bool, String, Type, Tensor, Graph };

/// Groups such as `..window` are written out, attribute by attribute.
struct AttributeDescriptor {
  std::string_view name;
  AttributeKind kind = AttributeKind::Int;
  bool isList = false;
  bool isOptional = false;
  /// The strings of an enum, or empty.
  std::span<const std::string_view> choices;
  Value (*defaultValue)() = nullptr;
};

class Call;

/// One version of an operator.
struct Descriptor {
  static constexpr int forever = 1 << 30;
  /// The opset of a call that a rule makes. Only it has the internal operators.
  static constexpr int opsetOfRules = forever - 1;

  std::string_view domain; ///< Empty for ONNX's own.
  std::string_view name;
  int since = 1;
  int until = forever;
  bool isInternal = false;
  bool isRandom = false;
  std::span<const TypeVariable> typeVariables;
  std::span<const Parameter> operands;
  std::span<const AttributeDescriptor> attributes;
  std::span<const Parameter> results;
  const char *file = "";
  int line = 0;
  void (*body)(Call &) = nullptr;
};

struct Rewrite {
  std::string_view name;
  /// The operator at the pattern's root.
  std::string_view domain, root;
  const char *file = "";
  int line = 0;
  /// Gives the right side, or `none` if the pattern or its `when` fails.
  Value (*apply)(const Call &root) = nullptr;
};

/// One use of an operator: what its body reads and fills in, and what patterns look at afterwards. Operands and results
/// are numbered as in the descriptor.
class Call {
public:
  struct State;
  explicit Call(State &state) : state(state) {}

  /// `none` if left out; a list if variadic.
  [[nodiscard]] Value operand(size_t position) const;
  /// With its default filled in.
  [[nodiscard]] Value attribute(std::string_view name) const;
  /// A record of the named attributes, for a group.
  [[nodiscard]] Value attributes(std::initializer_list<std::string_view> names) const;
  /// An element type, or `none` while nothing binds the variable.
  [[nodiscard]] Value typeVariable(std::string_view name) const;
  [[nodiscard]] Value opset() const;
  [[nodiscard]] Value outputCount() const;

  /// `let U = type`. Gives `type`.
  Value bindType(std::string_view name, Value type);
  void shape(size_t result, Value dims);
  /// `lower Y[...]`. The callback gets the whole index as one list, to `unpack`. Gives the result.
  Value lowerElements(size_t result, Callback<Value> element);
  /// `lower Y = value`. Gives the result.
  Value lower(size_t result, Value value);
  /// `= value` in place of a body.
  void lowerAll(Value value);

  // For patterns, which number operands as a node lists them, with a variadic one written out.

  /// `none` past the end.
  [[nodiscard]] Value listedOperand(size_t position) const;
  /// Whether all operands from `position` on are absent.
  [[nodiscard]] bool endsAt(size_t position) const;
  /// `..rest`
  [[nodiscard]] Value attributesExcept(std::initializer_list<std::string_view> names) const;
  /// The first result, for `name @ call` at the root.
  [[nodiscard]] Value result() const;

  State &state;
};

/// The operators and rewrites of one rule file.
struct RuleSet {
  /// The file's path among the built-in rules. Empty for a user's own.
  std::string_view libraryPath;
  std::span<const Descriptor> operators;
  std::span<const Rewrite> rewrites;
};

using RuleSets = std::span<const RuleSet *const>;

} // namespace onnxrule::stage

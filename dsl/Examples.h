// Examples, worked out to plain data that a test can make a model of.
#pragma once

#include "dsl/Database.h"

#include <variant>

namespace onnxrule::dsl {

struct ExampleValue {
  enum Form : uint8_t { None, Scalar, Type, List, Tuple, Tensor, Sequence, Optional, Call };
  Form form = None;
  std::variant<int64_t, uint64_t, double, bool, std::string> scalar;
  /// Type, Tensor and Sequence: an element type. Empty for a tensor whose elements decide it.
  std::string_view type;
  /// Tensor: the elements in order. Optional: the content. Call: the operands.
  std::vector<ExampleValue> items;
  std::vector<int64_t> shape;
  /// Call.
  const Version *version = nullptr;
  std::vector<ExampleValue> attributes;
  /// Of an attribute.
  std::string_view name;

  /// `type`, or what the elements of a tensor stand for.
  std::string_view elementType() const;
};

struct Example {
  const Node *node;
  /// Its operands and tensor attributes are no bare scalars or lists.
  ExampleValue call;
  /// One for each result that the node lists; `none` where it is not compared. Empty if the call must fail.
  std::vector<ExampleValue> expected;
  std::optional<std::string> failure;
};

/// Throws a Remark for what an example may not hold, without a message if the mistake is already reported.
Example evaluateExample(const Node &example, const Version *enclosing);

/// The value of an expression that an example could hold, or nothing.
std::optional<ExampleValue> evaluateLiteral(const Node &expression);

} // namespace onnxrule::dsl

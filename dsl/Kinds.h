// What the checker knows of a value. Element types, ranks and lengths wait until a model is compiled.
#pragma once

#include "dsl/Database.h"

namespace onnxrule::dsl {

enum class Form : uint8_t {
  Unknown, ///< Passes every check.
  Never,   ///< Of `error(...)`, and of the items of `[]`. Passes every check too.
  None,
  Bool,
  Int,
  Float,
  Scalar, ///< An element, which may be any of those three or a string.
  String,
  List,
  Tuple,
  Record,
  Function,
  Type,
  TypeSet,
  Tensor,
  Sequence,
  Optional,
  Map,
  Graph,
};

struct KindData;
/// Interned, so that equal kinds are one pointer.
using Kind = const KindData *;

struct KindData {
  Form form = Form::Unknown;
  /// List: the item. Tuple and Record: the parts. Function: what it captures.
  std::vector<Kind> parts;
  /// Record: the fields. String and Bool: the values that it can have, if they are known.
  std::vector<std::string> names;
  /// String: `names` were declared as an enum. Tensor: it is being updated.
  bool isMarked = false;
  /// Type and TypeSet: the possible element types, or 0 if they are unknown.
  TypeMask types = 0;
  /// Function: a declaration or a lambda with the symbols that it captures, or else a built-in.
  const Node *code = nullptr;
  std::vector<const Symbol *> captured;
  const Builtin *builtin = nullptr;
  /// How many kinds it is made of.
  size_t size = 1;

  auto operator<=>(const KindData &) const = default;

  bool is(Form other) const { return form == other; }
  bool isOpen() const { return form == Form::Unknown || form == Form::Never; }
  bool isNumber() const { return form >= Form::Bool && form <= Form::Scalar; }
  bool isEnum() const { return form == Form::String && isMarked; }
  /// Whether it may be one of `forms`: a list such as "int|list", as in Builtin::parameters.
  bool fits(std::string_view forms) const;
};

std::string_view nameOf(Form form);
/// The form that signatures and annotations write as `name`.
std::optional<Form> formNamed(std::string_view name);
/// "a list of integers"
std::string describe(Kind kind);
/// "an integer or a list", for "int|list".
std::string describeForms(std::string_view forms);

class Kinds {
public:
  /// Gives Unknown for a kind that is too large to be worth following.
  Kind make(KindData data);
  Kind of(Form form) { return form == Form::List ? listOf(unknown()) : make({form}); }
  Kind unknown() { return make({}); }
  Kind listOf(Kind item) { return make({Form::List, {item}}); }
  Kind tupleOf(std::vector<Kind> parts) { return make({Form::Tuple, std::move(parts)}); }
  /// A form's name, or one in brackets for a list of it.
  Kind named(std::string_view name);
  /// A bool that follows from kinds alone. The branch that it rules out is not checked.
  Kind settled(bool value) { return make({.form = Form::Bool, .names = {value ? "true" : "false"}}); }
  Kind ofAttribute(const Attribute &attribute);
  Kind ofPort(const Port &port);

  /// What a value is that may be either. An absent value takes the other's kind.
  Kind join(Kind left, Kind right);
  /// Forgets what a later assignment is likely to change.
  Kind widen(Kind kind);
  /// Of a list or tuple.
  Kind itemOf(Kind kind);
  /// Of arithmetic on both, which goes through lists and tensors.
  Kind elementwise(Kind left, Kind right);
  /// The same lists or tensor, with scalars of `form`.
  Kind withScalars(Kind kind, Form form);

private:
  std::set<KindData> interned;
};

} // namespace onnxrule::dsl

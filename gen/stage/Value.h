// What a rule computes with. A Value is a small handle to something immutable that lives until the process ends.
#pragma once

#include "gen/stage/DType.h"

#include <cstddef>
#include <initializer_list>

namespace onnxrule::stage {

struct Node;
struct Tensor;

/// One bit for each element type, at its code.
using TypeSet = uint32_t;
constexpr TypeSet setOf(DType type) { return TypeSet{1} << static_cast<int>(type); }
constexpr TypeSet anyType = ~TypeSet{0};

enum class Kind : uint8_t {
  None,
  Scalar, ///< An Expr: a number, a bool, or a string that is computed at run time.
  Text,   ///< A known string.
  List,
  Tuple,
  Record,
  Function,
  Type,
  Types,
  Tensor,
  Unranked, ///< A tensor whose rank is settled at run time.
  Sequence,
  Optional,
  Map,
  Graph,
  Description, ///< A `type` attribute that describes a whole value.
  Template,    ///< Text with run-time values in it, for a message.
};

/// `Value{}` is `none`.
struct Value {
  Kind kind = Kind::None;
  /// A literal or attribute, which adopts the type of the other operand.
  bool isWeak = false;
  /// Set by `spread`.
  bool isSpread = false;
  /// Type: the type. Scalar: the type that it is stored as, which is f16 or bf16 after `f16(x)` though it computes as
  /// f32.
  DType type = DType::F32;
  TypeSet types = 0;
  const void *object = nullptr;

  [[nodiscard]] bool is(Kind other) const { return kind == other; }
  [[nodiscard]] bool isNone() const { return kind == Kind::None; }
};

constexpr Value none;

/// A view of consecutive Values.
struct Args {
  const Value *data = nullptr;
  size_t count = 0;

  [[nodiscard]] const Value *begin() const { return data; }
  [[nodiscard]] const Value *end() const { return data + count; }
  [[nodiscard]] size_t size() const { return count; }
  Value operator[](size_t position) const { return data[position]; }
};

/// Values written in braces. Any of them may be `spread(list)`.
using Items = std::initializer_list<Value>;

struct Field {
  std::string_view name;
  Value value;
};

// Literals. Numbers are weak.
Value integer(int64_t value);
Value unsignedInteger(uint64_t value); ///< For a literal above the range of i64.
Value real(double value);
Value boolean(bool value);
Value text(std::string_view value); ///< Copies it.
Value elementType(DType type);
Value typeSet(TypeSet types);

/// `*list` among Items.
Value spread(Value list);
Value list(Items items);
Value tuple(Items items);
/// Field names are not copied. A field without a name stands for all fields of its value, as `..record` does.
Value record(std::initializer_list<Field> fields);

/// The items of a list or tuple, for `for x in list` and comprehensions.
Args itemsOf(Value list);

/// A scalar of the expression's own type.
Value scalar(const Node *expr);
Value tensorValue(Tensor *tensor);

} // namespace onnxrule::stage

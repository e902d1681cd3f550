// What the language has without declaring it: element types and built-in functions.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace onnxrule::dsl {

/// One bit for each element type, at its code.
using TypeMask = uint32_t;

struct ElementType {
  std::string_view name;
  /// As in ONNX's TensorProto.
  int code;

  TypeMask mask() const { return TypeMask{1} << code; }
};

std::span<const ElementType> elementTypes();
TypeMask allElementTypes();
/// "f32 | f64", or "any".
std::string describeTypes(TypeMask types);

/// Is implemented by the function of the same name in `stage::builtin`.
struct Builtin {
  std::string_view name;
  /// Kinds joined by `|`, for each parameter in turn. `?` marks an optional parameter, and `...` one that repeats.
  std::string_view parameters;
  /// A kind, `[result]`, `first` (like the first argument), `item` (of the first argument), or one of the special
  /// results that Checker::builtinResult works out.
  std::string_view result;
};

std::span<const Builtin> builtins();

/// Is implemented by `stage::field`.
struct BuiltinField {
  std::string_view owner, name, result;
};

std::span<const BuiltinField> builtinFields();

} // namespace onnxrule::dsl

#include "dsl/Builtins.h"

namespace onnxrule::dsl {

std::span<const ElementType> elementTypes() {
  static constexpr ElementType table[] = {
      {"bool", 9},    {"i2", 26},         {"i4", 22},     {"i8", 3},          {"i16", 5},     {"i32", 6},
      {"i64", 7},     {"u2", 25},         {"u4", 21},     {"u8", 2},          {"u16", 4},     {"u32", 12},
      {"u64", 13},    {"f16", 10},        {"bf16", 16},   {"f32", 1},         {"f64", 11},    {"f8e4m3fn", 17},
      {"f8e5m2", 19}, {"f8e4m3fnuz", 18}, {"f8e8m0", 24}, {"f8e5m2fnuz", 20}, {"f4e2m1", 23}, {"string", 8},
      {"f6e2m3", 27}, {"f6e3m2", 28},
  };
  return table;
}

TypeMask allElementTypes() {
  TypeMask all = 0;
  for (const ElementType &type : elementTypes())
    all |= type.mask();
  return all;
}

std::string describeTypes(TypeMask types) {
  if (types == allElementTypes())
    return "any";
  std::string result;
  for (const ElementType &type : elementTypes())
    if (types & type.mask())
      result += (result.empty() ? "" : " | ") + std::string(type.name);
  return result;
}

std::span<const Builtin> builtins() {
  static constexpr Builtin table[] = {
      {"known", "value", "first"},
      {"is_known", "value", "bool"},
      {"proven", "bool", "bool"},
      {"error", "string", "never"},
      {"print", "value", "first"},

      {"abs", "number|list|tensor", "first"},
      {"sqrt", "number|list|tensor", "elementwise"},
      {"floor", "number|list|tensor", "first"},
      {"ceil", "number|list|tensor", "first"},
      {"round", "number|list|tensor", "first"},
      {"min", "number|list|tensor number|list|tensor...", "extreme"},
      {"max", "number|list|tensor number|list|tensor...", "extreme"},
      {"rem", "number|list|tensor number|list|tensor", "elementwise"},
      {"bitcast", "number|string|list|tensor type", "elementwise"},
      {"type_of", "int|type", "type"},

      {"len", "list|string|sequence", "int"},
      {"sum", "list", "total"},
      {"product", "list", "total"},
      {"any", "[bool]", "bool"},
      {"all", "[bool]", "bool"},
      {"zip", "list list...", "[zipped]"},
      {"enumerate", "list", "[numbered]"},
      {"reverse", "list", "[item]"},
      {"repeat", "value int", "[first]"},
      {"replace", "list int value", "[replaced]"},
      {"index_of", "list value", "int"},
      {"flatten", "list", "[inner_item]"},
      {"sorted", "list", "[item]"},

      {"tensor", "number|string|list|tensor type?", "tensor"},
      {"list", "tensor|list", "[number]"},
      {"map", "fn value value...", "mapped"},
      {"broadcast", "[int]...", "[int]"},
      {"broadcast_index", "[int] [int]", "[int]"},
      {"argsort", "list int int fn", "order"},

      {"sequence", "type", "sequence"},
      {"is_sequence", "value", "sequence_test"},
      {"insert", "sequence int tensor|number|string|list|map", "sequence"},
      {"erase", "sequence int", "sequence"},
      {"append", "sequence tensor|number|string|list|map", "sequence"},
      {"stack", "sequence list|none?", "tensor"},

      {"some", "tensor|number|string|list|sequence", "optional"},
      {"nothing", "value", "optional"},
      {"has_value", "value", "bool"},
      {"value_of", "value", "value"},
      {"make_map", "tensor|list tensor|list", "map"},

      {"chars", "string", "[string]"},
      {"split", "string string", "[string]"},
      {"join", "list", "string"},

      {"byte_count", "string", "int"},
      {"find_space", "string int bool", "int"},
      {"substring", "string int int", "string"},
      {"find_text", "string string int", "int"},
      {"lowercase", "string", "string"},
      {"uppercase", "string", "string"},
      {"full_match", "string string", "bool"},
      {"decode_image", "tensor", "tensor"},

      {"fresh_seed", "", "seed"},
  };
  return table;
}

std::span<const BuiltinField> builtinFields() {
  static constexpr BuiltinField table[] = {
      {"tensor", "shape", "[int]"},
      {"tensor", "rank", "int"},
      {"tensor", "size", "int"},
      {"tensor|number|string|sequence|optional|map", "type", "type"},
      {"type", "bits", "int"},
      {"type", "lowest", "number"},
      {"type", "highest", "number"},
      {"map", "keys", "tensor"},
      {"map", "values", "tensor"},
      {"graph", "input_count", "int"},
      {"graph", "output_count", "int"},
      {"graph", "output_types", "[type]"},
      {"graph", "output_shapes", "list"},
  };
  return table;
}

} // namespace onnxrule::dsl

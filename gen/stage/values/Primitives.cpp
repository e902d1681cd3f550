// The host primitives (runtime/host/Host.h), as conversions, comparisons and built-in functions.
#include "gen/stage/values/Primitives.h"

#include "gen/stage/values/Containers.h"

namespace onnxrule::stage {

namespace {

/// Calls a primitive with each argument converted to its parameter's type.
Value callPrimitive(std::string_view function, DType result, std::initializer_list<DType> parameters, Args args) {
  auto count = static_cast<int>(parameters.size());
  expectArguments(args, count, count);
  Exprs arguments;
  for (DType parameter : parameters)
    arguments.push_back(convert(args[arguments.size()], parameter));
  return scalar(hostCall(function, result, arguments));
}

/// The type in which the runtime writes and reads numbers of `type`.
DType spelledAs(DType type) {
  if (isInteger(type) || type == DType::Bool)
    return type == DType::U64 ? type : DType::I64;
  return widened(type);
}

} // namespace

Expr numberToString(Expr number) {
  DType type = spelledAs(number->type);
  return hostCall(textOf(text(std::string(nameOf(type)) + "_to_string")), DType::String, Exprs{cast(number, type)});
}

Expr stringToNumber(Expr string, DType type) {
  require(hostCall("string_is_number", DType::Bool, Exprs{string}),
          [&] { return interpolate({text("'"), scalar(string), text("' is not a number")}); });
  DType read = type == DType::Bool ? DType::F64 : spelledAs(type);
  return convert(scalar(hostCall(textOf(text("string_to_" + std::string(nameOf(read)))), read, Exprs{string})), type);
}

Expr orderOfStrings(Expr left, Expr right) {
  if (isConst(left) && isConst(right))
    return intConst(stringTable()[left->bits].compare(stringTable()[right->bits]));
  return hostCall("string_compare", DType::I64, Exprs{left, right});
}

Value builtin::byte_count(Args args) {
  if (args.size() == 1 && args[0].is(Kind::Text))
    return integer(std::ssize(textOf(args[0])));
  return callPrimitive("string_size", DType::I64, {DType::String}, args);
}

Value builtin::find_space(Args args) {
  return callPrimitive("string_find_space", DType::I64, {DType::String, DType::I64, DType::Bool}, args);
}

Value builtin::substring(Args args) {
  return callPrimitive("string_slice", DType::String, {DType::String, DType::I64, DType::I64}, args);
}

Value builtin::find_text(Args args) {
  return callPrimitive("string_find", DType::I64, {DType::String, DType::String, DType::I64}, args);
}

Value builtin::lowercase(Args args) { return callPrimitive("unicode_lower", DType::String, {DType::String}, args); }
Value builtin::uppercase(Args args) { return callPrimitive("unicode_upper", DType::String, {DType::String}, args); }

Value builtin::full_match(Args args) {
  if (args.size() == 2 && !args[1].is(Kind::Text))
    reject("a regular expression must be known when the model is compiled");
  return callPrimitive("regex_full_match", DType::Bool, {DType::String, DType::String}, args);
}

Value builtin::decode_image(Args args) {
  expectArguments(args, 1, 1);
  requireGraph("decoding an image");
  if (outlineOf(args[0]).type != DType::U8)
    reject("an image is decoded from a tensor of u8");
  Expr image = evaluateNow(hostCall("image_decode", DType::I64, Exprs{handleOf(args[0])}), "image");
  return fromHandle(
      image,
      {.nesting = {Port::Kind::Tensor}, .type = DType::U8, .ranks = 1 << 3, .dims = {nullptr, nullptr, intConst(3)}});
}

} // namespace onnxrule::stage

// Interpolation, and the built-in functions on known text.
#include "gen/stage/values/Scalars.h"
#include "runtime/Abi.h"

#include <charconv>

namespace onnxrule::stage {

namespace {

template <typename Number> std::string spell(Number number) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr};
}

void appendArgument(Message &message, char mark, Expr argument) {
  if (message.arguments.size() == runtime::maxMessageArguments) {
    message.text += '?';
    return;
  }
  message.text += mark;
  message.arguments.push_back(argument);
}

void appendScalar(Message &message, Expr expr) {
  if (expr->type == DType::Bool && isConst(expr))
    message.text += isTrue(expr) ? "true" : "false";
  else if (asInt(expr))
    message.text += isSigned(expr->type) ? spell(*asInt(expr)) : spell(expr->bits);
  else if (std::optional<double> number = asFloat(expr))
    // Float attributes are f32 values held as f64, and read best with the digits of an f32.
    message.text += static_cast<float>(*number) == *number ? spell(static_cast<float>(*number)) : spell(*number);
  else if (expr->type == DType::String)
    appendArgument(message, Message::stringMark, expr);
  else if (isFloat(expr->type))
    appendArgument(message, Message::floatMark, cast(expr, DType::F64));
  else if (isInteger(expr->type) || expr->type == DType::Bool)
    appendArgument(message, Message::integerMark, cast(expr, DType::I64));
  else
    message.text += "a value of type " + std::string(nameOf(expr->type));
}

void append(Message &message, Value value) {
  switch (value.kind) {
  case Kind::Scalar:
    appendScalar(message, exprOf(value));
    break;
  case Kind::Text:
    message.text += plainMessage(textOf(value)).text;
    break;
  case Kind::Template: {
    const auto &inner = objectOf<Message>(value);
    auto argument = inner.arguments.begin();
    for (char byte : inner.text) {
      if (byte >= Message::integerMark && byte <= Message::stringMark)
        appendArgument(message, byte, *argument++);
      else
        message.text += byte;
    }
    break;
  }
  case Kind::List:
  case Kind::Tuple:
  case Kind::Record: {
    message.text += value.is(Kind::List) ? '[' : '(';
    const char *separator = "";
    for (Value part : partsOf(value)) {
      message.text += std::exchange(separator, ", ");
      append(message, part);
    }
    message.text += value.is(Kind::List) ? ']' : ')';
    break;
  }
  case Kind::Type:
    message.text += nameOf(value.type);
    break;
  case Kind::Types: {
    const char *separator = "";
    for (int code = 0; code < std::numeric_limits<TypeSet>::digits; ++code)
      if (std::optional<DType> type = dtypeFromCode(code); type && (value.types & setOf(*type)) != 0)
        message.text.append(std::exchange(separator, " | ")).append(nameOf(*type));
    break;
  }
  default:
    message.text += kindOf(value);
  }
}

/// The characters of UTF-8 text.
std::vector<std::string_view> charactersOf(std::string_view whole) {
  std::vector<std::string_view> result;
  while (!whole.empty()) {
    size_t length = 1;
    while (length < whole.size() && (whole[length] & 0xc0) == 0x80)
      ++length;
    result.push_back(whole.substr(0, length));
    whole.remove_prefix(length);
  }
  return result;
}

Value joinParts(Args parts) {
  Message message;
  // Known text keeps every byte, which a message cannot.
  std::string exact;
  for (Value part : parts) {
    size_t start = message.text.size();
    append(message, part);
    exact += part.is(Kind::Text) ? textOf(part) : std::string_view(message.text).substr(start);
  }
  return message.arguments.empty() ? text(exact) : Value{.kind = Kind::Template, .object = keep(std::move(message))};
}

} // namespace

Message messageOf(Value value) {
  Message message;
  append(message, value);
  return message;
}

Value interpolate(Items parts) { return joinParts({parts.begin(), parts.size()}); }

Value builtin::chars(Args args) {
  expectArguments(args, 1, 1);
  Values result;
  for (std::string_view character : charactersOf(textOf(args[0])))
    result.push_back(text(character));
  return listOf(std::move(result));
}

Value builtin::split(Args args) {
  expectArguments(args, 2, 2);
  std::string_view rest = textOf(args[0]);
  std::string_view separator = textOf(args[1]);
  if (separator.empty())
    fail("text cannot be split at an empty separator");
  Values result;
  for (size_t end = rest.find(separator); end != std::string_view::npos; end = rest.find(separator)) {
    result.push_back(text(rest.substr(0, end)));
    rest.remove_prefix(end + separator.size());
  }
  result.push_back(text(rest));
  return listOf(std::move(result));
}

Value builtin::join(Args args) {
  expectArguments(args, 1, 1);
  return joinParts(itemsOf(args[0]));
}

} // namespace onnxrule::stage

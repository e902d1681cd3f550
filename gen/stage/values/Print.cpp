// `print`, which shows a value as it is while the model is compiled.
#include "gen/stage/values/Containers.h"

#include <cstdio>

namespace onnxrule::stage {

namespace {

/// What only a run decides is shown as the expression that computes it.
std::string spelled(const Message &message) {
  std::string result;
  auto argument = message.arguments.begin();
  for (char byte : message.text)
    result += byte >= Message::integerMark && byte <= Message::stringMark ? toString(*argument++) : std::string{byte};
  return result;
}

std::string shown(Value value) {
  constexpr int64_t mostElements = 32;
  if (value.is(Kind::Tensor)) {
    const Tensor &tensor = *tensorOf(value);
    std::string result = std::string(nameOf(tensor.type)) + shown(field(value, "shape"));
    std::optional<int64_t> size = asInt(tensor.size());
    bool isShort = tensor.isKnown && size && *size <= mostElements;
    return isShort ? result + " = " + shown(settle(call(builtin::list, {value}))) : result;
  }
  if (!hasItems(value) && !value.is(Kind::Record))
    return spelled(messageOf(value));
  std::string result;
  for (size_t position = 0; Value part : partsOf(value)) {
    result += position > 0 ? ", " : "";
    if (value.is(Kind::Record))
      result += std::string(objectOf<Aggregate>(value).names[position]) + ": ";
    result += shown(part);
    ++position;
  }
  return value.is(Kind::List) ? "[" + result + "]" : "(" + result + ")";
}

} // namespace

Value builtin::print(Args args) {
  expectArguments(args, 1, 1);
  auto [file, line] = context().frames.back();
  std::fprintf(stderr, "%s:%d: node \"%s\": %s\n", file, line, context().nodeName.c_str(), shown(args[0]).c_str());
  return args[0];
}

} // namespace onnxrule::stage

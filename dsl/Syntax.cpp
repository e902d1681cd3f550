#include "dsl/Syntax.h"

#include <charconv>

namespace onnxrule::dsl {

void walk(const Node &node, const std::function<void(const Node &)> &visit) {
  visit(node);
  for (const Node *child : node.children)
    if (child)
      walk(*child, visit);
}

bool endsInValue(const Node &block) {
  return !block.children.empty() && block.children.back()->kind >= Syntax::Integer;
}

std::vector<Node *> resultsNamedBy(const Node &statement) {
  return statement[0].is(Syntax::Tuple) ? statement[0].children : std::vector{&statement[0]};
}

std::optional<uint64_t> integerValue(const Node &integer) {
  std::string_view digits = integer.text();
  bool isHex = digits.starts_with("0x");
  uint64_t value = 0;
  if (std::from_chars(digits.data() + (isHex ? 2 : 0), digits.data() + digits.size(), value, isHex ? 16 : 10).ec !=
      std::errc())
    return std::nullopt;
  return value;
}

std::optional<double> floatValue(const Node &number) {
  std::string_view digits = number.text();
  double value = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec != std::errc())
    return std::nullopt;
  return value;
}

std::string textValue(const Node &text) {
  std::string result;
  std::string_view source = text.text();
  for (size_t i = 0; i < source.size(); ++i) {
    if (source[i] != '\\') {
      result += source[i];
      continue;
    }
    char escaped = source[++i];
    result += escaped == 'n' ? '\n' : escaped == 't' ? '\t' : escaped;
  }
  return result;
}

std::optional<std::string> plainString(const Node &node) {
  if (!node.is(Syntax::String))
    return std::nullopt;
  std::string result;
  for (const Node *part : node.children) {
    if (!part->is(Syntax::Text))
      return std::nullopt;
    result += textValue(*part);
  }
  return result;
}

} // namespace onnxrule::dsl

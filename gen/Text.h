// Small pieces of text that the emitters share.
#pragma once

#include <string>
#include <string_view>

namespace onnxrule::gen {

/// What `describe` gives for each item, with `separator` between them.
template <typename Items, typename Describe>
std::string joined(const Items &items, Describe describe, std::string_view separator = ", ") {
  std::string result;
  for (bool isFirst = true; const auto &item : items) {
    result += isFirst ? "" : separator;
    result += describe(item);
    isFirst = false;
  }
  return result;
}

/// A C++ string literal.
std::string cppString(std::string_view text);
/// Indents by the braces that end and start lines.
std::string indented(std::string_view code);
/// Source text without its comments, and with one space for each line break.
std::string onOneLine(std::string_view source);
/// The first sentence of `documentation`, on one line.
std::string firstSentence(std::string_view documentation);

} // namespace onnxrule::gen

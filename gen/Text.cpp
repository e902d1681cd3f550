#include "gen/Text.h"
#include "dsl/Source.h"

#include <algorithm>
#include <llvm/ADT/StringRef.h>

namespace onnxrule::gen {

std::string cppString(std::string_view text) {
  std::string result = "\"";
  for (unsigned char byte : text) {
    if (byte == '"' || byte == '\\')
      result += {'\\', char(byte)};
    else if (byte == '\n')
      result += "\\n";
    else if (byte < ' ' || byte > '~')
      result += {'\\', char('0' + byte / 64), char('0' + byte / 8 % 8), char('0' + byte % 8)};
    else
      result += char(byte);
  }
  return result + '"';
}

std::string indented(std::string_view code) {
  std::string result;
  size_t depth = 0;
  for (std::string_view line : dsl::split(code, '\n')) {
    depth -= line.starts_with('}');
    result.append(line.empty() ? 0 : 2 * depth, ' ').append(line) += '\n';
    depth += line.ends_with('{');
  }
  return result;
}

std::string onOneLine(std::string_view source) {
  auto code = [](std::string_view line) { return llvm::StringRef(line).split(" # ").first.trim().str(); };
  return joined(dsl::split(source, '\n'), code, " ");
}

std::string firstSentence(std::string_view documentation) {
  std::string paragraph(documentation.substr(0, documentation.find("\n\n")));
  std::ranges::replace(paragraph, '\n', ' ');
  size_t end = paragraph.find(". ");
  return end == std::string::npos ? paragraph : paragraph.substr(0, end + 1);
}

} // namespace onnxrule::gen

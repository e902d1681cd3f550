#include "dsl/Source.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <ostream>
#include <tuple>

namespace onnxrule::dsl {
namespace {

std::string normalized(std::string text) {
  constexpr std::string_view byteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(byteOrderMark))
    text.erase(0, byteOrderMark.size());
  std::erase(text, '\r');
  return text;
}

std::string_view withoutIndent(std::string_view line) {
  return line.substr(std::min(line.find_first_not_of(" \t"), line.size()));
}

bool startsCharacter(char byte) { return (byte & 0xC0) != 0x80; }

void printRemark(std::ostream &out, std::string_view severity, const Remark &remark) {
  constexpr size_t context = 160;
  size_t number = remark.span.line();
  std::string_view line = remark.span.file->line(number);
  size_t offset = remark.span.text.data() - line.data();
  out << remark.span.file->path << ':' << number << ':'
      << std::ranges::count_if(line.substr(0, offset), startsCharacter) + 1 << ": " << severity << ": "
      << remark.message << '\n';

  size_t hidden = offset - std::min(offset, context);
  line = line.substr(hidden, 2 * context);
  offset -= hidden;
  std::string marks;
  for (char byte : line.substr(0, offset))
    if (startsCharacter(byte))
      marks += byte == '\t' ? '\t' : ' ';
  size_t width = std::ranges::count_if(line.substr(offset, remark.span.text.size()), startsCharacter);
  out << line << '\n' << marks << '^' << std::string(std::max<size_t>(width, 1) - 1, '~') << '\n';
}

/// Edits that turn one name into the other, ignoring case. Swapping two neighbours is one edit.
size_t editDistance(std::string_view from, std::string_view to) {
  auto same = [&](size_t i, size_t j) { return std::tolower(from[i] & 0xFF) == std::tolower(to[j] & 0xFF); };
  std::vector<size_t> older(to.size() + 1), previous(older), row(older);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 0; i < from.size(); ++i) {
    older.swap(previous);
    previous.swap(row);
    row[0] = i + 1;
    for (size_t j = 0; j < to.size(); ++j) {
      row[j + 1] = std::min({row[j] + 1, previous[j + 1] + 1, previous[j] + !same(i, j)});
      if (i > 0 && j > 0 && same(i, j - 1) && same(i - 1, j))
        row[j + 1] = std::min(row[j + 1], older[j - 1] + 1);
    }
  }
  return row.back();
}

} // namespace

SourceFile::SourceFile(std::string path, std::string contents, std::string libraryPath)
    : path(std::move(path)), libraryPath(std::move(libraryPath)), text(normalized(std::move(contents))), lineStarts{0} {
  for (size_t i = 0; i < text.size(); ++i)
    if (text[i] == '\n')
      lineStarts.push_back(i + 1);
}

size_t SourceFile::lineOf(const char *position) const {
  return std::ranges::upper_bound(lineStarts, static_cast<size_t>(position - text.data())) - lineStarts.begin();
}

std::string_view SourceFile::line(size_t number) const {
  size_t end = number < lineStarts.size() ? lineStarts[number] - 1 : text.size();
  return std::string_view(text).substr(lineStarts[number - 1], end - lineStarts[number - 1]);
}

std::string Span::documentation() const {
  size_t own = line();
  if (withoutIndent(file->line(own)).data() != text.data())
    return "";
  size_t first = own;
  while (first > 1 && withoutIndent(file->line(first - 1)).starts_with("##"))
    --first;
  std::string result;
  for (size_t number = first; number < own; ++number) {
    std::string_view comment = withoutIndent(file->line(number)).substr(2);
    result += number == first ? "" : "\n";
    result += comment.substr(comment.starts_with(' '));
  }
  return result;
}

void Diagnostics::error(Span span, std::string message, std::vector<Remark> notes) {
  if (places.emplace(span.text.data(), span.text.size()).second)
    all.push_back({{span, std::move(message)}, std::move(notes)});
}

void Diagnostics::warn(Span span, std::string message, std::vector<Remark> notes) {
  all.push_back({{span, std::move(message)}, std::move(notes), /*isWarning=*/true});
}

std::vector<Diagnostic> Diagnostics::sorted() const {
  constexpr size_t most = 500;
  std::vector<Diagnostic> result = all;
  std::ranges::sort(result, {}, [](const Diagnostic &diagnostic) {
    const Span &span = diagnostic.what.span;
    return std::tuple<std::string_view, const char *, size_t>(span.file->path, span.text.data(), span.text.size());
  });
  result.resize(std::min(result.size(), most));
  return result;
}

void Diagnostics::print(std::ostream &out) const {
  for (const Diagnostic &diagnostic : sorted()) {
    printRemark(out, diagnostic.isWarning ? "warning" : "error", diagnostic.what);
    for (const Remark &note : diagnostic.notes)
      printRemark(out, "note", note);
  }
}

std::string quoted(std::string_view text) { return "'" + std::string(text) + "'"; }

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    parts.push_back(text.substr(0, text.find(separator)));
    text.remove_prefix(std::min(parts.back().size() + 1, text.size()));
  }
  return parts;
}

std::string counted(size_t count, std::string_view noun) {
  return std::to_string(count) + " " + std::string(noun) + (count == 1 ? "" : "s");
}

std::string suggestion(std::string_view name, const std::vector<std::string_view> &candidates) {
  constexpr size_t longestName = 64;
  if (name.size() > longestName)
    return "";
  std::string_view best;
  size_t bound = std::min<size_t>(name.size() / 3, 3) + 1;
  for (std::string_view candidate : candidates) {
    if (candidate.size() >= name.size() + bound || name.size() >= candidate.size() + bound || candidate == name)
      continue;
    if (size_t distance = editDistance(name, candidate); distance < bound) {
      bound = distance;
      best = candidate;
    }
  }
  return best.empty() ? "" : "; did you mean " + quoted(best) + "?";
}

} // namespace onnxrule::dsl

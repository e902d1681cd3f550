// Rule files, places in them, and the mistakes found there.
#pragma once

#include <iosfwd>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace onnxrule::dsl {

class SourceFile {
public:
  /// Drops a byte order mark and the carriage returns of CRLF line ends.
  SourceFile(std::string path, std::string contents, std::string libraryPath = "");
  SourceFile(const SourceFile &) = delete;

  /// Counted from 1.
  size_t lineOf(const char *position) const;
  std::string_view line(size_t number) const;
  size_t lineCount() const { return lineStarts.size(); }
  /// A user's file sees the library's names and may hide them. The library sees only itself.
  bool isOwn() const { return libraryPath.empty(); }

  const std::string path;
  /// Its path inside the library of built-in rules, or empty.
  const std::string libraryPath;
  const std::string text;

private:
  std::vector<size_t> lineStarts;
};

struct Span {
  const SourceFile *file = nullptr;
  /// Points into the file's text.
  std::string_view text;

  size_t line() const { return file->lineOf(text.begin()); }
  /// The `##` lines directly above, if the span is the first thing on its line.
  std::string documentation() const;
};

struct Remark {
  Span span;
  std::string message;
};

struct Diagnostic {
  Remark what;
  std::vector<Remark> notes;
  bool isWarning = false;
};

class Diagnostics {
public:
  /// Keeps only the first error at a place: the same mistake is met once for each call of its function.
  void error(Span span, std::string message, std::vector<Remark> notes = {});
  void warn(Span span, std::string message, std::vector<Remark> notes = {});
  /// Of errors.
  size_t count() const { return places.size(); }
  size_t warningCount() const { return all.size() - count(); }
  /// The first 500, in the order of files and lines.
  std::vector<Diagnostic> sorted() const;
  /// Prints those, each with its source line and a caret.
  void print(std::ostream &out) const;

private:
  std::vector<Diagnostic> all;
  std::set<std::pair<const char *, size_t>> places;
};

/// `text` in single quotes.
std::string quoted(std::string_view text);
/// The parts of `text` between separators; none if it is empty.
std::vector<std::string_view> split(std::string_view text, char separator);
/// "1 operand", "2 operands".
std::string counted(size_t count, std::string_view noun);
/// "; did you mean 'x'?", or nothing if no candidate is close to `name`.
std::string suggestion(std::string_view name, const std::vector<std::string_view> &candidates);

} // namespace onnxrule::dsl

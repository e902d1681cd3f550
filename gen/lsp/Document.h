// One open file, checked with the library, and what an editor can ask about it.
#pragma once

#include "dsl/Database.h"

#include <llvm/Support/LSP/Protocol.h>

namespace onnxrule::gen::lsp {

namespace protocol = llvm::lsp;

class Document {
public:
  /// Throws std::runtime_error if the library cannot be read.
  Document(const std::string &path, const std::string &text);

  std::vector<protocol::Diagnostic> diagnostics() const;
  std::optional<protocol::Hover> hover(protocol::Position position) const;
  std::vector<protocol::Location> definitions(protocol::Position position) const;
  std::vector<protocol::CompletionItem> completions(protocol::Position position) const;
  /// None if the file has a syntax error.
  std::vector<protocol::TextEdit> formatting() const;

private:
  /// What a name stands for: its declarations, or a description if it is built in.
  struct Meaning {
    dsl::Span name;
    std::vector<const dsl::Node *> declarations;
    std::string builtIn;
  };
  std::optional<Meaning> meaningAt(protocol::Position position) const;
  /// The nodes around a place, outermost first.
  std::vector<const dsl::Node *> nodesAround(const char *place) const;
  const char *placeOf(protocol::Position position) const;

  dsl::Database database;
  const dsl::RuleFile &file;
};

} // namespace onnxrule::gen::lsp

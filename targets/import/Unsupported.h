// What a model uses and the compiler lacks. The importer goes on past these, so that one error can name them all.
#pragma once

#include "gen/stage/Program.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/Twine.h>

namespace onnxrule::importer {

struct Unsupported : stage::CompileError {
  using CompileError::CompileError;
};

/// An error with a line for each of several causes.
struct ListedError : stage::CompileError {
  ListedError(const std::string &heading, std::vector<std::string> lines)
      : CompileError(heading), lines(std::move(lines)) {}

  std::vector<std::string> lines;
};

class UnsupportedList {
public:
  /// Runs `action`, and gives false if that met something unsupported.
  template <typename Action> bool attempt(const llvm::Twine &subject, Action action) {
    try {
      action();
      return true;
    } catch (const Unsupported &reason) {
      ++uses.try_emplace(reason.what(), Uses{subject.str()}).first->second.count;
      return false;
    }
  }

  void throwIfAny() const {
    std::vector<std::string> lines;
    for (const auto &[reason, where] : uses)
      lines.push_back(where.first + (where.count > 1 ? " and " + std::to_string(where.count - 1) + " more" : "") +
                      ": " + reason);
    if (lines.size() == 1)
      throw stage::CompileError(lines.front());
    if (!lines.empty())
      throw ListedError("the model uses " + std::to_string(lines.size()) + " things that are not supported", lines);
  }

private:
  struct Uses {
    std::string first;
    int64_t count = 0;
  };
  llvm::MapVector<std::string, Uses, llvm::StringMap<unsigned>> uses;
};

} // namespace onnxrule::importer

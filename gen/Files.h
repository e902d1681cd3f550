// Finds and reads rule files, and the library of built-in rules that they are read with.
#pragma once

#include "dsl/Database.h"

#include <filesystem>

namespace onnxrule::gen {

// Each function throws std::runtime_error, worded for the user, for a file that it cannot use.

/// The program that is running.
std::filesystem::path executable();
/// Holds the rules that this program was built from in `rules`, and the headers of generated code in `include`.
std::filesystem::path sharedFolder();

std::string contentsOf(const std::filesystem::path &path);
/// Leaves the file alone if it already holds `text`, so that nothing is rebuilt. Otherwise replaces it in one step.
void writeIfChanged(const std::filesystem::path &path, const std::string &text);

/// The files named, each once. A folder stands for the rule files below it.
std::vector<dsl::Input> readNamed(const std::vector<std::string> &paths);

/// Puts the library ahead of the named files. That is the one that they lie in, if any, and else the built-in one.
std::vector<dsl::Input> withLibrary(std::vector<dsl::Input> named);

} // namespace onnxrule::gen

// Runs lld in this process.
#pragma once

#include <string>
#include <vector>

namespace onnxrule::emit {

/// lld reads only files. These live in memory until the process ends, so an interrupted compile leaves none behind.
std::string fileHolding(std::string_view contents);

/// Gives what it wrote to `outputPath`. Throws CompileError.
std::string runLinker(const std::vector<std::string> &arguments, const std::string &outputPath);

} // namespace onnxrule::emit

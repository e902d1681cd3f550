// The names that a library exports, and the C header that declares them.
#pragma once

#include "gen/stage/Program.h"

#include <llvm/ADT/StringRef.h>

namespace onnxrule::driver {

/// A member of `onnxrule_api`, which the runtime defines as `onnxrule_api_NAME` and a library exports as `PREFIX_NAME`.
struct ExportedFunction {
  std::string_view result, name, parameters;
};
std::span<const ExportedFunction> exportedFunctions();

/// Whether `prefix` gives C identifiers that clash with neither the C API's nor the C library's.
bool isUsablePrefix(std::string_view prefix);
/// A usable prefix that resembles the file's name.
std::string prefixForFile(std::string_view path);

/// Such as "sequence of f32[batch, 3]". The names of dims go through `escape`.
std::string describeType(const stage::Port &port, std::string (*escape)(llvm::StringRef));

std::string writeHeader(const stage::Program &program, std::string_view prefix);

} // namespace onnxrule::driver

// The one layout of rule files.
#pragma once

#include "dsl/Source.h"

#include <optional>

namespace onnxrule::dsl {

/// The file's text with its indentation, spaces and blank lines settled. Line breaks and comments stay as they are.
/// Nothing if it has a syntax error, which goes to `diagnostics`.
std::optional<std::string> format(const SourceFile &file, Diagnostics &diagnostics);

} // namespace onnxrule::dsl

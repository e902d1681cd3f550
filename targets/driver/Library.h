// Writes a compiled model as a shared library and a header.
#pragma once

#include "targets/driver/Manifest.h"

namespace onnxrule::driver {

/// Where the header of the library at `path` goes.
std::string headerPathFor(const std::string &path);

/// Leaves earlier files as they were if it fails. Throws CompileError.
void writeLibrary(const CompiledModel &model, const std::string &path, std::string_view prefix);

} // namespace onnxrule::driver

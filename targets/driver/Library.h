// Writes a compiled model as a shared library, a static library or an object, and its header.
#pragma once

#include "targets/driver/CommandLine.h"
#include "targets/driver/Manifest.h"

namespace onnxrule::driver {

/// Leaves earlier files as they were if it fails. Throws CompileError.
void writeLibrary(const CompiledModel &model, const Request &request);

} // namespace onnxrule::driver

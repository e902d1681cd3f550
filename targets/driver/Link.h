// Links a compiled model with the runtime, in this process. The weights section of each result is still a placeholder.
// Both functions overwrite the file at `scratchPath`, and throw CompileError.
#pragma once

#include "targets/driver/Manifest.h"

namespace onnxrule::driver {

/// Throws CompileError if this compiler was built without the runtime for `cpu`.
void checkCanLink(const cpu::Description &cpu);

/// The bytes of a shared library. The placeholder has the highest address in it, and is aligned to `weightAlignment`.
std::string linkShared(const CompiledModel &model, std::string_view prefix, uint64_t weightAlignment,
                       const std::string &scratchPath);

/// The bytes of an object whose only global symbols are the prefixed functions, so that a program can hold several.
std::string linkObject(const CompiledModel &model, std::string_view prefix, const std::string &scratchPath);

} // namespace onnxrule::driver

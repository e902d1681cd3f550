// Links a compiled model with the runtime, in this process.
#pragma once

#include "targets/cpu/Description.h"

#include <llvm/ADT/ArrayRef.h>

namespace onnxrule::driver {

/// Throws CompileError if this compiler was built without the runtime for `cpu`.
void checkCanLink(const cpu::Description &cpu);

/// The model's code is the first of `objects`. Gives the bytes of a shared library whose weights section is still a
/// placeholder, with the highest address in it and aligned to `weightAlignment`. It overwrites the file at
/// `scratchPath`. Throws CompileError.
std::string link(llvm::ArrayRef<std::string_view> objects, const cpu::Description &cpu, const std::string &target,
                 std::string_view prefix, uint64_t weightAlignment, const std::string &scratchPath);

} // namespace onnxrule::driver

// From the MLIR module through LLVM to machine code.
#pragma once

#include "targets/cpu/Compile.h"
#include "targets/cpu/Module.h"

namespace onnxrule::cpu {

/// An object file, or the text of an earlier form. Consumes the module's contents.
std::string generateCode(Module &module, Options::Stop stop);

} // namespace onnxrule::cpu

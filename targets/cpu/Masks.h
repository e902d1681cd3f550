// Keeps masked loads and stores clear of two faults in LLVM 22's back end for x86.
#pragma once

#include "targets/cpu/Description.h"

#include <llvm/IR/Function.h>

namespace onnxrule::cpu {

/// To be called after the last pass over the function, which could undo it.
void protectMasks(llvm::Function &function, const Description &cpu);

} // namespace onnxrule::cpu

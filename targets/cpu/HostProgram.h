// The model's entry function, which computes sizes, runs control flow and launches kernels.
#pragma once

#include "targets/cpu/Compile.h"
#include "targets/cpu/Module.h"
#include "targets/cpu/TilePlan.h"

namespace onnxrule::cpu {

using TilePlans = std::unordered_map<stage::Tensor *, TilePlan>;

/// Emits the entry and its kernels, and records in `compiled` the memory and weights that they need.
void emitProgram(Module &module, stage::Program &program, const TilePlans &plans, Compiled &compiled);

} // namespace onnxrule::cpu

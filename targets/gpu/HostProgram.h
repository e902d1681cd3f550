// The entry function of a model that has a device: the CPU's, with launches and transfers added.
#pragma once

#include "targets/cpu/Module.h"
#include "targets/gpu/Compile.h"
#include "targets/gpu/Kernels.h"
#include "targets/gpu/Placement.h"

namespace onnxrule::gpu {

/// Emits the entry and the kernels of both sides, and records in `compiled` the memory and weights that they need.
void emitProgram(cpu::Module &module, Kernels &kernels, stage::Program &program, const Placement &placement,
                 bool optimize, Compiled &compiled);

} // namespace onnxrule::gpu

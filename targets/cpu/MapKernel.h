// The CPU schedule of maps, rows and updates: plain loops, with the innermost axis in vectors.
#pragma once

#include "targets/cpu/KernelEmitter.h"

namespace onnxrule::cpu {

Launch emitMap(Module &module, stage::Tensor *map);
Launch emitUpdate(Module &module, const stage::Update &update);
/// The kernel that zeroes a tensor's margins.
Launch emitMargins(Module &module, stage::Tensor *tensor);

/// Whether a flattened body is better served by lanes along its own reductions than along `index`.
bool prefersLanesInLoops(stage::Expr body, stage::ExprSpan indices, stage::Expr index, const Description &cpu);

} // namespace onnxrule::cpu

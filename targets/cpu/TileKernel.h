// The code of a tiled kernel.
#pragma once

#include "targets/cpu/KernelEmitter.h"
#include "targets/cpu/TilePlan.h"

namespace onnxrule::cpu {

/// `isOddStep` tells the steps of the host's innermost loop apart.
Launch emitTiles(Module &module, stage::Tensor *map, const TilePlan &plan, stage::Expr isOddStep);

} // namespace onnxrule::cpu

// The code of a tiled kernel.
#pragma once

#include "targets/cpu/KernelEmitter.h"
#include "targets/cpu/TilePlan.h"

namespace onnxrule::cpu {

Launch emitTiles(Module &module, stage::Tensor *map, const TilePlan &plan);

} // namespace onnxrule::cpu

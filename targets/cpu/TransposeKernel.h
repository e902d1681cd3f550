// The CPU schedule of a map that reads along one axis and writes along another.
#pragma once

#include "targets/cpu/KernelEmitter.h"

namespace onnxrule::cpu {

/// Computes vectors along the axis that is read, and turns them in registers. Gives nothing for any other map.
std::optional<Launch> emitTranspose(Module &module, stage::Tensor *map);

} // namespace onnxrule::cpu

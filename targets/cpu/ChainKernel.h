// The kernel of a parallel loop of maps: each thread runs whole items, in scratch memory of its own.
#pragma once

#include "targets/cpu/KernelEmitter.h"

namespace onnxrule::cpu {

struct ChainLaunch {
  Launch launch;
  /// Bytes that the host has to provide.
  stage::Tensor *scratch;
};

/// `launchesOf` emits the kernels that compute one of the loop's maps. `workers` is at least 1.
ChainLaunch emitChain(Module &module, const stage::Loop &loop, stage::Expr workers,
                      llvm::function_ref<std::vector<Launch>(stage::Tensor *)> launchesOf);

} // namespace onnxrule::cpu

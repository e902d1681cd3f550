// The kernel of a parallel loop of maps: each thread runs whole items, in scratch memory of its own.
#pragma once

#include "targets/cpu/KernelEmitter.h"

namespace onnxrule::cpu {

struct ChainLaunch {
  Launch launch;
  /// Bytes that the host has to provide.
  stage::Tensor *scratch;
};

/// Emits the kernel that computes a map, unless the map is empty.
using LaunchOf = llvm::function_ref<std::optional<Launch>(stage::Tensor *)>;

ChainLaunch emitChain(Module &module, const stage::Loop &loop, LaunchOf launchOf);

} // namespace onnxrule::cpu

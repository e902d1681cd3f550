// Where each computed tensor lives while a model runs.
#pragma once

#include "gen/stage/Program.h"

namespace onnxrule::kernels {

struct Place {
  enum class Kind : uint8_t {
    Arena,  ///< At byte `number` of the call's arena.
    Slot,   ///< In growable buffer `number`.
    Output, ///< In the memory of output `number`.
  } kind;
  int64_t number;
  bool operator==(const Place &) const = default;
};

struct MemoryPlan {
  /// An Update's tensor has the place of its initial value if it can work in place. A yielded tensor has the place that
  /// it is yielded to if it can be computed there.
  std::unordered_map<const stage::Tensor *, Place> places;
  /// Where a loop's body puts a carried tensor's next value. The two slots swap after each step.
  std::unordered_map<const stage::Tensor *, Place> nextPlaces;
  int64_t arenaBytes = 0;
  int64_t slotCount = 0;
};

/// One of the memories that a model uses.
struct MemoryScope {
  /// Whether it has a copy of the tensor.
  std::function<bool(const stage::Tensor *)> holds = [](const stage::Tensor *) { return true; };
  bool holdsOutputs = true;
};

/// Reuses memory by liveness: tensors of known size in the arena, and the others in slots.
MemoryPlan planMemory(stage::Program &program, const MemoryScope &scope = {});

/// The bytes that a tensor takes, or -1 if that overflows.
stage::Expr bytesOf(const stage::Tensor *tensor);

} // namespace onnxrule::kernels

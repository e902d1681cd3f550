// Which side runs each kernel, and which sides have a copy of each tensor. Sizes, control flow, text and serial work
// are the host's, and all other arithmetic is the device's.
#pragma once

#include "gen/stage/Program.h"

#include <unordered_set>

namespace onnxrule::gpu {

using TensorSet = std::unordered_set<const stage::Tensor *>;

struct Placement {
  /// The results of the device's kernels.
  TensorSet computedOnDevice;
  /// A tensor in both is copied where it is defined. Constants are in neither, and go wherever they are read.
  TensorSet onHost, onDevice;
};

/// `parallel` holds the first tensors of Updates that are known to suit the device.
Placement place(stage::Program &program, const TensorSet &parallel);

/// Whether it is about the size of a shape.
bool isSmall(const stage::Tensor *tensor);

} // namespace onnxrule::gpu

// Limits on the tensors of a model, beside `maxDim`.
#pragma once

#include <cstddef>

namespace onnxrule::stage {

constexpr size_t maxRank = 32;
/// Rules may work on tensors with more axes than their operands have.
constexpr size_t maxInnerRank = 2 * maxRank;

} // namespace onnxrule::stage

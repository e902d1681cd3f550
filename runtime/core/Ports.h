// Values as they enter and leave a run.
#pragma once

#include "runtime/core/Call.h"

#include <span>

namespace onnxrule::runtime {

/// Checks the caller's inputs, and gives a handle for each. The result is meaningless if it fails the run.
const int64_t *acceptInputs(Call &call, const onnxrule_value *inputs);

/// Gives the outputs that hold strings their text, once generated code has returned.
void finishOutputs(Call &call);

/// Makes output `index` a tensor whose elements are at `data`, or if that is null in `bytes` of its own. Gives false
/// after failing the run.
bool setTensorOutput(Call &call, size_t index, onnxrule_type type, std::span<const int64_t> dims, void *data,
                     size_t bytes);

/// Fails the run unless the input, which has a capacity and is otherwise valid, can have that one.
void checkCapacity(Call &call, size_t input);

} // namespace onnxrule::runtime

// Values as they enter and leave a run.
#pragma once

#include "runtime/core/Call.h"

namespace onnxrule::runtime {

/// Checks the caller's inputs, and gives a handle for each. The result is meaningless if it fails the run.
const int64_t *acceptInputs(Call &call, const onnxrule_value *inputs);

/// Gives the outputs that hold strings their text, once generated code has returned.
void finishOutputs(Call &call);

} // namespace onnxrule::runtime

// NumPy's .npy files. A type that NumPy lacks is stored as raw bytes ("V1" or "V2"), as ml_dtypes does.
#pragma once

#include "runtime/run/Values.h"

namespace onnxrule::runtime {

/// Raw bytes are taken to be of the `expected` type.
onnxrule_value parseNpy(std::string_view file, onnxrule_type expected, ValueStore &store);

void writeNpy(const std::filesystem::path &path, const onnxrule_value &tensor);

} // namespace onnxrule::runtime

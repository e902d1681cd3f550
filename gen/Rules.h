// The entry point of the C++ that `onnxgen emit` writes.
#pragma once

namespace onnxrule::stage {
class Registry;
} // namespace onnxrule::stage

namespace onnxrule::rules {

/// Adds the operators and rewrites of every rule file.
void registerAll(stage::Registry &registry);

} // namespace onnxrule::rules

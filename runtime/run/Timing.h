// Times a model, as a whole or kernel by kernel, and prints the result.
#pragma once

#include "runtime/include/onnxrule.h"

#include <functional>

namespace onnxrule::runtime {

/// Runs the model once, and frees its outputs.
using RunOnce = std::function<void(const onnxrule_run_options *)>;

enum class ProfileOrder { SlowestFirst, AsLaunched };

/// Both repeat the run for about `seconds`.
void printBenchmark(const RunOnce &run, double seconds);
void printProfile(const RunOnce &run, double seconds, const onnxrule_info &info, ProfileOrder order);

} // namespace onnxrule::runtime

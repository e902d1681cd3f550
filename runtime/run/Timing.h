// Times a model as a whole.
#pragma once

#include "runtime/include/onnxrule.h"

#include <functional>
#include <vector>

namespace onnxrule::runtime {

/// Runs the model once, and frees its outputs.
using RunOnce = std::function<void(const onnxrule_run_options *)>;

/// On the clock of the runtime's profiles.
double nowInMicroseconds();
/// Calls `step` for about `seconds`, and gives the microseconds that each call took.
std::vector<double> repeat(double seconds, size_t maxRuns, const std::function<void()> &step);
double median(std::vector<double> values);

void printBenchmark(const RunOnce &run, double seconds);
void printDeviceCounts(const RunOnce &run, const char *device);

} // namespace onnxrule::runtime

// Times a model kernel by kernel.
#pragma once

#include "runtime/run/Timing.h"

#include <filesystem>
#include <string>

namespace onnxrule::runtime {

enum class ProfileView { SlowestFirst, AsLaunched, Scaling };

/// Repeats the run for about `seconds`.
void printProfile(const RunOnce &run, double seconds, const onnxrule_info &info, ProfileView view);

/// Times `run`, which has one thread, and divides each kernel as a run with that many threads does.
using RunOnThreads = std::function<void(int threads, const onnxrule_run_options *)>;
void printScaling(const RunOnce &run, const RunOnThreads &runOnThreads, double seconds, const onnxrule_info &info);

/// Runs and their kernels, in Chrome's trace format, which Perfetto reads.
class Trace {
public:
  void record(const RunOnce &run, const onnxrule_info &info);
  void write(const std::filesystem::path &path) const;

private:
  void addEvent(std::string_view name, int64_t start, int64_t end, const std::string &arguments);

  std::string events;
};

} // namespace onnxrule::runtime

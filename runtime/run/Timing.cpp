#include "runtime/run/Timing.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

namespace onnxrule::runtime {
namespace {

constexpr size_t minRuns = 3, maxProfiledRuns = 1000;

double nowInMicroseconds() {
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// The microseconds that each call of `step` took.
std::vector<double> repeat(double seconds, size_t maxRuns, const std::function<void()> &step) {
  std::vector<double> times;
  for (double total = 0; times.size() < minRuns || (total < seconds * 1e6 && times.size() < maxRuns);) {
    double start = nowInMicroseconds();
    step();
    total += times.emplace_back(nowInMicroseconds() - start);
  }
  return times;
}

double median(std::vector<double> values) {
  auto middle = values.begin() + values.size() / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

struct Launch {
  const char *name;
  size_t calls = 0;
  /// Summed over the calls of each run.
  std::vector<double> microseconds;
  double typical = 0;
};

} // namespace

void printBenchmark(const RunOnce &run, double seconds) {
  std::vector<double> times = repeat(seconds, SIZE_MAX, [&] { run(nullptr); });
  std::printf("median %.4f ms, fastest %.4f ms, %zu runs\n", median(times) / 1e3, std::ranges::min(times) / 1e3,
              times.size());
}

void printProfile(const RunOnce &run, double seconds, const onnxrule_info &info, ProfileOrder order) {
  std::vector<Launch> launches;
  for (size_t k = 0; k < info.launch_count; ++k)
    launches.push_back({info.launch_names[k]});
  auto record = [](void *context, size_t index, int64_t start, int64_t end) {
    Launch &launch = static_cast<Launch *>(context)[index];
    ++launch.calls;
    launch.microseconds.back() += double(end - start) / 1e3;
  };
  onnxrule_run_options options{.context = launches.data(), .profile = record};
  std::vector<double> times = repeat(seconds, maxProfiledRuns, [&] {
    for (Launch &launch : launches)
      launch.microseconds.push_back(0);
    run(&options);
  });

  std::erase_if(launches, [](const Launch &launch) { return launch.calls == 0; });
  double total = 0;
  for (Launch &launch : launches)
    total += launch.typical = median(launch.microseconds);
  if (order == ProfileOrder::SlowestFirst)
    std::ranges::sort(launches, std::greater(), &Launch::typical);
  std::printf("%12s %7s %6s  %s\n", "median us", "share", "calls", "nodes");
  for (const Launch &launch : launches)
    std::printf("%12.2f %6.1f%% %6zu  %s\n", launch.typical, 100 * launch.typical / total, launch.calls / times.size(),
                launch.name);
  std::printf("%12.2f in kernels, of %.2f for a run (%zu runs)\n", total, median(times), times.size());
}

} // namespace onnxrule::runtime

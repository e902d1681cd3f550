#include "runtime/run/Timing.h"

#include <algorithm>
#include <chrono>
#include <cstdio>

namespace onnxrule::runtime {

constexpr size_t minRuns = 3;

double nowInMicroseconds() {
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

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

void printBenchmark(const RunOnce &run, double seconds) {
  std::vector<double> times = repeat(seconds, SIZE_MAX, [&] { run(nullptr); });
  std::printf("median %.4f ms, fastest %.4f ms, %zu runs\n", median(times) / 1e3, std::ranges::min(times) / 1e3,
              times.size());
}

void printDeviceCounts(const RunOnce &run, const char *device) {
  onnxrule_device_counts counts{};
  onnxrule_run_options options{.counts = &counts};
  run(&options);
  std::printf("on %s: %ld launches over %ld bytes, %ld barriers, %ld submissions (%ld recorded anew), %ld bytes to the "
              "device and %ld back\n",
              device, counts.launches, counts.kernel_bytes, counts.barriers, counts.submissions, counts.recordings,
              counts.bytes_to_device, counts.bytes_from_device);
}

} // namespace onnxrule::runtime

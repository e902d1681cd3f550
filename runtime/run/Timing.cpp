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

} // namespace onnxrule::runtime

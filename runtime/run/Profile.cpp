#include "runtime/run/Profile.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <fstream>
#include <map>

namespace onnxrule::runtime {
namespace {

constexpr size_t maxProfiledRuns = 1000;
constexpr std::array<int, 2> teamSizes = {16, 64};

/// The launches of one run, in `records`, whose memory is reused.
void runRecording(const RunOnce &run, std::vector<onnxrule_launch_record> &records) {
  records.clear();
  auto keep = [](void *context, const onnxrule_launch_record *record) {
    static_cast<std::vector<onnxrule_launch_record> *>(context)->push_back(*record);
  };
  onnxrule_run_options options{.context = &records, .profile = keep};
  run(&options);
}

/// A model with two sides says on which each kernel runs.
std::string nameOfLaunch(const onnxrule_info &info, size_t launch) {
  const char *side = info.launch_on_device[launch] ? "[device] " : "[host] ";
  return std::string(info.target == std::string_view("cpu") ? "" : side) + info.launch_names[launch];
}

double microsecondsOf(const onnxrule_launch_record &record) { return double(record.end_ns - record.start_ns) / 1e3; }

/// The part of a launch's work that falls to its busiest thread, if all tasks are alike.
double largestShare(const onnxrule_launch_record &record, int64_t threads) {
  int64_t shares = std::min(threads, record.useful_threads);
  int64_t tasks = (record.tasks + shares - 1) / shares;
  return double(tasks) / double(record.tasks);
}

/// One place in the model that launches a kernel, summed over its calls in a run.
struct Site {
  std::string name;
  size_t launch = 0, calls = 0;
  int64_t tasks = 0;
  double microseconds = 0, operations = 0, bytes = 0;
  /// For each of `teamSizes`, the sum of the calls' largest shares.
  std::array<double, teamSizes.size()> shares{};

  [[nodiscard]] double microsecondsOn(size_t team) const { return microseconds * shares[team] / double(calls); }
};

struct Profile {
  std::vector<Site> sites;
  double inKernels = 0, outsideKernels = 0, wholeRun = 0;
  size_t runs = 0;
};

Profile measure(const RunOnce &run, double seconds, const onnxrule_info &info) {
  std::vector<onnxrule_launch_record> records;
  std::vector<std::vector<double>> timesBySite(info.launch_count);
  std::vector<double> runTimes, outsideTimes;
  repeat(seconds, maxProfiledRuns, [&] {
    double start = nowInMicroseconds();
    runRecording(run, records);
    runTimes.push_back(nowInMicroseconds() - start);
    for (std::vector<double> &times : timesBySite)
      times.push_back(0);
    // Taken run by run, since a difference of medians would count a busy machine's noise as serial work.
    outsideTimes.push_back(runTimes.back());
    for (const onnxrule_launch_record &record : records) {
      timesBySite[record.launch].back() += microsecondsOf(record);
      outsideTimes.back() -= microsecondsOf(record);
    }
  });

  std::map<size_t, Site> sites;
  for (const onnxrule_launch_record &record : records) {
    Site &site = sites[record.launch];
    ++site.calls;
    site.operations += double(record.operations);
    site.bytes += double(record.bytes);
  }
  Profile profile{
      .outsideKernels = std::max(median(outsideTimes), 0.0), .wholeRun = median(runTimes), .runs = runTimes.size()};
  for (auto &[launch, site] : sites) {
    site.launch = launch;
    site.name = nameOfLaunch(info, launch);
    site.microseconds = median(timesBySite[launch]);
    profile.inKernels += site.microseconds;
    profile.sites.push_back(site);
  }
  return profile;
}

/// Billions a second, or a dash for a kernel whose work is not counted.
void printRate(double count, double microseconds) {
  if (count > 0 && microseconds > 0)
    std::printf(" %8.1f", count / microseconds / 1e3);
  else
    std::printf(" %8s", "-");
}

void printTimes(const Profile &profile) {
  std::printf("%12s %7s %8s %8s %6s  %s\n", "median us", "share", "GFLOP/s", "GB/s", "calls", "nodes");
  double operations = 0, bytes = 0;
  for (const Site &site : profile.sites) {
    std::printf("%12.2f %6.1f%%", site.microseconds, 100 * site.microseconds / profile.inKernels);
    printRate(site.operations, site.microseconds);
    printRate(site.bytes, site.microseconds);
    std::printf(" %6zu  %s\n", site.calls, site.name.c_str());
    operations += site.operations;
    bytes += site.bytes;
  }
  std::printf("%12.2f %7s", profile.inKernels, "");
  printRate(operations, profile.inKernels);
  printRate(bytes, profile.inKernels);
  std::printf("  in kernels, of %.2f for a run (%zu runs)\n", profile.wholeRun, profile.runs);
}

void printShares(Profile profile) {
  std::ranges::sort(profile.sites, std::greater(), [](const Site &site) { return site.microsecondsOn(1); });
  std::printf("%12s %9s %2d %9s %2d %9s  %s\n", "us on 1", "on", teamSizes[0], "on", teamSizes[1], "tasks", "nodes");
  for (const Site &site : profile.sites)
    std::printf("%12.2f %12.2f %12.2f %9ld  %s\n", site.microseconds, site.microsecondsOn(0), site.microsecondsOn(1),
                site.tasks, site.name.c_str());
  for (size_t team = 0; team < teamSizes.size(); ++team) {
    double time = profile.outsideKernels;
    for (const Site &site : profile.sites)
      time += site.microsecondsOn(team);
    double speedUp = (profile.outsideKernels + profile.inKernels) / time;
    std::printf("%d threads: at best %.1f times the speed of one, with each busy %.0f%% of the time\n", teamSizes[team],
                speedUp, 100 * speedUp / double(teamSizes[team]));
  }
}

std::string jsonString(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string result = "\"";
  for (char each : text) {
    if (each == '"' || each == '\\' || static_cast<unsigned char>(each) < ' ')
      result += {'\\', 'u', '0', '0', digits[each >> 4], digits[each & 15]};
    else
      result += each;
  }
  return result + '"';
}

} // namespace

void printProfile(const RunOnce &run, double seconds, const onnxrule_info &info, ProfileView view) {
  Profile profile = measure(run, seconds, info);
  if (view == ProfileView::SlowestFirst)
    std::ranges::sort(profile.sites, std::greater(), &Site::microseconds);
  printTimes(profile);
}

void printScaling(const RunOnce &run, const RunOnThreads &runOnThreads, double seconds, const onnxrule_info &info) {
  Profile profile = measure(run, seconds, info);
  for (size_t team = 0; team < teamSizes.size(); ++team) {
    // Some kernels size their tasks by the number of threads.
    std::vector<onnxrule_launch_record> records;
    runRecording([&](const onnxrule_run_options *options) { runOnThreads(teamSizes[team], options); }, records);
    for (const onnxrule_launch_record &record : records) {
      auto site = std::ranges::lower_bound(profile.sites, static_cast<size_t>(record.launch), {}, &Site::launch);
      if (site == profile.sites.end() || site->launch != static_cast<size_t>(record.launch))
        continue;
      site->tasks = record.tasks;
      site->shares[team] += largestShare(record, teamSizes[team]);
    }
  }
  printShares(profile);
}

void Trace::record(const RunOnce &run, const onnxrule_info &info) {
  std::vector<onnxrule_launch_record> records;
  runRecording(run, records); // warms the caches, and makes room for the records
  auto start = static_cast<int64_t>(nowInMicroseconds() * 1e3);
  runRecording(run, records);
  addEvent("run", start, static_cast<int64_t>(nowInMicroseconds() * 1e3), "");
  for (const onnxrule_launch_record &record : records)
    addEvent(nameOfLaunch(info, record.launch), record.start_ns, record.end_ns,
             R"("operations": )" + std::to_string(record.operations) + R"(, "bytes": )" + std::to_string(record.bytes) +
                 R"(, "tasks": )" + std::to_string(record.tasks));
}

void Trace::addEvent(std::string_view name, int64_t start, int64_t end, const std::string &arguments) {
  events += events.empty() ? "\n" : ",\n";
  events += R"({"ph": "X", "pid": 1, "tid": 1, "name": )" + jsonString(name) + R"(, "ts": )" +
            std::to_string(double(start) / 1e3) + R"(, "dur": )" + std::to_string(double(end - start) / 1e3) +
            R"(, "args": {)" + arguments + "}}";
}

void Trace::write(const std::filesystem::path &path) const {
  std::ofstream file(path);
  if (!(file << R"({"traceEvents": [)" << events << "\n]}\n" << std::flush))
    throw std::runtime_error("cannot write " + path.string());
}

} // namespace onnxrule::runtime

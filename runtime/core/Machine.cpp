#include "runtime/core/Machine.h"

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sched.h>

namespace onnxrule::runtime {
namespace {

/// Leaves `line` empty if the file cannot be read.
template <size_t Size> void readFirstLine(const char *folder, const char *name, char (&line)[Size]) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  line[0] = 0;
  if (FILE *file = fopen(path, "re")) {
    if (!fgets(line, Size, file))
      line[0] = 0;
    fclose(file);
  }
}

/// The CPUs' worth of time that one control group allows, rounded up.
long quotaOf(const char *folder, bool isUnified) {
  char line[64], *rest = line;
  readFirstLine(folder, isUnified ? "cpu.max" : "cpu.cfs_quota_us", line);
  long quota = strtol(line, &rest, 10);
  if (!isUnified) {
    readFirstLine(folder, "cpu.cfs_period_us", line);
    rest = line;
  }
  long period = strtol(rest, nullptr, 10);
  return quota > 0 && period > 0 ? (quota + period - 1) / period : INT_MAX;
}

/// The lowest quota of a group and those above it.
long quotaAlong(const char *group, bool isUnified) {
  const char *root = isUnified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
  char folder[PATH_MAX];
  snprintf(folder, sizeof folder, "%s%s", root, group);
  long lowest = quotaOf(folder, isUnified);
  while (char *slash = strrchr(folder + strlen(root), '/')) {
    *slash = 0;
    lowest = std::min(lowest, quotaOf(folder, isUnified));
  }
  return lowest;
}

long controlGroupQuota() {
  long lowest = INT_MAX;
  FILE *file = fopen("/proc/self/cgroup", "re");
  if (!file)
    return lowest;
  // Each line is "number:controllers:path", with no controllers for the unified hierarchy.
  for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
    char *rest = line;
    strsep(&rest, ":");
    char *controllers = strsep(&rest, ":");
    const char *group = strsep(&rest, "\n");
    if (!group)
      continue;
    bool isUnified = *controllers == 0;
    while (const char *controller = strsep(&controllers, ","))
      if (isUnified || strcmp(controller, "cpu") == 0)
        lowest = std::min(lowest, quotaAlong(group, isUnified));
  }
  fclose(file);
  return lowest;
}

} // namespace

int countUsableCpus() {
  cpu_set_t masks[8];
  long allowed = sched_getaffinity(0, sizeof masks, masks) == 0 ? CPU_COUNT_S(sizeof masks, masks) : 1;
  return static_cast<int>(std::min(allowed, controlGroupQuota()));
}

} // namespace onnxrule::runtime

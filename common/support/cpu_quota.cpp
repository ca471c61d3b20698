#include "common/support/cpu_quota.h"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <limits>
#include <sstream>
#include <string>
#include <thread>

namespace cudah264 {
namespace {

constexpr int kUnlimited = std::numeric_limits<int>::max();

// Paths are strings, since libstdc++'s own type for them crashes where an allocation fails.
int own_quota(const std::string& group) {
  int64_t quota_us = 0;  // "max" reads as 0, and version 1 writes -1.
  int64_t period_us = 0;
  if (std::ifstream version2(group + "/cpu.max"); version2) {
    version2 >> quota_us >> period_us;
  } else {
    std::ifstream(group + "/cpu.cfs_quota_us") >> quota_us;
    std::ifstream(group + "/cpu.cfs_period_us") >> period_us;
  }
  if (quota_us <= 0 || period_us <= 0) return kUnlimited;
  return static_cast<int>(std::min<int64_t>((quota_us - 1) / period_us + 1, kUnlimited));
}

}  // namespace

std::optional<int> cpu_quota(const std::string& membership, const std::string& root) {
  int quota = kUnlimited;
  std::ifstream lines(membership);
  std::string hierarchy;
  std::string controllers;
  std::string path;
  while (std::getline(lines, hierarchy, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, path)) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    // A container may see its own group as the root, and none of the path.
    std::string group = root;
    group.append("/").append(controllers);
    std::istringstream names(path);
    for (std::string name; std::getline(names, name, '/');) {
      quota = std::min(quota, own_quota(group.append("/").append(name)));
    }
  }
  return quota == kUnlimited ? std::nullopt : std::optional(quota);
}

int usable_cpus() {
  cpu_set_t allowed;
  const int cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                       ? CPU_COUNT(&allowed)
                       : static_cast<int>(std::thread::hardware_concurrency());
  return std::clamp(cpus, 1, cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup").value_or(kUnlimited));
}

}  // namespace cudah264

// How much of the machine's CPU time the process may have.
#pragma once

#include <optional>
#include <string>

namespace cudah264 {

// The CPUs that this process may use, by its affinity and its cgroup quota.
int usable_cpus();

// The tightest quota, in CPUs rounded up, of the groups that `membership` (/proc/self/cgroup) names under
// `root` (/sys/fs/cgroup) and of their ancestors. Reads versions 1 and 2.
std::optional<int> cpu_quota(const std::string& membership, const std::string& root);

}  // namespace cudah264

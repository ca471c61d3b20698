#include "cuda/device/time_account.h"

#include "cuda/device/job.h"

namespace cudah264 {
namespace {

// Timed work costs the host several times as much. A prime keeps out of step with patterns of picture types.
constexpr int kTimingPeriod = 127;

}  // namespace

// The first of each kind of work is timed, so that a short stream has figures too.
bool TimeAccount::count(const Job& job) {
  const std::lock_guard lock(mutex_);
  bool timed = ++jobs_ % kTimingPeriod == 0;
  for (const Step& step : job.steps) {
    if (step.name() != nullptr && by_name_[step.name()].steps++ == 0) timed = true;
  }
  return timed;
}

void TimeAccount::add_sample(std::string_view name, double microseconds) {
  const std::lock_guard lock(mutex_);
  Sums& sums = by_name_.at(name);
  ++sums.samples;
  sums.sampled_microseconds += microseconds;
}

std::vector<KernelTime> TimeAccount::times() const {
  const std::lock_guard lock(mutex_);
  std::vector<KernelTime> times;
  for (const auto& [name, sums] : by_name_) {
    if (sums.samples == 0) continue;
    const double mean = sums.sampled_microseconds / static_cast<double>(sums.samples);
    times.push_back({std::string(name), mean * static_cast<double>(sums.steps)});
  }
  return times;
}

}  // namespace cudah264

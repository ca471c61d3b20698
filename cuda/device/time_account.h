// Estimates where one encoder's time on the GPU goes, from a sample of its work.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string_view>
#include <vector>

#include "cuda/device/device.h"

namespace cudah264 {

struct Job;

// For any thread.
class TimeAccount {
 public:
  // Counts a job's steps, and says whether it is one to be timed.
  bool count(const Job& job);
  // The time of one step that was counted.
  void add_sample(std::string_view name, double microseconds);
  [[nodiscard]] std::vector<KernelTime> times() const;

 private:
  struct Sums {
    int64_t steps = 0;
    int64_t samples = 0;
    double sampled_microseconds = 0;
  };

  mutable std::mutex mutex_;
  int64_t jobs_ = 0;
  std::map<std::string_view, Sums> by_name_;
};

}  // namespace cudah264

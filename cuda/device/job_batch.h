// Jobs with the same steps, which go to the hardware as one.
#pragma once

#include <array>
#include <list>
#include <memory>
#include <vector>

#include "cuda/device/job.h"

namespace cudah264 {

class JobBatch {
 public:
  // A fence that a step of the batch's one job has to wait for on the device.
  struct Wait {
    size_t step;
    std::shared_ptr<Fence> fence;
  };

  // Whether two jobs can share their launches.
  static bool alike(const Job& a, const Job& b);
  // The most jobs like this one that a batch should hold.
  static int capacity(const Job& job);

  // Puts the steps into the channel, with each launch once for all the jobs. Notes failures in `failures`,
  // and does not throw.
  void send(Hardware& hardware, int channel, bool time_all);
  // Sleeps until the work has ended, and hands any times to the jobs' accounts. Does not throw.
  void finish();
  // Whether finish() would return at once.
  [[nodiscard]] bool has_ended() const;
  // The fence that follows so many steps.
  [[nodiscard]] std::shared_ptr<Fence> fence_after(size_t steps) const;
  // Lets go of all but the jobs.
  void clear();

  std::list<std::shared_ptr<Job>> jobs;
  std::vector<Wait> waits;  // In the order of their steps.
  std::array<std::exception_ptr, kMostBatched> failures;

 private:
  struct Span {
    size_t step;
    std::shared_ptr<Fence> start;
    std::shared_ptr<Fence> stop;
  };

  void send_steps(Channel& channel, bool timed);
  void send_step(Channel& channel, size_t step);
  void share_out_time(const Span& span) const;
  void fail_all();

  std::vector<std::pair<size_t, std::shared_ptr<Fence>>> marks_;  // By the steps up to and with them.
  std::vector<Span> spans_;
  std::shared_ptr<Fence> end_;  // Null where the hardware would not take it.
};

}  // namespace cudah264

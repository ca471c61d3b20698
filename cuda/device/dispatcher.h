// Decides when the jobs of all the encoders on a GPU run, and which of them share their launches.
#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "cuda/device/job_batch.h"

namespace cudah264 {

// The hardware has a few channels, and each runs one batch at a time. A job is ready when all that it needs
// is done. A free channel takes the ready job whose turn it is, and with it all the ready jobs like it. So a
// job goes at once on an idle GPU, and batches grow by themselves on a busy one. While few channels are in
// use, a job may also go ahead of the running jobs that it needs, and wait for them on the device.
//
// Callers do the work themselves where they can, since waking a thread takes as long as a short kernel runs.
// Helper threads watch the channels only while a job is waiting. Any thread may call any method.
class Dispatcher {
 public:
  // The driver has eight queues to the GPU unless the environment says otherwise. More streams than that
  // would share them, and wait for each other.
  static constexpr int kChannels = 8;

  // A serial dispatcher runs one job at a time, and times them all.
  Dispatcher(std::unique_ptr<Hardware> hardware, bool serial);
  // All queues have been dropped.
  ~Dispatcher();
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;

  [[nodiscard]] Hardware& hardware() const { return *hardware_; }

  void submit(std::shared_ptr<Job> job);
  // A job does not start while it is held. It may be held before it is submitted, but not after.
  void hold(Job& job);
  void release(Job& job);
  // These two throw the job's failure, or that of a job which it needed.
  void wait(Job& job);
  bool is_done(Job& job);
  // Takes note of all batches that have ended.
  void poll();
  // Waits for the queue's jobs that have started, and fails the rest.
  void drop(const Queue& queue) noexcept;

 private:
  using Lock = std::unique_lock<std::mutex>;
  using Jobs = std::list<std::shared_ptr<Job>>;

  struct Slot {
    JobBatch batch;  // The channel is free while this has no jobs.
    bool watched = false;

    [[nodiscard]] bool is_free() const { return batch.jobs.empty(); }
    [[nodiscard]] bool needs_watcher() const {
      return !is_free() && !watched && batch.jobs.front()->state == Job::State::Running;
    }
  };

  [[nodiscard]] int busy_channels(Priority lowest, Priority highest) const;
  [[nodiscard]] bool has_channel_for(Priority priority) const;
  Jobs::iterator next_job();
  void fail_dependents();
  bool send_next(Lock& lock);
  void gather(JobBatch& batch, Jobs::iterator first);
  void watch(Slot& slot, Lock& lock);
  void watch_gate(Job& job, Lock& lock);
  void sleep_until_done(Job& job, Lock& lock);

  [[nodiscard]] bool is_wanted(const Slot& slot) const;
  void move_on(Lock& lock);
  void call_helpers(int own_share);
  bool hire();
  void help();

  const std::unique_ptr<Hardware> hardware_;
  const bool serial_;
  const std::exception_ptr dropped_;

  std::mutex mutex_;
  Jobs waiting_;  // By their turns.
  std::vector<Slot> slots_;
  int64_t submitted_ = 0;
  bool sending_ = false;  // The driver takes one thread's calls at a time anyway.

  std::condition_variable bell_;
  int helpers_asleep_ = 0;
  int calls_ = 0;  // Helpers that have been called or started, and are not yet up.
  int rings_ = 0;  // Those of them that were asleep.
  bool ending_ = false;
  std::list<std::thread> helpers_;
};

}  // namespace cudah264

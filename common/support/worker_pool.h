// CPU threads, shared by all encoders in the process.
#pragma once

#include <functional>
#include <memory>

namespace cudah264 {

// One user's share of the process's threads. Idle threads sleep, and the last share to go ends them.
class WorkerPool {
 public:
  // At most `threads` posted jobs run at a time; 0 means usable_cpus().
  explicit WorkerPool(int threads);
  // Waits for this share's jobs.
  ~WorkerPool();
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;

  [[nodiscard]] int threads() const;

  // Jobs start in the order posted, and must not throw.
  void post(std::function<void()> job);

  // Runs a job on the caller's thread, in place of one of the pool's. False where it would have to wait.
  bool try_here(const std::function<void()>& job);

  // Calls body(0) to body(count - 1), started in that order, and returns when all have. The caller takes
  // part, so this never waits for a busy pool. Goes ahead of posted jobs. `body` must not throw.
  void for_each(int count, const std::function<void(int)>& body);

 private:
  class Share;
  std::unique_ptr<Share> share_;
};

}  // namespace cudah264

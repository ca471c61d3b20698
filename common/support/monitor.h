// A mutex whose holders can wait for a condition, with nobody having to signal it.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>

namespace cudah264 {

// When to give up waiting. Empty is never.
using Deadline = std::optional<std::chrono::steady_clock::time_point>;

// Whoever lets go of the monitor tests the conditions of those who wait, and wakes just the ones whose
// condition holds. So no wake-up can be forgotten, and none is spent on a thread that has nothing to do.
// Nothing here allocates.
class Monitor {
 public:
  // Holds the monitor for a scope.
  class Lock {
   public:
    explicit Lock(Monitor& monitor) : monitor_(monitor), held_(monitor.mutex_) {}
    ~Lock() { monitor_.wake_ready(); }
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;

    // Lets go of the monitor until `condition()` is true. Returns false where the deadline comes first.
    // Other threads call the condition too, so it must only read what the monitor guards, and not throw.
    template <class Condition>
    bool wait(const Condition& condition, Deadline deadline = {}) {
      if (condition()) return true;
      const auto holds = [](const void* erased) { return (*static_cast<const Condition*>(erased))(); };
      return monitor_.sleep(held_, holds, &condition, deadline);
    }

   private:
    Monitor& monitor_;
    std::unique_lock<std::mutex> held_;
  };

 private:
  struct Waiter;
  using Test = bool (*)(const void* condition);

  bool sleep(std::unique_lock<std::mutex>& held, Test holds, const void* condition, Deadline deadline);
  void wake_ready();

  std::mutex mutex_;
  Waiter* waiters_ = nullptr;  // A list whose entries are on the stacks of the threads that wait.
};

}  // namespace cudah264

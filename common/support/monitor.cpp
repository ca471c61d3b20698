#include "common/support/monitor.h"

namespace cudah264 {

struct Monitor::Waiter {
  Test holds;
  const void* condition;
  Waiter* next;
  bool woken = false;
  std::condition_variable bell{};
};

bool Monitor::sleep(std::unique_lock<std::mutex>& held, Test holds, const void* condition,
                    Deadline deadline) {
  wake_ready();  // This thread may have changed something since it took the monitor.
  Waiter self{holds, condition, waiters_};
  waiters_ = &self;
  bool met = false;
  for (bool late = false; !met && !late; met = holds(condition)) {
    self.woken = false;
    if (deadline) {
      late = self.bell.wait_until(held, *deadline) == std::cv_status::timeout;
    } else {
      self.bell.wait(held);
    }
  }
  Waiter** link = &waiters_;
  while (*link != &self) link = &(*link)->next;
  *link = self.next;
  return met;
}

void Monitor::wake_ready() {
  for (Waiter* waiter = waiters_; waiter != nullptr; waiter = waiter->next) {
    if (waiter->woken || !waiter->holds(waiter->condition)) continue;
    waiter->woken = true;
    waiter->bell.notify_one();
  }
}

}  // namespace cudah264

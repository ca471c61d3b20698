// State that all encoders in a process share, and that a forked child does not inherit.
//
// A child has none of its parent's other threads, but it has their locks and their half-finished work. So it
// never touches the parent's objects, not even to destroy them, and makes its own.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

namespace cudah264 {

// How many forks lie between this process and the one that loaded the library.
int fork_depth();

// This process's one T, which is made at the first call and never destroyed. Threads that race may each make
// one, and all but the first are dropped, so making a T should be cheap.
template <class T>
T& per_process() {
  struct Slot {
    int depth;
    Slot* inherited;  // Keeps the parent's reachable, for leak checkers.
    T value{};
  };
  // This is no lock and no guarded static, since a fork could catch another thread holding either.
  static constinit std::atomic<Slot*> latest = nullptr;
  Slot* slot = latest;
  if (slot != nullptr && slot->depth == fork_depth()) return slot->value;
  std::unique_ptr<Slot> made(new Slot{fork_depth(), slot});
  return latest.compare_exchange_strong(slot, made.get()) ? made.release()->value : slot->value;
}

// This process's one T, which lasts for as long as anyone holds it.
template <class T>
std::shared_ptr<T> process_wide() {
  struct Holder {
    std::mutex mutex;
    std::weak_ptr<T> current;
  };
  auto& holder = per_process<Holder>();
  const std::lock_guard lock(holder.mutex);
  std::shared_ptr<T> shared = holder.current.lock();
  if (!shared) holder.current = shared = std::make_shared<T>();
  return shared;
}

}  // namespace cudah264

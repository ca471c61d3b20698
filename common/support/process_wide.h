#pragma once

#include <memory>
#include <mutex>

namespace cudah264 {

// The process's one T, which lasts for as long as anyone holds it.
template <class T>
std::shared_ptr<T> process_wide() {
  static std::mutex mutex;
  static std::weak_ptr<T> current;
  const std::lock_guard lock(mutex);
  std::shared_ptr<T> shared = current.lock();
  if (!shared) current = shared = std::make_shared<T>();
  return shared;
}

}  // namespace cudah264

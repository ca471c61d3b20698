// Things that are dear to make, made on demand and then used again.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "cuda/device/bulk.h"

namespace cudah264 {

// Owns all that it has made, and outlives the leases. Any thread may take one or drop one.
template <class T>
class Pool {
 public:
  template <class Make>
  std::shared_ptr<T> take(Make make) {
    return std::shared_ptr<T>(find_or(make), [this](T* item) {
      const std::lock_guard lock(mutex_);
      free_.push_back(item);
    });
  }

  // Makes sure that there are `count` to take. `make` is given the device to allocate on.
  template <class Make>
  void stock(int count, Device& device, Make make) {
    Bulk bulk(device, count);
    std::vector<std::shared_ptr<T>> leases(count);
    for (auto& lease : leases) lease = take([&] { return make(bulk); });
  }

  // Whether take() would make nothing.
  [[nodiscard]] bool has_spare() const {
    const std::lock_guard lock(mutex_);
    return !free_.empty();
  }

 private:
  template <class Make>
  T* find_or(Make make) {
    std::unique_lock lock(mutex_);
    if (!free_.empty()) {
      T* item = free_.back();
      free_.pop_back();
      return item;
    }
    lock.unlock();
    auto made = std::make_unique<T>(make());
    lock.lock();
    free_.reserve(all_.size() + 1);  // So that giving back never allocates.
    return all_.emplace_back(std::move(made)).get();
  }

  mutable std::mutex mutex_;
  std::vector<std::unique_ptr<T>> all_;
  std::vector<T*> free_;
};

}  // namespace cudah264

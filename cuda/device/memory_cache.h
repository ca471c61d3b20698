// Memory that is kept when its user has done with it, for the next one.
//
// Pinning a frame takes longer than coding it, and the driver waits for the whole GPU before it frees
// anything. So a short clip would spend most of its time on memory, and hold up all the others too.
#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <mutex>

namespace cudah264 {

// For any thread. It is held by a shared_ptr, and what it hands out keeps it alive.
class MemoryCache : public std::enable_shared_from_this<MemoryCache> {
 public:
  // Throws an Error where there is not enough.
  using Source = std::function<std::shared_ptr<void>(size_t bytes)>;

  MemoryCache(Source source, size_t cap_bytes) : source_(std::move(source)), cap_bytes_(cap_bytes) {}

  // The memory is used again as soon as it is dropped, so no work on it may be under way then.
  std::shared_ptr<void> take(size_t bytes);
  // Frees all that nobody is using.
  void empty();
  [[nodiscard]] size_t kept_bytes() const;

 private:
  struct Block {
    std::shared_ptr<void> memory;
    size_t bytes;
  };
  struct Lease;

  void keep(std::list<Block>& block);

  const Source source_;
  const size_t cap_bytes_;
  mutable std::mutex mutex_;
  std::list<Block> kept_;  // The latest first.
  size_t kept_bytes_ = 0;
};

}  // namespace cudah264

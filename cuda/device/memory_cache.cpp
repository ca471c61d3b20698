#include "cuda/device/memory_cache.h"

#include <algorithm>

#include "common/support/error.h"

namespace cudah264 {
namespace {

// Smaller requests count as this, so that they fit each other's blocks.
constexpr size_t kLeastBytes = 4096;
// A block serves a request that leaves no more than this part of it unused.
constexpr size_t kMostWastedPart = 8;

}  // namespace

struct MemoryCache::Lease {
  explicit Lease(std::shared_ptr<MemoryCache> owner) : cache(std::move(owner)) {}
  ~Lease() { cache->keep(block); }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  std::shared_ptr<MemoryCache> cache;
  std::list<Block> block;  // A list, so that giving it back never allocates.
};

std::shared_ptr<void> MemoryCache::take(size_t bytes) {
  bytes = std::max(bytes, kLeastBytes);
  const auto lease = std::make_shared<Lease>(shared_from_this());
  {
    const std::lock_guard lock(mutex_);
    const auto fitting = std::ranges::find_if(kept_, [&](const Block& block) {
      return block.bytes >= bytes && block.bytes - bytes <= block.bytes / kMostWastedPart;
    });
    if (fitting != kept_.end()) {
      kept_bytes_ -= fitting->bytes;
      lease->block.splice(lease->block.end(), kept_, fitting);
    }
  }
  if (lease->block.empty()) {
    try {
      lease->block.push_back({source_(bytes), bytes});
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::OutOfMemory || kept_bytes() == 0) throw;
      empty();
      lease->block.push_back({source_(bytes), bytes});
    }
  }
  return {lease, lease->block.front().memory.get()};
}

void MemoryCache::keep(std::list<Block>& block) {
  if (block.empty() || block.front().bytes > cap_bytes_) return;
  std::list<Block> evicted;  // Freed after the lock is let go.
  const std::lock_guard lock(mutex_);
  kept_bytes_ += block.front().bytes;
  kept_.splice(kept_.begin(), block);
  while (kept_bytes_ > cap_bytes_) {
    kept_bytes_ -= kept_.back().bytes;
    evicted.splice(evicted.end(), kept_, std::prev(kept_.end()));
  }
}

void MemoryCache::empty() {
  std::list<Block> evicted;
  const std::lock_guard lock(mutex_);
  evicted.swap(kept_);
  kept_bytes_ = 0;
}

size_t MemoryCache::kept_bytes() const {
  const std::lock_guard lock(mutex_);
  return kept_bytes_;
}

}  // namespace cudah264

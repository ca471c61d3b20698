#include "cuda/device/memory_cache.h"

#include <gtest/gtest.h>

#include "common/support/error.h"

namespace cudah264 {
namespace {

constexpr size_t kMib = size_t{1} << 20;

// A cache that keeps 10 MiB of a device that has 16.
class Caching : public testing::Test {
 protected:
  size_t taken = 0;
  int allocations = 0;
  std::shared_ptr<MemoryCache> cache = std::make_shared<MemoryCache>(
      [this](size_t bytes) {
        if (taken + bytes > 16 * kMib) throw Error(Error::Kind::OutOfMemory, "full");
        taken += bytes;
        ++allocations;
        const auto byte = std::make_shared<char>();
        return std::shared_ptr<void>(byte.get(), [this, byte, bytes](void*) { taken -= bytes; });
      },
      10 * kMib);
};

TEST_F(Caching, MemoryThatWasDroppedServesOneRequestOfAboutItsSize) {
  const void* first = cache->take(4 * kMib).get();
  EXPECT_NE(cache->take(kMib).get(), first);
  EXPECT_NE(cache->take(4 * kMib + 1).get(), first);
  const auto again = cache->take(4 * kMib);
  const auto beside = cache->take(4 * kMib - 1000);
  EXPECT_NE(again, beside);
  EXPECT_EQ(allocations, 3);
}

TEST_F(Caching, TheOldestGoesWhenMoreThanTheCapIsKept) {
  for (const size_t mib : {3, 4, 5}) cache->take(mib * kMib);
  EXPECT_EQ(taken, 9 * kMib);
  EXPECT_EQ(cache->kept_bytes(), 9 * kMib);
}

TEST_F(Caching, WhatIsKeptMakesWayForARequestThatWouldFail) {
  cache->take(8 * kMib);
  auto large = cache->take(12 * kMib);
  EXPECT_EQ(taken, 12 * kMib);
  EXPECT_THROW(cache->take(5 * kMib), Error);
  large.reset();
  EXPECT_EQ(taken, 0U);
}

TEST_F(Caching, EmptyingFreesAllButWhatIsInUse) {
  const auto in_use = cache->take(kMib);
  cache->take(4 * kMib);
  cache->empty();
  EXPECT_EQ(taken, kMib);
}

}  // namespace
}  // namespace cudah264

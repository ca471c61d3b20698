#include "cuda/kernels/primitives/fetch.h"

#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

// All loads go before the first store, since each takes microseconds.
DEVICE void fetch(const Fetch& k, NoScratch&, int item) {
  constexpr int kStep = sizeof(Bytes16);
  constexpr int kLoads = Fetch::kItemBytes / (kLanes * kStep);
  each_lane([&](int lane) {
    const auto offset = [&](int i) { return item * Fetch::kItemBytes + (i * kLanes + lane) * kStep; };
    Bytes16 loaded[kLoads] = {};
    UNROLL for (int i = 0; i < kLoads; ++i) {
      if (offset(i) < k.bytes) loaded[i] = load<Bytes16>(k.from + offset(i));
    }
    UNROLL for (int i = 0; i < kLoads; ++i) {
      if (offset(i) < k.bytes) store(k.to + offset(i), loaded[i]);
    }
  });
}

}  // namespace

WARP_KERNEL(Fetch, NoScratch, fetch)

}  // namespace cudah264

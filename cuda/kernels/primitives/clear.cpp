#include "cuda/kernels/primitives/clear.h"

#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

DEVICE void clear(const Clear& k, NoScratch&, int item) {
  constexpr int kStep = sizeof(Bytes16);
  each_lane([&](int lane) {
    for (int at = (item * kLanes + lane) * kStep; at < k.bytes; at += Clear::kItems * kLanes * kStep) {
      store(k.memory + at, Bytes16{});
    }
  });
}

}  // namespace

WARP_KERNEL(Clear, NoScratch, clear)

}  // namespace cudah264

#include "cuda/kernels/primitives/clear_each.h"

#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

DEVICE void clear_each(const ClearEach& k, NoScratch&, int item) {
  uint32_t* array = k.arrays[item / ClearEach::kItemsPerArray];
  each_lane([&](int lane) {
    const int first = item % ClearEach::kItemsPerArray * kLanes + lane;
    for (int i = first; i < k.length; i += ClearEach::kItemsPerArray * kLanes) array[i] = 0;
  });
}

}  // namespace

WARP_KERNEL(ClearEach, NoScratch, clear_each)

}  // namespace cudah264

#include "cuda/kernels/code/code.h"
#include "cuda/warp/atomics.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

DEVICE void measure_error(const MeasureError& k, NoScratch&, int y) {
  const int shift = k.geometry.full_chroma() ? 0 : 1;
  for (int index = 0; index < (y < k.height >> shift ? 3 : 1); ++index) {
    const uint8_t* source = k.geometry.plane(k.source, index).at(0, y);
    const uint8_t* decoded = k.geometry.plane(k.reconstruction, index).at(0, y);
    const int width = index == 0 ? k.width : k.width >> shift;
    const int total = sum(per_lane([&](int lane) {
      int squares = 0;
      for (int x = lane; x < width; x += kLanes)
        squares += (source[x] - decoded[x]) * (source[x] - decoded[x]);
      return squares;
    }));
    once([&] { atomic_add(&k.totals->squared_errors[index], static_cast<unsigned long long>(total)); });
  }
}

}  // namespace

WARP_KERNEL(MeasureError, NoScratch, measure_error)

}  // namespace cudah264

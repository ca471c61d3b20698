// A lane takes a macroblock, and adds what it inherits from each reference to the macroblocks that it points
// at. The sums are of integers, so their order does not matter.
#include "cuda/kernels/lookahead/inheritance.h"
#include "cuda/kernels/primitives/blocks.h"
#include "cuda/warp/atomics.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

constexpr uint32_t kMaxImportance = 1 << 18;  // Keeps the products below within a word.
constexpr int kKeptOfTwo = 14;  // In sixteenths. Two references' errors partly cancel in their mean.

// Shares an amount among the four macroblocks that a block overlaps. A macroblock is 32 vector units wide.
DEVICE void spread(const Geometry& geometry, uint32_t* importance, int macroblock, QuarterPel vector,
                   uint32_t amount) {
  const int x = 32 * geometry.column_of(macroblock) + vector.x;
  const int y = 32 * geometry.row_of(macroblock) + vector.y;
  UNROLL for (int corner = 0; corner < 4; ++corner) {
    const int column = (x >> 5) + corner % 2;
    const int row = (y >> 5) + corner / 2;
    const int area = (corner % 2 != 0 ? x & 31 : 32 - (x & 31)) * (corner / 2 != 0 ? y & 31 : 32 - (y & 31));
    if (area == 0 || column < 0 || column >= geometry.columns || row < 0 || row >= geometry.rows) continue;
    atomic_add(&importance[row * geometry.columns + column], (amount * area + 512) >> 10);
  }
}

DEVICE void propagate_importance(const PropagateImportance& k, NoScratch&, int item) {
  const int items_per_step = divide_up(k.geometry.macroblocks(), kLanes);
  const PropagateImportance::Step& step = k.steps[item / items_per_step];
  each_lane([&](int lane) {
    const int macroblock = item % items_per_step * kLanes + lane;
    if (macroblock >= k.geometry.macroblocks()) return;
    const BlockLink link = step.links[macroblock];
    const BlockMeasure measure = step.measures[macroblock];
    const uint32_t importance =
        step.importance != nullptr ? lesser(step.importance[macroblock], kMaxImportance) : 0;
    const int inherited = inherited_share(link, measure, k.qp + qp_offset(k.emphasis, measure, importance));
    const uint32_t amount =
        (importance + kOwnImportance) * inherited * (link.lists == 3 ? kKeptOfTwo : 16) >> 12;
    UNROLL for (int list = 0; list < 2; ++list) {
      if ((link.lists >> list & 1) == 0 || step.references[list] == nullptr) continue;
      const int share = link.lists != 3 ? 64 : list == 1 ? step.second_weight : 64 - step.second_weight;
      spread(k.geometry, step.references[list], macroblock, link.vectors[list], amount * share >> 6);
    }
  });
}

}  // namespace

WARP_KERNEL(PropagateImportance, NoScratch, propagate_importance)

}  // namespace cudah264

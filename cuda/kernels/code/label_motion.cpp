// Any field of motion can be written down, so the stream is right whatever the earlier stages took the
// predictors to be. A lane takes a macroblock.
#include "cuda/kernels/code/results.h"
#include "cuda/kernels/primitives/place.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

DEVICE void label(const LabelMotion& k, int macroblock) {
  const PictureLayout& layout = k.layout;
  const h264::MacroblockMotion motion = k.motion[macroblock];
  if (motion.intra()) return;
  h264::Border border;
  UNROLL for (int cell = 0; cell < h264::kBorderCells; ++cell) {
    const int other = border_macroblock(layout, layout.geometry.column_of(macroblock),
                                        layout.geometry.row_of(macroblock), cell);
    UNROLL for (int list = 0; list < 2; ++list) {
      border.lists[list][cell] =
          other < 0 ? Motion::unavailable() : k.motion[other].lists[list][h264::border_cell(cell).quadrant];
    }
  }
  h264::MacroblockMotion inferred;
  const int still = k.skip.still_quadrants(macroblock);
  UNROLL for (int i = 0; i < 8; ++i) inferred.lists[i / 4][i % 4] = k.skip.infer(border, still, i / 4, i % 4);

  h264::Macroblock& record = k.records[macroblock];
  const bool b_slice = k.skip.b_slice();
  if (motion == inferred && (b_slice || record.coded_block_pattern == 0)) {
    record.type = record.coded_block_pattern == 0 ? h264::MbType::Skip : h264::MbType::Direct;
    return;
  }
  const int shape = h264::shape_of(motion);
  record.type = static_cast<h264::MbType>(static_cast<int>(h264::MbType::Inter16x16) + shape);
  int direct_quadrants = 0;
  for (int quadrant = 0; quadrant < 4; ++quadrant) {
    const bool direct = b_slice && shape == h264::kShape8x8 && motion.same(quadrant, inferred);
    direct_quadrants |= int{direct} << quadrant;
    const int partition = h264::partition_of(shape, quadrant);
    for (int list = 0; list < 2; ++list) {
      const Motion own = motion.lists[list][quadrant];
      record.inter.ref_idx[list][quadrant] = static_cast<int8_t>(own.ref());
      if (direct || !own.used()) continue;
      const Motion predicted = h264::predict_motion(
          partition, own.ref(), h264::neighbours_of(partition, border.lists[list], motion.lists[list]));
      record.inter.mvd[list][quadrant] = quarter_pel(own.x() - predicted.x(), own.y() - predicted.y());
    }
  }
  record.direct_quadrants = static_cast<uint8_t>(direct_quadrants);
}

DEVICE void label_motion(const LabelMotion& k, NoScratch&, int item) {
  each_lane([&](int lane) {
    if (item * kLanes + lane < k.layout.geometry.macroblocks()) label(k, item * kLanes + lane);
  });
}

}  // namespace

WARP_KERNEL(LabelMotion, NoScratch, label_motion)

}  // namespace cudah264

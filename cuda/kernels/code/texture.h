// Keeps texture. Squared error alone prefers a blurred prediction to a sharp one that is slightly off, and
// the eye does not. So the error of a prediction counts for more, the more of it is lost detail.
#pragma once

#include "common/h264/tables/transform.h"
#include "cuda/kernels/primitives/samples.h"

namespace cudah264 {

// The sum of the steps between neighbouring samples, across and down.
DEVICE int roughness(const Block4& block) {
  int total = 0;
  UNROLL for (int y = 0; y < 4; ++y) {
    total = sad4(block.rows[y] >> 8, block.rows[y] & 0xffffff, total);
    if (y > 0) total = sad4(block.rows[y], block.rows[y - 1], total);
  }
  return total;
}

class TextureWeight {
 public:
  // The whole warp calls this. Each half of it takes the 16 luma blocks, and each quadrant's roughness is
  // compared.
  DEVICE TextureWeight(int strength, const Samples& source, const Samples& prediction) {
    if (strength == 0) return;
    Lanes<int> errors;
    const auto lost = group_sum<4>(per_lane([&](int lane) {
      const int x = h264::block_x(lane % 16);
      const int y = h264::block_y(lane % 16);
      const Block4 wanted = load_block4(&source.luma[y][x], 16);
      const Block4 given = load_block4(&prediction.luma[y][x], 16);
      errors[lane] = 0;
      UNROLL for (int row = 0; row < 4; ++row) errors[lane] =
          sad4(wanted.rows[row], given.rows[row], errors[lane]);
      return roughness(wanted) - roughness(given);
    }));
    const int loss = sum(per_lane([&](int lane) { return lane % 4 == 0 ? greater(0, lost[lane]) : 0; }));
    weight_ = 256 + strength * lesser(256, in_256ths(loss, sum(errors) + kUnseenError)) / 256;
  }

  // Weighing the error more is the same as taking bits to be cheaper, and then scaling the whole cost.
  [[nodiscard]] DEVICE Place cheapen_bits(Place place) const {
    if (weight_ != 256) place.qp.bit_cost = in_256ths(place.qp.bit_cost, weight_);
    return place;
  }
  [[nodiscard]] DEVICE int scale(int cost) const {
    return cost + (lesser(cost, 1 << 24) >> 4) * (weight_ - 256) / 16;
  }

 private:
  // Neither is negative, and the GPU divides sooner for knowing it.
  DEVICE static int in_256ths(int part, int whole) {
    return static_cast<int>(256U * static_cast<uint32_t>(part) / static_cast<uint32_t>(whole));
  }

  static constexpr int kUnseenError =
      2 * 64;  // Errors that add up to less are rounding. Both halves count them.
  int weight_ = 256;
};

}  // namespace cudah264

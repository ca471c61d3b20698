// A team matches one block. A lane takes a strip of positions one above the other, which share most of their
// rows. A warp has 16 strips across and two down, and the team's warps lie one below the other.
#include "cuda/kernels/lookahead/pyramid_matcher.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

constexpr int kWarps = 4;
constexpr int kStripLength = 6;
constexpr int kReach = SearchWindow::kMostRange >> kPyramidLevels;
static_assert(2 * kWarps * kStripLength == 2 * kReach, "the team covers the window's height at once");

// The index counts positions from the window's top left corner.
constexpr int kIndexStride = 64;
using Position = Ranked<kIndexStride * kIndexStride>;

struct Scratch {
  Position best[kWarps];
};

// The best of the vectors from `first` downwards, for the block at `corner`.
DEVICE Position match_strip(const Block8& block, const Plane& reference, Vector corner, Vector first,
                            int range) {
  const SkewedRows rows(reference, clip3(-8, reference.width, corner.x + first.x), 0);
  int sads[kStripLength] = {};
  UNROLL for (int line = 0; line < kStripLength + 7; ++line) {
    const Bytes8 samples = rows.eight(clip3(0, reference.height - 1, corner.y + first.y + line));
    UNROLL for (int i = 0; i < kStripLength; ++i) {
      if (line >= i && line < i + 8) sads[i] = sad8(block.rows[line - i], samples, sads[i]);
    }
  }
  Position best = Position::none();
  UNROLL for (int i = 0; i < kStripLength; ++i) {
    const int y = first.y + i;
    const Position position = Position::of(sads[i] + kSadPerBit * vector_bits(first.x, y),
                                           (y + range) * kIndexStride + first.x + range);
    if (first.x < range && y < range) best = lesser(best, position);
  }
  return best;
}

DEVICE void search_window(const SearchWindow& k, Scratch& scratch, int item) {
  const PyramidBlock at(k, item);
  const Vector corner{8 * at.column, 8 * at.row};
  const int range = lesser(kReach, range_of(k));
  each_warp<kWarps>([&](int warp) {
    const Block8 block = read_block(k.level, at);
    const Plane reference = k.level.plane(at.pair.reference);
    const int top = 2 * kStripLength * warp - range;
    // Nothing beats a block that has not changed.
    const bool still = sad_8x8(block, reference, corner.x, corner.y) == 0;
    const Position best = cheapest(per_lane([&](int lane) {
      Position own = still ? Position::of(0, range * kIndexStride + range) : Position::none();
      NO_UNROLL for (int left = -range; !still && left < range && top < range; left += 16) {
        own = lesser(own, match_strip(block, reference, corner,
                                      {left + lane % 16, top + lane / 16 * kStripLength}, range));
      }
      return own;
    }));
    once([&] { scratch.best[warp] = best; });
  });
  first_warp([&] {
    const int best = cheapest(per_lane([&](int lane) { return scratch.best[lane % kWarps]; })).index();
    once([&] {
      at.pair.field[k.level.first_vector + at.index] = {static_cast<int16_t>(best % kIndexStride - range),
                                                        static_cast<int16_t>(best / kIndexStride - range)};
    });
  });
}

}  // namespace

TEAM_KERNEL(SearchWindow, Scratch, kWarps, search_window)

}  // namespace cudah264

// Below the top, a block starts from what its parents and its past suggest, and iterates from the best.
#include "cuda/kernels/lookahead/pyramid_matcher.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

constexpr int kMaxIterations = 4;

// Lanes try the nine nearest parents' vectors, where the same nine places were heading in an earlier
// picture, the positions around the own parent's vector, and zero.
DEVICE void search_candidates(const SearchPyramid& k, const SearchPyramid::Pair& pair, int x, int y,
                              Vector inherited, Matcher& matcher) {
  const IntegerPel* parents = pair.field + k.level * k.geometry.macroblocks();
  const auto near = [&](const IntegerPel* field, int level, int column, int row, int index) {
    return field[clip3(0, k.rows_at(level) - 1, row + ring_y(index)) * k.columns_at(level) +
                 clip3(0, k.columns_at(level) - 1, column + ring_x(index))];
  };
  matcher.improve([&](int lane) {
    if (lane < 9) {
      const IntegerPel parent = near(parents, k.level + 1, x / 2, y / 2, lane);
      return Vector{2 * parent.x, 2 * parent.y};
    }
    if (lane < 17) return Vector{inherited.x + ring_x(lane - 9), inherited.y + ring_y(lane - 9)};
    if (lane >= 26 || pair.tendency == nullptr) return Vector{0, 0};
    const int shift = k.level - 1;
    const IntegerPel earlier = near(pair.tendency, 1, x << shift, y << shift, lane - 17);
    const auto scaled = [&](int part) {
      return (part * pair.tendency_scale + (128 << shift)) >> (8 + shift);
    };
    return Vector{scaled(earlier.x), scaled(earlier.y)};
  });
  // The inherited vector has already beaten all the positions around it.
  if (matcher.best().x == inherited.x && matcher.best().y == inherited.y) return;
  for (int i = 0; i < kMaxIterations; ++i) {
    const Vector centre = matcher.best();
    matcher.improve([&](int lane) { return Vector{centre.x + lane % 6 - 2, centre.y + lane / 6 - 2}; });
    if (magnitude(matcher.best().x - centre.x) < 2 && magnitude(matcher.best().y - centre.y) < 2) break;
  }
}

DEVICE void search_pyramid(const SearchPyramid& k, NoScratch&, int item) {
  const SearchPyramid::Pair& pair = k.pairs[item / k.blocks()];
  const int block = item % k.blocks();
  const int x = block % k.columns_at(k.level);
  const int y = block / k.columns_at(k.level);
  const int level_size = k.geometry.macroblocks();
  const IntegerPel parent = pair.field[k.level * level_size + y / 2 * k.columns_at(k.level + 1) + x / 2];
  const Vector inherited{2 * parent.x, 2 * parent.y};
  Matcher matcher(k, pair, x, y, inherited);
  search_candidates(k, pair, x, y, inherited, matcher);
  once([&] {
    pair.field[(k.level - 1) * level_size + block] = {static_cast<int16_t>(matcher.best().x),
                                                      static_cast<int16_t>(matcher.best().y)};
  });
}

}  // namespace

WARP_KERNEL(SearchPyramid, NoScratch, search_pyramid)

}  // namespace cudah264

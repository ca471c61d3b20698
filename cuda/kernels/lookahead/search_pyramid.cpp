// Below the top, a block starts from what its parents and its past suggest, and iterates from the best.
#include "cuda/kernels/lookahead/pyramid_matcher.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

constexpr int kMaxIterations = 4;

// The vector at a place of a field, or at the nearest place that the field has.
DEVICE IntegerPel vector_near(const IntegerPel* field, int columns, int rows, int column, int row) {
  return field[clip3(0, rows - 1, row) * columns + clip3(0, columns - 1, column)];
}

// That of the block's parent at 8, or of one of the eight around it.
DEVICE Vector inherit(const SearchPyramid& k, const PyramidBlock& at, int index) {
  const IntegerPel parent =
      vector_near(at.pair.field + k.level.first_vector + k.level.blocks(), (k.level.columns + 1) >> 1,
                  (k.level.rows + 1) >> 1, (at.column >> 1) + ring_x(index), (at.row >> 1) + ring_y(index));
  return {2 * parent.x, 2 * parent.y};
}

// Where the same nine places were heading in an earlier picture.
DEVICE Vector follow_tendency(const SearchPyramid& k, const PyramidBlock& at, int index) {
  if (at.pair.tendency == nullptr) return {0, 0};
  const int shift = k.level.number - 1;
  const IntegerPel earlier =
      vector_near(at.pair.tendency, k.geometry.columns, k.geometry.rows, (at.column << shift) + ring_x(index),
                  (at.row << shift) + ring_y(index));
  const auto scaled = [&](int part) {
    return (part * at.pair.tendency_scale + (128 << shift)) >> (8 + shift);
  };
  return {scaled(earlier.x), scaled(earlier.y)};
}

// Lanes try the nine nearest parents' vectors, the positions around the own parent's vector, the nine
// tendencies, and zero. All lanes work out all kinds, so that they wait for memory only once.
DEVICE Vector best_vector(const SearchPyramid& k, const PyramidBlock& at) {
  const auto index_of = [](int lane) { return lane < 9 ? lane : lane < 17 ? lane - 9 : lane - 17; };
  const auto parents = per_lane([&](int lane) { return inherit(k, at, index_of(lane)); });
  const auto tendencies = per_lane([&](int lane) { return follow_tendency(k, at, index_of(lane)); });
  const Vector inherited{from_lane(per_lane([&](int lane) { return parents[lane].x; }), 8),
                         from_lane(per_lane([&](int lane) { return parents[lane].y; }), 8)};
  Matcher matcher(k, at, inherited);
  matcher.improve([&](int lane) {
    const Vector around{inherited.x + ring_x(index_of(lane)), inherited.y + ring_y(index_of(lane))};
    return lane < 9 ? parents[lane] : lane < 17 ? around : lane < 26 ? tendencies[lane] : Vector{0, 0};
  });
  // The inherited vector has already beaten all the positions around it.
  if (matcher.best().x == inherited.x && matcher.best().y == inherited.y) return inherited;
  for (int i = 0; i < kMaxIterations; ++i) {
    const Vector centre = matcher.best();
    matcher.improve([&](int lane) { return Vector{centre.x + lane % 6 - 2, centre.y + lane / 6 - 2}; });
    if (magnitude(matcher.best().x - centre.x) < 2 && magnitude(matcher.best().y - centre.y) < 2) break;
  }
  return matcher.best();
}

DEVICE void search_pyramid(const SearchPyramid& k, NoScratch&, int item) {
  const PyramidBlock at(k, item);
  const Vector best = best_vector(k, at);
  once([&] {
    at.pair.field[k.level.first_vector + at.index] = {static_cast<int16_t>(best.x),
                                                      static_cast<int16_t>(best.y)};
  });
}

}  // namespace

WARP_KERNEL(SearchPyramid, NoScratch, search_pyramid)

}  // namespace cudah264

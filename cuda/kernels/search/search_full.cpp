// Lanes take 32 adjacent columns of the window and walk down them. Each row of the reference is loaded once
// and meets all 16 rows of the macroblock, adding to 16 running sums, of which one is finished at each step.
#include "cuda/kernels/primitives/place.h"
#include "cuda/kernels/search/search.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

struct Rows {
  Block8 quadrants[4];
};

// A position's cost, and how many lines it lies below the top of the window.
using RankedLine = Ranked<2048>;

// The best position in column `dx` of the window, from line `top` to line `bottom`.
DEVICE RankedLine search_column(const Rows& source, const Plane& reference, const Place& place, int dx,
                                int top, int bottom) {
  const SkewedRows rows(reference, 16 * place.column + dx, 16 * place.row + top);
  const int height = bottom - top + 16;
  const int column_cost = place.sad_of(signed_code_bits(4 * dx));
  RankedLine best = RankedLine::none();
  int sums[16] = {};
  for (int first = 0; first < height; first += 16) {
    UNROLL for (int step = 0; step < 16; ++step) {
      const int y = lesser(first + step, height - 1);
      const Bytes8 left = rows.eight(y);
      const Bytes8 right{rows.four(y, 2), rows.four(y, 3)};
      UNROLL for (int line = 0; line < 16; ++line) {
        int& total = sums[(step - line) & 15];
        total = sad8(source.quadrants[line / 8 * 2].rows[line % 8], left, line == 0 ? column_cost : total);
        total = sad8(source.quadrants[line / 8 * 2 + 1].rows[line % 8], right, total);
      }
      const int finished = first + step - 15;
      const int cost = sums[(step + 1) & 15] + place.sad_of(signed_code_bits(4 * (top + finished)));
      if (finished >= 0 && finished <= bottom - top) best = lesser(best, RankedLine::of(cost, finished));
    }
  }
  return best;
}

DEVICE void search_full(const SearchFull& k, NoScratch&, int item) {
  const CurrentPicture& picture = k.picture;
  const int search = item / picture.geometry.by_macroblocks;
  const Place place(picture, item - search * picture.geometry.macroblocks());
  const SearchedSource& from = k.sources[search];
  const Plane reference = picture.geometry.luma(from.samples);
  const int x = 16 * place.column;
  const int y = 16 * place.row;
  Rows source;
  UNROLL for (int i = 0; i < 4; ++i) {
    source.quadrants[i] =
        load_block8(picture.geometry.luma(picture.source), x + 8 * (i % 2), y + 8 * (i / 2));
    unweigh(source.quadrants[i], from.weight_scale, from.weight_offset);
  }

  const int left = greater(-k.limits.max_x / 4, -12 - x);
  const int right = lesser(k.limits.max_x / 4, reference.width - 4 - x);
  const int top = greater(-k.limits.max_y / 4, -12 - y);
  const int bottom = lesser(k.limits.max_y / 4, reference.height - 4 - y);
  auto lines = per_lane([](int) { return RankedLine::none(); });
  auto columns = per_lane([](int) { return 0; });
  for (int first = left; first < right; first += kLanes) {
    each_lane([&](int lane) {
      const int dx = lesser(first + lane, right);
      const RankedLine line = search_column(source, reference, place, dx, top, bottom);
      if (!(line < lines[lane])) return;
      lines[lane] = line;
      columns[lane] = dx;
    });
  }
  const RankedLine best = cheapest(lines);
  const int dx = from_lane(columns, lowest_bit(ballot([&](int lane) { return lines[lane] == best; })));
  // Seeds are in the lookahead's unit, which is half a pixel.
  const QuarterPel seed = quarter_pel(2 * dx, 2 * (top + best.index()));
  once([&] { k.seeds[item] = {{seed, seed}, 0, 1}; });
}

}  // namespace

WARP_KERNEL(SearchFull, NoScratch, search_full)

}  // namespace cudah264

#include "cuda/kernels/ingest/deinterlace.h"

#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

constexpr int kShareBits = 6;
constexpr int kWholeShare = 1 << kShareBits;

// Motion and detail are summed over so many columns around a sample.
constexpr int kWindow = 5;
// Detail that every window is taken to have. More lets noise be averaged over time, and faint motion comb.
constexpr int kLeastDetail = 14;

// A quad, and the two samples on each side of it.
struct Span {
  uint32_t words[2];

  [[nodiscard]] DEVICE int operator[](int column) const { return byte_of(words[column / 4], column % 4); }
};

// The quad at `x` in the rows around row `y` of a plane, whose own rows end at `height`.
struct Neighbourhood {
  const Plane& plane;
  int x;
  int y;
  int height;

  // Beyond the top and the bottom, each field repeats its own last row.
  [[nodiscard]] DEVICE const uint8_t* row(int down) const {
    const int parity = (y + down) & 1;
    return plane.at(x, clip3(parity, height - 1 - ((height - 1 - parity) & 1), y + down));
  }
  [[nodiscard]] DEVICE uint32_t quad(int down) const { return load<uint32_t>(row(down)); }
  [[nodiscard]] DEVICE Span span(int down) const {
    const uint8_t* at = row(down);
    const auto own = load<uint32_t>(at);
    const uint32_t left = x > 0 ? load<uint32_t>(at - 4) : (own & 255) * 0x01010101;
    const uint32_t right = x + 4 < plane.width ? load<uint32_t>(at + 4) : (own >> 24) * 0x01010101;
    return {{bytes_from(left, own, 2), bytes_from(own, right, 2)}};
  }
};

// What the rows from two above a missing sample to two below say of its column.
struct Evidence {
  int change;        // How much the five differ from the frame before.
  int slope;         // How much the kept rows differ from each other.
  int detail;        // How much the second fields bend here: what the kept rows cannot show.
  int disagreement;  // How much one second field bends otherwise than the other.

  DEVICE void operator+=(const Evidence& other) {
    change += other.change;
    slope += other.slope;
    detail += other.detail;
    disagreement += other.disagreement;
  }
};

// The weight that a value of this size deserves beside an error of that size, as in a Wiener filter.
DEVICE int share_of(int signal, int error) {
  const auto power = static_cast<uint32_t>(signal * signal);
  const uint32_t total = power + static_cast<uint32_t>(error * error);
  return static_cast<int>((power * kWholeShare + total / 2) / total);
}

// A small share becomes none, since even that of a great change would show as a ghost.
DEVICE int stillness_of(const Evidence& window) {
  constexpr int kIgnored = kWholeShare / 8;
  const int share = share_of(window.detail + window.slope + kLeastDetail, 2 * window.change);
  return greater(0, share - kIgnored) * kWholeShare / (kWholeShare - kIgnored);
}

// The share of the second fields' detail that both have. It is none where only one has any, as after a cut.
DEVICE int agreement(int detail, int disagreement) {
  return kWholeShare * greater(0, detail + kLeastDetail - disagreement) / (detail + kLeastDetail);
}

// From the kept field alone, in 32nds of a level. It is a little sharper than a cubic.
DEVICE int interpolate(int near_sum, int far_sum) { return 19 * near_sum - 3 * far_sum; }

DEVICE int pair_sum(uint32_t a, uint32_t b, int index) { return byte_of(a, index) + byte_of(b, index); }

DEVICE uint32_t quad_from_one_field(const Neighbourhood& now) {
  const uint32_t kept[4] = {now.quad(-3), now.quad(-1), now.quad(1), now.quad(3)};
  const auto at = [&](int i) {
    return clip_sample((interpolate(pair_sum(kept[1], kept[2], i), pair_sum(kept[0], kept[3], i)) + 16) >> 5);
  };
  return pack4(at(0), at(1), at(2), at(3));
}

// Where the picture stands still, a sample is the mean of the second fields' own. Where it moves, it comes
// from the kept field, with as much of the second fields' finest vertical detail as they agree on.
DEVICE uint32_t quad_from_four_fields(const Neighbourhood& now, const Neighbourhood& before) {
  Span later[5];
  Span earlier[5];
  UNROLL for (int row = 0; row < 5; ++row) {
    later[row] = now.span(row - 2);
    earlier[row] = before.span(row - 2);
  }
  const auto bend = [](const Span* rows, int i) { return 2 * rows[2][i] - rows[0][i] - rows[4][i]; };

  Evidence columns[4 + kWindow - 1];
  UNROLL for (int i = 0; i < 4 + kWindow - 1; ++i) {
    columns[i] = {0, magnitude(later[1][i] - later[3][i]), magnitude(bend(later, i) + bend(earlier, i)),
                  magnitude(bend(later, i) - bend(earlier, i))};
    UNROLL for (int row = 0; row < 5; ++row) columns[i].change += magnitude(later[row][i] - earlier[row][i]);
  }

  const uint32_t far_kept[2] = {now.quad(-3), now.quad(3)};
  const uint32_t far_second[4] = {now.quad(-4), now.quad(4), before.quad(-4), before.quad(4)};
  const auto at = [&](int i) {
    Evidence window{};
    UNROLL for (int column = i; column < i + kWindow; ++column) window += columns[column];
    const int own = i + kWindow / 2;
    const int still = later[2][own] + earlier[2][own];
    const int later_wide = 2 * later[2][own] - pair_sum(far_second[0], far_second[1], i);
    const int earlier_wide = 2 * earlier[2][own] - pair_sum(far_second[2], far_second[3], i);
    const int fine_detail = 2 * (bend(later, own) + bend(earlier, own)) - (later_wide + earlier_wide);
    const int agreed = agreement(window.detail + magnitude(later_wide + earlier_wide),
                                 window.disagreement + magnitude(later_wide - earlier_wide));
    const int moving =
        kWholeShare * interpolate(later[1][own] + later[3][own], pair_sum(far_kept[0], far_kept[1], i)) +
        agreed * fine_detail;

    const int stillness = stillness_of(window);
    constexpr int kShift = 5 + 2 * kShareBits;
    const int blend = stillness * (16 * kWholeShare * still) + (kWholeShare - stillness) * moving;
    return clip_sample((blend + (1 << (kShift - 1))) >> kShift);
  };
  return pack4(at(0), at(1), at(2), at(3));
}

// A lane takes a quad in each of the tile's rows.
DEVICE void deinterlace(const Deinterlace& kernel, NoScratch& /*scratch*/, int item) {
  const Tile tile = Deinterlace::Tiles::locate(kernel.out, item);
  const Plane& in = kernel.in.planes[tile.plane];
  const Plane& previous = kernel.previous.planes[tile.plane];
  const Plane& out = kernel.out.planes[tile.plane];
  const int height = kernel.size.of_plane(tile.plane, subsampling_of(kernel.out)).height;
  each_lane([&](int lane) {
    const int x = tile.x + 4 * lane;
    if (x >= out.width) return;
    NO_UNROLL for (int y = tile.y; y < lesser(tile.y + Deinterlace::Tiles::kHeight, height); ++y) {
      const Neighbourhood now{in, x, y, height};
      const bool kept = (y & 1) == kernel.kept_parity || height == 1;
      store(out.at(x, y), kept                  ? now.quad(0)
                          : kernel.has_previous ? quad_from_four_fields(now, {previous, x, y, height})
                                                : quad_from_one_field(now));
    }
  });
}

}  // namespace

WARP_KERNEL(Deinterlace, NoScratch, deinterlace)

}  // namespace cudah264

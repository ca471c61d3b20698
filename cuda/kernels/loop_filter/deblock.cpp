// A filter's effect dies out within one macroblock. So a tile that also filters a halo of one macroblock, in
// the standard's order, gets its own samples right, and tiles need not wait for each other.
//
// A warp takes each row of the tile, one macroblock behind the row above. Lanes 0 to 15 take the lines of
// luma across an edge, and the others the lines of Cb and Cr. In 4:4:4, each plane has tiles of its own, and
// is filtered as luma is.
#include "common/h264/tables/deblocking.h"
#include "cuda/kernels/loop_filter/loop_filter.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

constexpr int kColumns = Deblock::kTileColumns + 2;
constexpr int kRows = Deblock::kTileRows + 2;
// An odd number of words, so that the lines across a vertical edge lie in different banks.
constexpr int kStride = 16 * kColumns + 4;

struct Scratch {
  alignas(4) uint8_t samples[24 * kRows * kStride];  // Luma, and below it Cb and Cr side by side.
  EdgeStrengths edges[kRows][kColumns];
};

struct Tile {
  int left;  // Of the halo, in macroblocks.
  int top;
  int plane;  // One of the full planes.

  [[nodiscard]] DEVICE bool holds(const Geometry& geometry, int x, int y) const {
    return x >= 0 && x < kColumns && left + x >= 0 && left + x < geometry.columns && top + y >= 0 &&
           top + y < geometry.rows;
  }
};

DEVICE uint8_t* sample_at(Scratch& scratch, int index, int x, int y) {
  return scratch.samples +
         ((index == 0 ? y : 16 * kRows + y) * kStride + (index == 2 ? 8 * kColumns : 0) + x);
}

// Calls move(in scratch, in the picture) for each word of macroblocks kFirst to kEnd - 1 in row y of the
// tile.
template <int kFirst, int kEnd, class F>
DEVICE void each_word(const Geometry& geometry, uint8_t* buffer, const Tile& tile, int y, Scratch& scratch,
                      F move) {
  UNROLL for (int index = 0; index < 3; ++index) {
    if (index > 0 && geometry.full_chroma()) break;
    const int size = index == 0 ? 16 : 8;
    const int words = (kEnd - kFirst) * size / 4;
    const Plane plane = index == 0 ? geometry.full_plane(buffer, tile.plane) : geometry.plane(buffer, index);
    each_lane([&](int lane) {
      UNROLL for (int first = 0; first < words * size; first += kLanes) {
        const int x = kFirst * size + 4 * ((first + lane) % words);
        const int line = y * size + (first + lane) / words;
        if (!tile.holds(geometry, x / size, y)) continue;
        move(sample_at(scratch, index, x, line), plane.at(tile.left * size + x, tile.top * size + line));
      }
    });
  }
}

DEVICE void filter_macroblock(const Deblock& k, const Tile& tile, Scratch& scratch, int x, int y,
                              int direction) {
  const EdgeStrengths& own = scratch.edges[y][x];
  // The halo's outer edges have nothing beyond them, and cannot reach the tile. Its inner edges can:
  // they change what the next macroblock's left edge reads, and that what its top edge does.
  for (int edge = (direction == 0 ? x : y) == 0 ? 1 : 0; edge < 4; ++edge) {
    const auto strengths = load<uint32_t>(own.strengths[direction][edge]);
    if (strengths == 0) continue;
    const EdgeStrengths& other = edge > 0 ? own : scratch.edges[y - direction][x - 1 + direction];
    each_lane([&](int lane) {
      const bool chroma = lane >= 16;
      if (chroma && k.geometry.full_chroma()) return;
      const int component = int{chroma || tile.plane > 0};
      const int size = chroma ? 8 : 16;
      const int line = lane & (size - 1);
      const int strength = byte_of(strengths, line >> (chroma ? 1 : 2));
      const int index = clip3(0, 51, ((own.qps[component] + other.qps[component] + 1) >> 1) + 2 * k.offset);
      if (strength == 0 || index < h264::kFirstFilteredIndex || (chroma && edge % 2 != 0)) return;
      const int across = edge * size / 4;
      uint8_t* q = sample_at(scratch, chroma ? lane / 8 - 1 : 0, x * size + (direction == 0 ? across : line),
                             y * size + (direction == 0 ? line : across));
      h264::filter_line(q, direction == 0 ? 1 : kStride, strength, h264::edge_thresholds(index), chroma);
    });
  }
}

DEVICE void deblock(const Deblock& k, Scratch& scratch, int item) {
  const Geometry& geometry = k.geometry;
  const int tile_row = item / k.tiles_across();
  const Tile tile{item % k.tiles_across() * Deblock::kTileColumns - 1,
                  tile_row % k.tiles_down() * Deblock::kTileRows - 1, tile_row / k.tiles_down()};
  each_warp<kRows>([&](int y) {
    each_word<0, kColumns>(geometry, k.unfiltered, tile, y, scratch,
                           [](uint8_t* here, const uint8_t* there) { store(here, load<uint32_t>(there)); });
    each_index(kColumns, [&](int x) {
      if (tile.holds(geometry, x, y))
        scratch.edges[y][x] = k.edges[(tile.top + y) * geometry.columns + tile.left + x];
    });
  });
  const int phases = k.enabled ? 2 * (kColumns + kRows - 1) : 0;
  for (int phase = 0; phase < phases; ++phase) {
    each_warp<kRows>([&](int y) {
      const int x = phase / 2 - y;
      if (tile.holds(geometry, x, y)) filter_macroblock(k, tile, scratch, x, y, phase % 2);
    });
  }
  each_warp<kRows>([&](int y) {
    if (y == 0 || y == kRows - 1) return;
    each_word<1, kColumns - 1>(
        geometry, k.filtered, tile, y, scratch,
        [](const uint8_t* here, uint8_t* there) { store(there, load<uint32_t>(here)); });
  });
}

}  // namespace

TEAM_KERNEL(Deblock, Scratch, kRows, deblock)

}  // namespace cudah264

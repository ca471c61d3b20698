#include <gtest/gtest.h>

#include <random>
#include <vector>

#include "common/h264/tables/deblocking.h"
#include "cuda/kernels/loop_filter/loop_filter.h"
#include "cuda/warp/kernel_entry.h"

namespace cudah264 {
namespace {

// 8.7 as it is written: macroblocks in raster order, each with its vertical edges and then its horizontal
// ones.
void deblock_in_order(const Geometry& geometry, const std::vector<EdgeStrengths>& edges, int index,
                      const Plane& plane) {
  const bool chroma = index > 0;
  const int size = chroma ? 8 : 16;
  for (int macroblock = 0; macroblock < geometry.macroblocks(); ++macroblock) {
    uint8_t* corner = plane.at(macroblock % geometry.columns * size, macroblock / geometry.columns * size);
    for (int direction = 0; direction < 2; ++direction) {
      const int across = direction == 0 ? 1 : plane.stride;
      const int along = direction == 0 ? plane.stride : 1;
      for (int edge = 0; edge < 4; edge += chroma ? 2 : 1) {
        for (int line = 0; line < size; ++line) {
          const int strength = edges[macroblock].strengths[direction][edge][line * 4 / size];
          if (strength == 0) continue;
          const int other = macroblock - (edge > 0 ? 0 : direction == 0 ? 1 : geometry.columns);
          const int qp = (edges[macroblock].qps[int{chroma}] + edges[other].qps[int{chroma}] + 1) / 2;
          h264::filter_line(corner + edge * size / 4 * across + line * along, across, strength,
                            h264::edge_thresholds(qp), chroma);
        }
      }
    }
  }
}

std::vector<EdgeStrengths> random_edges(const Geometry& geometry, std::mt19937& random) {
  std::vector<EdgeStrengths> edges(geometry.macroblocks());
  for (int macroblock = 0; macroblock < geometry.macroblocks(); ++macroblock) {
    for (uint16_t& qp : edges[macroblock].qps) qp = 30 + random() % 22;
    for (int i = 0; i < 32; ++i) {
      const bool outer = i / 4 % 4 == 0;
      const bool border =
          outer && (i < 16 ? macroblock % geometry.columns : macroblock / geometry.columns) == 0;
      edges[macroblock].strengths[i / 16][i / 4 % 4][i % 4] = border ? 0 : random() % (outer ? 5 : 4);
    }
  }
  return edges;
}

// Noise about as large as the thresholds lets one sample's error turn the next filter on or off, and so
// travel.
TEST(Deblock, TilesGiveWhatTheStandardsOrderGives) {
  const Geometry geometry = Geometry::of(3 * Deblock::kTileColumns + 1, 5 * Deblock::kTileRows + 1);
  for (uint32_t seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    std::vector<uint8_t> expected(geometry.picture_bytes());
    for (uint8_t& sample : expected) sample = 100 + random() % (10 + seed);
    const std::vector<EdgeStrengths> edges = random_edges(geometry, random);

    std::vector<uint8_t> tiled = expected;
    const Deblock kernel{geometry, true, 0, edges.data(), expected.data(), tiled.data()};
    for (int item = 0; item < kernel.items(); ++item) run_on_cpu<Deblock>(&kernel, item);
    for (int index = 0; index < 3; ++index)
      deblock_in_order(geometry, edges, index, geometry.plane(expected.data(), index));
    ASSERT_TRUE(tiled == expected) << "seed " << seed;
  }
}

}  // namespace
}  // namespace cudah264

// The kernel that makes sources' pyramids and measures them, against plain sums.
#include <gtest/gtest.h>

#include <array>
#include <bit>

#include "common/support/fixed_point.h"
#include "cuda/kernels/lookahead/lookahead.h"
#include "tests/cuda/kernel_rig.h"

namespace cudah264 {
namespace {

struct SquareSums {
  int64_t samples = 0;
  int64_t squares = 0;
};

SquareSums sums_of_square(const Plane& plane, int column, int row, int side) {
  SquareSums sums;
  for (int i = 0; i < side * side; ++i) {
    const int64_t sample = *plane.at(column * side + i % side, row * side + i / side);
    sums.samples += sample;
    sums.squares += sample * sample;
  }
  return sums;
}

// With its margin.
void expect_shrunk(const Plane& level, const Plane& luma, int side) {
  for (int y = -kMargin; y < level.height + kMargin; ++y) {
    for (int x = -kMargin; x < level.width + kMargin; ++x) {
      const SquareSums sums =
          sums_of_square(luma, std::clamp(x, 0, level.width - 1), std::clamp(y, 0, level.height - 1), side);
      ASSERT_EQ(*level.at(x, y), (sums.samples + side * side / 2) / side / side)
          << x << ", " << y << " of squares of " << side;
    }
  }
}

int plain_intra_cost(const Plane& half, int column, int row) {
  const auto top = [&](int x) -> int { return *half.at(8 * column + x, 8 * row - 1); };
  const auto left = [&](int y) -> int { return *half.at(8 * column - 1, 8 * row + y); };
  int edge = 8;
  for (int i = 0; i < 8; ++i) edge += top(i) + left(i);
  int best = INT_MAX;
  for (int mode = 0; mode < 4; ++mode) {
    int cost = 0;
    for (int coefficient = 0; coefficient < 64; ++coefficient) {
      int value = 0;
      for (unsigned i = 0; i < 16; ++i) {
        const int x = coefficient / 16 % 2 * 4 + static_cast<int>(i % 4);
        const int y = coefficient / 32 * 4 + static_cast<int>(i / 4);
        const std::array predictions{top(x), left(y), edge / 16, (top(x) + left(y) + 1) / 2};
        const int error = *half.at(8 * column + x, 8 * row + y) - predictions.at(mode);
        value += std::popcount(i & coefficient) % 2 == 0 ? error : -error;
      }
      cost += std::abs(value);
    }
    best = std::min(best, cost / 2 + 16);
  }
  return best;
}

class Measuring : public KernelRig {
 protected:
  // Noise, which is stronger in each further source.
  MeasureSources kernel_for(const Geometry& geometry, int sources) {
    MeasureSources kernel{geometry,
                          Pyramid::of(geometry),
                          zeros<Tally<SourceTotals>>(sources),
                          zeros<SourceTotals>(sources),
                          {},
                          {},
                          nullptr};
    for (int index = 0; index < sources; ++index) {
      std::vector<uint8_t> samples(geometry.picture_bytes());
      std::ranges::generate(samples, [&] { return between(255 - 255 * (index + 1) / sources, 255); });
      kernel.sources[index] = {upload(samples), zeros<uint8_t>(kernel.pyramid.bytes),
                               zeros<BlockMeasure>(geometry.macroblocks())};
    }
    return kernel;
  }

  void expect_plain_results(const MeasureSources& kernel, int index) {
    const Geometry& geometry = kernel.geometry;
    auto samples = fetch(kernel.sources[index].samples, geometry.picture_bytes());
    auto pyramid = fetch(kernel.sources[index].pyramid, kernel.pyramid.bytes);
    const Plane luma = geometry.luma(samples.data());
    expect_shrunk(luma, luma, 1);
    for (const PyramidLevel& level : kernel.pyramid.levels)
      expect_shrunk(level.plane(pyramid.data()), luma, 1 << level.number);

    const auto measures = fetch(kernel.sources[index].measures, geometry.macroblocks());
    SourceTotals totals{};
    for (int macroblock = 0; macroblock < geometry.macroblocks(); ++macroblock) {
      const int column = macroblock % geometry.columns;
      const int row = macroblock / geometry.columns;
      int64_t energy = 1;
      for (int plane = 0; plane < 3; ++plane) {
        const int side = plane == 0 ? 16 : geometry.chroma_side;
        const SquareSums sums = sums_of_square(geometry.plane(samples.data(), plane), column, row, side);
        totals.of[SourceTotals::kSums + plane] += sums.samples;
        totals.of[SourceTotals::kSquares + plane] += sums.squares;
        energy +=
            (sums.squares - sums.samples * sums.samples / side / side) / (plane > 0 && side == 16 ? 4 : 1);
      }
      const int cost = plain_intra_cost(kernel.pyramid.levels[0].plane(pyramid.data()), column, row);
      totals.of[SourceTotals::kIntraCost] += cost;
      ASSERT_EQ(measures[macroblock].intra_cost, cost) << macroblock;
      ASSERT_EQ(measures[macroblock].log_energy, log2_q8(energy)) << macroblock;
    }
    EXPECT_TRUE(std::ranges::equal(fetch(kernel.totals + index, 1)[0].of, totals.of));
  }
};
RUN_ON_EACH_BACKEND(Measuring);

TEST_P(Measuring, PyramidsMarginsAndMeasuresAreThoseOfPlainSums) {
  for (const Geometry& geometry : {Geometry::of(1, 1), Geometry::of(7, 5), Geometry::of(3, 2, true)}) {
    constexpr int kSources = 3;
    const MeasureSources kernel = kernel_for(geometry, kSources);
    // The second launch finds the tallies as the first has left them.
    for (int round = 0; round < 2; ++round) launch(kernel, kSources * kernel.items_per_source());
    for (int index = 0; index < kSources; ++index) expect_plain_results(kernel, index);
  }
}

TEST_P(Measuring, TheWeightOfAFadeGivesTheReferenceThePicturesMeanAndContrast) {
  MeasureSources kernel = kernel_for(Geometry::of(9, 8), 1);
  // Even noise has a mean of 127.5 and a standard deviation of 73.9.
  kernel.fades_from = {int64_t{256} * 100, int64_t{65536} * 148 * 148};
  kernel.fade = zeros<PlaneWeight>(1);
  launch(kernel, kernel.items_per_source());
  const PlaneWeight weight = fetch(kernel.fade, 1)[0];
  EXPECT_EQ(weight.scale, 32);
  EXPECT_NEAR(weight.offset, 77.5, 1.5);
}

}  // namespace
}  // namespace cudah264

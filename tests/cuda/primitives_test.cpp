// Packed and fixed-point arithmetic against the plain kind.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <set>

#include "common/support/fixed_point.h"
#include "cuda/kernels/primitives/blocks.h"

namespace cudah264 {
namespace {

TEST(FixedPoint, LogarithmsAreWithinASixtiethAndNeverFall) {
  int last = 0;
  for (uint64_t value = 1; value <= UINT32_MAX; value += 1 + value / 700) {
    const int logarithm = log2_q8(static_cast<uint32_t>(value));
    ASSERT_NEAR(logarithm, 256 * std::log2(value), 4.25) << value;
    ASSERT_GE(logarithm, last) << value;
    last = logarithm;
  }
  for (int power = 0; power < 32; ++power) EXPECT_EQ(log2_q8(1U << power), 256 * power);
}

TEST(FixedPoint, PowersAreWithinHalfAPercent) {
  for (const int unit : {11, 380, 4000}) {
    for (int exponent = -8 * 256; exponent <= 10 * 256; ++exponent) {
      const double exact = unit * std::exp2(exponent / 256.0);
      ASSERT_NEAR(scale_by_exp2_q8(unit, exponent), exact, 1 + 0.005 * exact) << exponent;
    }
  }
}

class Blocks : public testing::Test {
 protected:
  static constexpr int kTrials = 2000;

  int between(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }
  // Half are black or white, where packed sums would overflow first.
  int sample() { return std::clamp(between(-128, 383), 0, 255); }
  uint32_t word() {
    uint32_t samples = 0;
    for (int i = 0; i < 4; ++i) samples = samples << 8 | sample();
    return samples;
  }
  static int at(const Bytes8& row, int x) { return byte_of(x < 4 ? row.low : row.high, x % 4); }

 private:
  std::mt19937 random_{1};
};

TEST_F(Blocks, RowsAreReadFromAnyByte) {
  alignas(4) std::array<uint8_t, 32> samples{};
  for (size_t i = 0; i < samples.size(); ++i) samples[i] = static_cast<uint8_t>(i);
  for (int skew = 0; skew < 4; ++skew) {
    const SkewedRows rows(samples.data(), skew, 16);
    for (int x = 0; x < 8; ++x) EXPECT_EQ(at(rows.eight(1), x), 16 + skew + x);
    for (int x = 0; x < 5; ++x) EXPECT_EQ(at(rows.five(1), x), 16 + skew + x);
  }
}

TEST_F(Blocks, ADivisorGivesExactQuotientsUpToItsLimits) {
  constexpr int kMostMacroblocks = 139'264;  // Level 6.2's.
  for (int trial = 0; trial < kTrials; ++trial) {
    const int divisor =
        trial < 2 ? 1 + trial * (kMostMacroblocks - 1) : between(1, kMostMacroblocks >> trial % 12);
    // A reciprocal errs most just under a multiple, and the more the larger that is.
    const int multiple = 32 * kMostMacroblocks / divisor * divisor;
    for (const int dividend : {0, divisor - 1, divisor, multiple - 1, multiple, between(0, multiple)})
      ASSERT_EQ(dividend / Divisor::of(divisor), dividend / divisor) << dividend << " / " << divisor;
  }
}

TEST_F(Blocks, SadReachesBeyondThePictureAsIfItsEdgeWentOn) {
  constexpr int kSize = 16;
  constexpr int kStride = kSize + 2 * kMargin;
  alignas(8) std::array<uint8_t, size_t{kStride} * kStride> samples{};
  const Plane plane{&samples[kMargin * kStride + kMargin], kStride, kSize, kSize};
  const auto nearest = [&](int x, int y) {
    return *plane.at(std::clamp(x, 0, kSize - 1), std::clamp(y, 0, kSize - 1));
  };
  for (uint8_t& value : samples) value = static_cast<uint8_t>(sample());
  for (int i = 0; i < kStride * kStride; ++i)
    samples[i] = nearest(i % kStride - kMargin, i / kStride - kMargin);
  const Block8 block = load_block8(plane, 8, 0);
  for (int trial = 0; trial < kTrials; ++trial) {
    const int x = between(-40, 40);
    const int y = between(-40, 40);
    int expected = 0;
    for (int i = 0; i < 64; ++i)
      expected += std::abs(nearest(8 + i % 8, i / 8) - nearest(x + i % 8, y + i / 8));
    ASSERT_EQ(sad_8x8(block, plane, x, y), expected) << x << ", " << y;
  }
}

TEST_F(Blocks, SatdIsHalfTheHadamardTransformsMagnitudes) {
  constexpr int kHadamard[4][4] = {{1, 1, 1, 1}, {1, 1, -1, -1}, {1, -1, -1, 1}, {1, -1, 1, -1}};
  for (int trial = 0; trial < kTrials; ++trial) {
    const Block4 a{{word(), word(), word(), word()}};
    const Block4 b{{word(), word(), word(), word()}};
    int total = 0;
    for (int frequency = 0; frequency < 16; ++frequency) {
      int coefficient = 0;
      for (int i = 0; i < 16; ++i) {
        coefficient += kHadamard[frequency / 4][i / 4] * kHadamard[frequency % 4][i % 4] *
                       (byte_of(a.rows[i / 4], i % 4) - byte_of(b.rows[i / 4], i % 4));
      }
      total += std::abs(coefficient);
    }
    ASSERT_EQ(2 * satd_4x4(a, b), total);
    ASSERT_EQ(2 * satd_4x4_by_products(a, b), total);
  }
}

TEST_F(Blocks, ChromaIsInterpolatedBetweenFourSamples) {  // 8.4.2.2.2
  for (int trial = 0; trial < kTrials; ++trial) {
    const Bytes8 upper{word(), word()};
    const Bytes8 lower{word(), word()};
    const int x = trial % 8;
    const int y = trial / 8 % 8;
    for (int i = 0; i < 4; ++i) {
      const int total = (8 - x) * (8 - y) * at(upper, i) + x * (8 - y) * at(upper, i + 1) +
                        (8 - x) * y * at(lower, i) + x * y * at(lower, i + 1);
      ASSERT_EQ(byte_of(bilinear4(upper, lower, x, y), i), (total + 32) >> 6);
    }
  }
}

TEST_F(Blocks, TwoPredictionsAreBlendedByTheirWeights) {  // 8.4.2.3.2
  for (int trial = 0; trial < kTrials; ++trial) {
    const uint32_t a = word();
    const uint32_t b = word();
    const int weight = trial % 65;
    for (int i = 0; i < 4; ++i) {
      ASSERT_EQ(byte_of(blend4(a, b, weight), i),
                (byte_of(a, i) * (64 - weight) + byte_of(b, i) * weight + 32) >> 6);
    }
  }
}

TEST_F(Blocks, OnePredictionIsScaledOffsetAndClipped) {  // 8.4.2.3.2
  for (int trial = 0; trial < kTrials; ++trial) {
    const uint32_t samples = word();
    const int scale = between(0, 127);
    const int offset = between(-128, 127);
    for (int i = 0; i < 4; ++i) {
      ASSERT_EQ(byte_of(weigh4(samples, scale, offset), i),
                std::clamp<long>(std::lround(byte_of(samples, i) * scale / 64.0) + offset, 0, 255));
    }
  }
}

TEST_F(Blocks, UnweighingTakesAFadeOff) {
  const uint32_t original = pack4(40, 90, 130, 160);
  for (const int scale : {32, 50, 64, 80}) {
    Block8 block{};
    block.rows[7] = {weigh4(original, scale, 20), weigh4(original, scale, 20)};
    unweigh(block, scale, 20);
    for (int x = 0; x < 8; ++x) EXPECT_NEAR(at(block.rows[7], x), byte_of(original, x % 4), 3) << scale;
  }
}

TEST_F(Blocks, AVectorCostsItsExpGolombCodes) {  // 9.1
  for (int value = -9000; value <= 9000; ++value) {
    const int code_number = value > 0 ? 2 * value - 1 : -2 * value;
    int leading_zeros = 0;
    while ((2 << leading_zeros) - 1 <= code_number) ++leading_zeros;
    ASSERT_EQ(vector_bits(value, 0), 2 * leading_zeros + 2) << value;
  }
}

TEST_F(Blocks, TheRingVisitsEachNeighbourAndThenTheCentre) {
  std::set<std::pair<int, int>> visited;
  for (int i = 0; i <= 8; ++i) {
    EXPECT_EQ(std::max(std::abs(ring_x(i)), std::abs(ring_y(i))), i < 8 ? 1 : 0);
    visited.emplace(ring_x(i), ring_y(i));
  }
  EXPECT_EQ(visited.size(), 9U);
}

}  // namespace
}  // namespace cudah264

// The compact forms in common/h264 against the standard's own wording of them.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <tuple>

#include "common/h264/motion.h"
#include "common/h264/tables/intra_directions.h"
#include "common/h264/tables/transform.h"
#include "common/h264/weights.h"

namespace cudah264::h264 {
namespace {

int between(std::mt19937& random, int low, int high) {
  return low + static_cast<int>(random() % (high - low + 1));
}

using PlainMotion = std::tuple<int, int, int>;  // Reference index, x, y.
PlainMotion plain(Motion motion) { return {motion.ref(), motion.x(), motion.y()}; }

// One list's motion by quadrant, from (-1, -1) to (2, 1) around a macroblock.
class Surroundings {
 public:
  explicit Surroundings(std::mt19937& random) {
    const bool left = random() % 4 != 0;
    const bool top = random() % 4 != 0;
    const bool right = random() % 4 != 0;
    for (int y = -1; y < 2; ++y) {
      for (int x = -1; x < 3; ++x) {
        if ((x < 0 && !left) || (y < 0 && !top) || (x == 2 && (y >= 0 || !right))) continue;
        const int ref = between(random, -1, 2);
        const int size = random() % 2 != 0 ? 1 : 900;
        const int dx = between(random, -size, size);
        cells_[y + 1][x + 1] = ref < 0 ? Motion::unused() : Motion::of(ref, dx, between(random, -size, size));
      }
    }
  }

  [[nodiscard]] Motion at(int x, int y) const { return cells_[y + 1][x + 1]; }

  void fill(Motion (&border)[kBorderCells]) const {
    for (int cell = 0; cell < kBorderCells; ++cell) {
      const BorderCell where = border_cell(cell);
      border[cell] = at(2 * where.dx + where.quadrant % 2, 2 * where.dy + where.quadrant / 2);
    }
  }

  // 6.4.11.7 and 8.4.1.3.2
  [[nodiscard]] std::array<Motion, 3> neighbours(int x, int y, int width) const {
    const Motion c = at(x + width, y - 1);
    return {at(x - 1, y), at(x, y - 1), c.available() ? c : at(x - 1, y - 1)};
  }

  // 8.4.1.3 and 8.4.1.3.1
  [[nodiscard]] PlainMotion predict(int x, int y, int width, int height, int ref) const {
    std::array<Motion, 3> near = neighbours(x, y, width);
    const Motion favoured = near[width == 2 ? (y == 0 ? 1 : 0) : (x == 0 ? 0 : 2)];
    if (width != height && favoured.ref() == ref) return plain(favoured);
    if (!near[1].available() && !near[2].available() && near[0].available()) near[1] = near[2] = near[0];
    if (std::ranges::count(near, ref, [](Motion motion) { return motion.ref(); }) == 1)
      return plain(*std::ranges::find(near, ref, [](Motion motion) { return motion.ref(); }));
    const auto middle = [&](auto component) {
      std::ranges::sort(near, {}, component);
      return component(near[1]);
    };
    return {ref, middle([](Motion motion) { return motion.x(); }),
            middle([](Motion motion) { return motion.y(); })};
  }

 private:
  Motion cells_[3][4]{};
};

TEST(Motion, AWordHoldsTheFurthestVectors) {
  for (const int ref : {0, 31}) {
    for (const int x : {-Motion::kMaxX, -1, 0, Motion::kMaxX}) {
      for (const int y : {-Motion::kMaxY, -1, 0, Motion::kMaxY}) {
        EXPECT_EQ(plain(Motion::of(ref, x, y)), PlainMotion(ref, x, y));
        EXPECT_TRUE(Motion::of(ref, x, y).used());
      }
    }
  }
  EXPECT_TRUE(Motion::unused().available());
  EXPECT_FALSE(Motion::unused().used());
}

TEST(Motion, EveryPartitionIsPredictedAsTheStandardSays) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const Surroundings around(random);
    Motion border[kBorderCells];
    around.fill(border);
    const Motion own[4] = {around.at(0, 0), around.at(1, 0), around.at(0, 1), around.at(1, 1)};
    const int ref = between(random, 0, 2);
    for (int shape = 0; shape < kShapes; ++shape) {
      const int width = shape < 2 ? 2 : 1;
      const int height = shape % 2 == 0 ? 2 : 1;
      for (int quadrant = 0; quadrant < 4; ++quadrant) {
        const int x = quadrant % 2 / width;
        const int y = quadrant / 2 / height;
        const int partition = partition_of(shape, quadrant);
        ASSERT_EQ(starts_partition(shape, quadrant), quadrant == x + 2 * y);
        ASSERT_EQ(plain(predict_motion(partition, ref, neighbours_of(partition, border, own))),
                  around.predict(x, y, width, height, ref))
            << "partition " << partition;
      }
    }
  }
}

TEST(Motion, ASkippedPMacroblockRestsBesideAnEdgeOrARestingNeighbour) {  // 8.4.1.1
  std::mt19937 random(2);
  const PlainMotion zero{0, 0, 0};
  for (int trial = 0; trial < 2000; ++trial) {
    const Surroundings around(random);
    Border border{};
    around.fill(border.lists[0]);
    const auto rests = [&](Motion motion) { return !motion.available() || plain(motion) == zero; };
    ASSERT_EQ(plain(infer_motion(SliceType::P, 0, border, false)),
              rests(around.at(-1, 0)) || rests(around.at(0, -1)) ? zero : around.predict(0, 0, 2, 2, 0));
    ASSERT_FALSE(infer_motion(SliceType::P, 1, border, false).used());
  }
}

TEST(Motion, SpatialDirectTakesTheLeastReferenceOfEachList) {  // 8.4.1.2.2
  std::mt19937 random(3);
  const auto min_positive = [](int a, int b) { return a >= 0 && b >= 0 ? std::min(a, b) : std::max(a, b); };
  for (int trial = 0; trial < 2000; ++trial) {
    const Surroundings around[2] = {Surroundings(random), Surroundings(random)};
    const bool still = trial % 2 != 0;
    Border border{};
    int refs[2];
    for (int list = 0; list < 2; ++list) {
      around[list].fill(border.lists[list]);
      const auto [a, b, c] = around[list].neighbours(0, 0, 2);
      refs[list] = min_positive(a.ref(), min_positive(b.ref(), c.ref()));
    }
    for (int list = 0; list < 2; ++list) {
      PlainMotion expected{refs[0] < 0 && refs[1] < 0 ? 0 : refs[list], 0, 0};
      if (refs[list] > 0 || (refs[list] == 0 && !still))
        expected = around[list].predict(0, 0, 2, 2, refs[list]);
      ASSERT_EQ(plain(infer_motion(SliceType::B, list, border, still)), expected);
    }
  }
}

TEST(Motion, AQuadrantIsStillWithinAQuarterPixelOfItsFirstReference) {
  const auto still = [](Motion past, Motion future) { return is_still({{{past}, {future}}}, 0); };
  EXPECT_TRUE(still(Motion::of(0, 1, -1), Motion::of(0, 9, 9)));
  EXPECT_TRUE(still(Motion::unused(), Motion::of(0, -1, 1)));
  EXPECT_FALSE(still(Motion::of(0, 2, 0), Motion::of(0, 0, 0)));
  EXPECT_FALSE(still(Motion::of(0, 0, -2), Motion::unused()));
  EXPECT_FALSE(still(Motion::of(1, 0, 0), Motion::unused()));
  EXPECT_FALSE(still(Motion::unused(), Motion::unused()));
}

TEST(Transform, TheScanWalksTheDiagonalsToAndFro) {
  for (const int n : {4, 8}) {
    int position = 0;
    for (int diagonal = 0; diagonal < 2 * n - 1; ++diagonal) {
      for (int step = 0; step <= diagonal; ++step) {
        const int x = diagonal % 2 == 0 ? step : diagonal - step;
        if (x >= n || diagonal - x >= n) continue;
        EXPECT_EQ(scan_position(n, x, diagonal - x), position++);
      }
    }
  }
}

TEST(Transform, BlocksAreNumberedByQuadrant) {  // 6.4.3
  for (int index = 0; index < 16; ++index) {
    EXPECT_EQ(block_x(index), index / 4 % 2 * 8 + index % 2 * 4);
    EXPECT_EQ(block_y(index), index / 8 * 8 + index % 4 / 2 * 4);
    EXPECT_EQ(block_index(block_x(index) / 4, block_y(index) / 4), index);
  }
}

TEST(Transform, ChromaQpFallsBehindFromThirty) {  // Table 8-15
  constexpr int kRepeats[] = {30, 34, 37, 39, 41, 43, 44, 46, 47, 49, 50, 51};
  for (int qp = 0; qp <= 51; ++qp)
    EXPECT_EQ(chroma_qp(qp, 0), qp - std::ranges::count_if(kRepeats, [&](int at) { return at <= qp; })) << qp;
  EXPECT_EQ(chroma_qp(1, -4), 0);
  EXPECT_EQ(chroma_qp(50, 12), 39);
}

// The rows of the two transforms, in eighths.
constexpr int kBasis4[4][4] = {{8, 8, 8, 8}, {8, 4, -4, -8}, {8, -8, -8, 8}, {4, -8, 8, -4}};
constexpr int kBasis8[8][8] = {{8, 8, 8, 8, 8, 8, 8, 8},     {12, 10, 6, 3, -3, -6, -10, -12},
                               {8, 4, -4, -8, -8, -4, 4, 8}, {10, -3, -12, -6, 6, 12, 3, -10},
                               {8, -8, -8, 8, 8, -8, -8, 8}, {6, -12, 3, 10, -10, -3, 12, -6},
                               {4, -8, 8, -4, -4, 8, -8, 4}, {3, -6, 10, -12, 12, -10, 6, -3}};

TEST(Transform, TheButterfliesOfFourMultiplyByTheBasis) {
  for (int i = 0; i < 4; ++i) {
    int forward[4]{};
    int inverse[4]{};
    forward[i] = inverse[i] = 8;
    forward_4(forward[0], forward[1], forward[2], forward[3]);
    inverse_4(inverse[0], inverse[1], inverse[2], inverse[3]);
    for (int j = 0; j < 4; ++j) {
      EXPECT_EQ(forward[j], kBasis4[j][i] * (1 + j % 2));  // Doubled, so that nothing is rounded.
      EXPECT_EQ(inverse[j], kBasis4[i][j]);
    }
  }
}

TEST(Transform, TheButterfliesOfEightMultiplyByTheBasis) {
  for (int i = 0; i < 8; ++i) {
    int forward[8]{};
    int inverse[8]{};
    forward[i] = inverse[i] = 8;
    forward_8(forward);
    inverse_8(inverse);
    for (int j = 0; j < 8; ++j) {
      EXPECT_EQ(forward[j], kBasis8[j][i]);
      EXPECT_EQ(inverse[j], kBasis8[i][j]);
    }
  }
}

TEST(Transform, TheMatrixOfEightIsThatOfItsButterflies) {
  for (int x = 0; x < 8; ++x) {
    int line[8] = {};
    line[x] = 8;
    forward_8(line);
    for (int u = 0; u < 8; ++u) EXPECT_EQ(basis_8(u, x), line[u]) << "frequency " << u << ", sample " << x;
  }
}

TEST(Transform, ForwardScalesUndoTheInverseOnesAndTheGain) {
  const auto gain = [](const auto& row) {
    double squares = 0;
    for (const int value : row) squares += value * value;
    return squares / 64;
  };
  for (int qp = 0; qp < 6; ++qp) {
    for (int odd = 0; odd < 3; ++odd) {
      const double gains = gain(kBasis4[odd / 2]) * gain(kBasis4[(odd + 1) / 2]) * (1 << odd);
      EXPECT_NEAR(scale_4x4(qp, odd).forward, (1 << 21) / gains / scale_4x4(qp, odd).inverse, 0.5);
    }
    for (int i = 0; i < 64; ++i) {
      const Scale scale = scale_8x8(qp, i % 8, i / 8);
      EXPECT_NEAR(scale.forward, (1 << 24) / gain(kBasis8[i % 8]) / gain(kBasis8[i / 8]) / scale.inverse,
                  0.5);
    }
  }
}

// The samples around an n by n block, from the bottom left to the top right.
struct IntraEdge {
  int n;
  std::array<int, 25> line;

  [[nodiscard]] int p(int x, int y) const { return line.at(y < 0 ? n + 1 + x : n - 1 - y); }
  [[nodiscard]] int top2(int x) const { return (p(x, -1) + p(x + 1, -1) + 1) >> 1; }
  [[nodiscard]] int left2(int y) const { return (p(-1, y) + p(-1, y + 1) + 1) >> 1; }
  [[nodiscard]] int top3(int x) const { return (p(x - 1, -1) + 2 * p(x, -1) + p(x + 1, -1) + 2) >> 2; }
  [[nodiscard]] int left3(int y) const { return (p(-1, y - 1) + 2 * p(-1, y) + p(-1, y + 1) + 2) >> 2; }
  [[nodiscard]] int corner3() const { return (p(-1, 0) + 2 * p(-1, -1) + p(0, -1) + 2) >> 2; }

  // 8.3.1.2.1 to 8.3.1.2.9 and 8.3.2.2.2 to 8.3.2.2.10, but for DC.
  [[nodiscard]] int predict(int mode, int x, int y) const {
    switch (mode) {
      case 0:
        return p(x, -1);
      case 1:
        return p(-1, y);
      case 3:
        return x + y == 2 * n - 2 ? (p(2 * n - 2, -1) + 3 * p(2 * n - 1, -1) + 2) >> 2 : top3(x + y + 1);
      case 4:
        return x > y ? top3(x - y - 1) : x < y ? left3(y - x - 1) : corner3();
      case 5:
        if (2 * x < y) return 2 * x - y == -1 ? corner3() : left3(y - 2 * x - 2);
        return y % 2 == 0 ? top2(x - (y >> 1) - 1) : top3(x - (y >> 1) - 1);
      case 6:
        if (2 * y < x) return 2 * y - x == -1 ? corner3() : top3(x - 2 * y - 2);
        return x % 2 == 0 ? left2(y - (x >> 1) - 1) : left3(y - (x >> 1) - 1);
      case 7:
        return y % 2 == 0 ? top2(x + (y >> 1)) : top3(x + (y >> 1) + 1);
      default:
        if (x + 2 * y > 2 * n - 3) return p(-1, n - 1);
        if (x + 2 * y == 2 * n - 3) return (p(-1, n - 2) + 3 * p(-1, n - 1) + 2) >> 2;
        return x % 2 == 0 ? left2(y + (x >> 1)) : left3(y + (x >> 1) + 1);
    }
  }

  [[nodiscard]] int palette(int entry) const {
    const auto at = [&](int step) { return line.at(std::clamp(entry % kPaletteTwoTap + step, 0, 3 * n)); };
    if (entry >= kPaletteThreeTap) return (at(-1) + 2 * at(0) + at(1) + 2) >> 2;
    return entry >= kPaletteTwoTap ? (at(0) + at(1) + 1) >> 1 : at(0);
  }
};

TEST(IntraDirections, ThePaletteGivesTheStandardsSamples) {
  std::mt19937 random(4);
  for (const int n : {4, 8, 4, 8}) {
    IntraEdge edge{n, {}};
    for (int& sample : edge.line) sample = between(random, 0, 255);
    for (int mode = 0; mode < kDirections; ++mode) {
      for (int i = 0; i < n * n; ++i) {
        const int entry = *(n == 4 ? palette_entries<4> : palette_entries<8>)(mode, i % n, i / n);
        if (mode == kDcDirection) {
          ASSERT_EQ(entry, kPaletteDc);
        } else {
          ASSERT_EQ(edge.palette(entry), edge.predict(mode, i % n, i / n)) << n << ", mode " << mode;
        }
      }
    }
  }
}

TEST(IntraDirections, AModeIsAllowedWhereItsSamplesAreThere) {
  for (int sides = 0; sides < 4; ++sides) {
    const bool left = sides % 2 != 0;
    const bool top = sides >= 2;
    const bool both = left && top;
    const bool allowed[kDirections] = {top, left, true, top, both, both, both, top, left};
    for (int mode = 0; mode < kDirections; ++mode)
      EXPECT_EQ((allowed_directions(left, top) >> mode & 1) != 0, allowed[mode]) << mode;
  }
}

TEST(Weights, ImplicitOnesFollowPictureOrderDistances) {  // 8.4.2.3.1
  constexpr int64_t kNow = int64_t{1} << 40;
  for (int back = 1; back <= 70; ++back) {
    for (int ahead = 1; ahead <= 16; ++ahead) {
      const int tb = std::clamp(2 * back, -128, 127);
      const int td = std::clamp(2 * (back + ahead), -128, 127);
      const int factor = std::clamp((tb * ((16384 + std::abs(td / 2)) / td) + 32) >> 6, -1024, 1023) >> 2;
      ASSERT_EQ(implicit_weight(kNow - back, kNow, kNow + ahead), factor < -64 || factor > 128 ? 32 : factor);
    }
  }
}

}  // namespace
}  // namespace cudah264::h264

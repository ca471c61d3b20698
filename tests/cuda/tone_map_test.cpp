// The tone mapper, against the equations of BT.2100, BT.2390 and BT.1886 in floating point.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "tests/cuda/ingest_rig.h"
#include "tests/cuda/on_each_backend.h"

namespace cudah264 {
namespace {

using Rgb = std::array<double, 3>;
using Codes = std::array<int, 3>;  // Y, Cb and Cr in 10 bits.

constexpr Filters kToneMapping{.tone_map = true};
constexpr h264::Colour kGbr{.matrix = 0, .full_range = true};

double pq_signal(double nits) {
  const double root = std::pow(nits / 10000, 0.1593017578125);
  return std::pow((0.8359375 + 18.8515625 * root) / (1 + 18.6875 * root), 78.84375);
}

double pq_nits(double signal) {
  const double root = std::pow(signal, 1 / 78.84375);
  return 10000 *
         std::pow(std::max(root - 0.8359375, 0.0) / (18.8515625 - 18.6875 * root), 1 / 0.1593017578125);
}

double hlg_scene(double signal) {
  return signal <= 0.5 ? signal * signal / 3
                       : (std::exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12;
}

double eetf_nits(double nits, double peak) {
  const double most = pq_signal(203) / pq_signal(peak);
  const double knee = 1.5 * most - 0.5;
  const double e = std::min(pq_signal(nits) / pq_signal(peak), 1.0);
  if (e < knee) return std::min(nits, 203.0);
  const double t = (e - knee) / (1 - knee);
  return pq_nits(pq_signal(peak) *
                 ((2 * t * t * t - 3 * t * t + 1) * knee + (t * t * t - 2 * t * t + t) * (1 - knee) +
                  (-2 * t * t * t + 3 * t * t) * most));
}

// From BT.2020's R'G'B' to BT.709's, from 0 to 255.
Rgb plain_tone_map(Rgb signal, int transfer, double peak) {
  for (double& part : signal)
    part = (transfer == kHlgTransfer ? hlg_scene : pq_nits)(std::clamp(part, 0.0, 1.0));
  auto [r, g, b] = signal;
  const double gain =
      transfer == kHlgTransfer ? 1000 * std::pow(0.2627 * r + 0.678 * g + 0.0593 * b, 0.2) : 1;
  // By way of CIE XYZ.
  const double x = gain * (0.636958 * r + 0.144617 * g + 0.168881 * b);
  const double y = gain * (0.262700 * r + 0.677998 * g + 0.059302 * b);
  const double z = gain * (0.028073 * g + 1.060985 * b);
  Rgb light{3.240970 * x - 1.537383 * y - 0.498611 * z, -0.969244 * x + 1.875968 * y + 0.041555 * z,
            0.055630 * x - 0.203977 * y + 1.056972 * z};
  const double most = std::ranges::max(light);
  for (double& part : light)
    part = part > 0 ? 255 * std::pow(part / most * eetf_nits(most, peak) / 203, 1 / 2.4) : 0;
  return light;
}

Rgb signal_of_codes(const Codes& codes) {
  const double y = (codes[0] - 64) / 876.0;
  const double r = y + 1.4746 * (codes[2] - 512) / 896;
  const double b = y + 1.8814 * (codes[1] - 512) / 896;
  return {r, (y - 0.2627 * r - 0.0593 * b) / 0.678, b};
}

TestImage hdr_image(PixelFormat format, Extent size, int transfer,
                    const std::function<int(int, int, int)>& code) {
  TestImage image = TestImage::noise(format, size, 0);
  image.colour = {.primaries = 9, .transfer = transfer, .matrix = 9};
  for (int plane = 0; plane < 3; ++plane) {
    Grid& grid = image.planes[plane];
    grid = Grid(grid.width, grid.height,
                [&](int x, int y) { return code(plane, x / 2, y) >> (x % 2 * 8) & 255; });
  }
  return image;
}

using ToneMapTest = OnEachBackend;
RUN_ON_EACH_BACKEND(ToneMapTest);

// Near the edge of BT.709's gamut a channel is a small difference of large ones, and its signal is steep.
// So it may lie wherever an eighth of a 10-bit step in R', G' and B' would put it.
TEST_P(ToneMapTest, EveryColourIsWithinALevelOfTheEquationsForEachTransferAndPeak) {
  constexpr Extent kColours{150, 20};
  std::mt19937 random(1);
  std::vector<Codes> codes;
  for (int i = 0; i < kColours.width * kColours.height; ++i) {
    const int reach = i % 3 == 0 ? 511 : 60;
    std::uniform_int_distribution chroma(512 - reach, 512 + reach);
    codes.push_back({i % 1024, chroma(random), chroma(random)});
  }
  IngestRig rig(context(), kColours, kGbr, h264::Chroma::Yuv444);
  for (const auto& [transfer, peak] : {std::pair{kHlgTransfer, 1000},
                                       {kPqTransfer, 1000},
                                       {kPqTransfer, 10000},
                                       {kPqTransfer, 400},
                                       {kPqTransfer, 120}}) {
    TestImage image = hdr_image(PixelFormat::Y444_10, kColours, transfer, [&](int plane, int x, int y) {
      return codes[y * kColours.width + x][plane];
    });
    image.peak_nits = peak;
    const Grids result = rig.run(image, kToneMapping);
    for (int i = 0; i < kColours.width * kColours.height; ++i) {
      for (int c = 0; c < 3; ++c) {
        const auto nudged = [&](double step) {
          Rgb signal = signal_of_codes(codes[i]);
          for (int other = 0; other < 3; ++other) signal[other] += other == c ? step : -step;
          return plain_tone_map(signal, transfer, std::max(peak, 204))[c];
        };
        ASSERT_THAT(result[(c + 2) % 3].at(i % kColours.width, i / kColours.width),
                    testing::AllOf(testing::Ge(nudged(-1 / 7008.0) - 1), testing::Le(nudged(1 / 7008.0) + 1)))
            << "transfer " << transfer << ", peak " << peak << ", colour " << i << ", channel " << c;
      }
    }
  }
}

TEST_P(ToneMapTest, GreysStayGreyAndRiseFromBlackThroughAnOrdinaryMidToneToWhite) {
  // BT.2408's codes for an 18% grey card and for reference white.
  for (const auto& [transfer, card, paper] : {std::array{kHlgTransfer, 397, 721}, {kPqTransfer, 397, 573}}) {
    const TestImage ramp = hdr_image(PixelFormat::I420_10, {1024, 2}, transfer,
                                     [](int plane, int x, int) { return plane == 0 ? x : 512; });
    const Grids result = IngestRig(context(), ramp.size, {.matrix = 1}).run(ramp, kToneMapping);
    EXPECT_THAT(result[1].bytes, testing::Each(128));
    EXPECT_THAT(result[2].bytes, testing::Each(128));
    EXPECT_TRUE(std::ranges::is_sorted(std::span(result[0].bytes).first(1024)));
    const auto percent = [&](int code) { return (result[0].at(code, 0) - 16) / 2.19; };
    EXPECT_EQ(percent(64), 0);
    EXPECT_NEAR(percent(card), 42, 1.5);
    EXPECT_NEAR(percent(paper), 90, 1.5);
    EXPECT_EQ(result[0].at(940, 0), 235);
  }
}

// Chroma that rises evenly has a known value at every pixel.
TEST_P(ToneMapTest, SubsampledChromaIsReadFromWhereItLies) {
  constexpr Extent kSmall{21, 15};
  IngestRig rig(context(), kSmall, kGbr, h264::Chroma::Yuv444);
  const auto code = [](int plane, int half_x, int half_y) {
    return Codes{500, 440 + 4 * half_x, 460 + 4 * half_y}[plane];
  };
  const Grids wanted = rig.run(hdr_image(PixelFormat::Y444_10, kSmall, kPqTransfer,
                                         [&](int plane, int x, int y) { return code(plane, 2 * x, 2 * y); }),
                               kToneMapping);
  for (int location = 0; location < 6; ++location) {
    for (const FieldOrder order : {FieldOrder::Progressive, FieldOrder::TopFirst}) {
      TestImage image = hdr_image(PixelFormat::I420_10, kSmall, kPqTransfer, [&](int plane, int x, int y) {
        return code(plane, 4 * x + location % 2, 4 * y + std::array{1, 0, 2}[location / 2]);
      });
      image.colour.chroma_location = location;
      image.field_order = order;
      const Grids result = rig.run(image, kToneMapping, {MemoryKind::Device, false});
      for (int i = 3; i < 12; ++i) {
        for (int plane = 0; plane < 3; ++plane)
          ASSERT_EQ(result[plane].at(i + 2, i), wanted[plane].at(i + 2, i)) << location;
      }
    }
  }
}

TEST_P(ToneMapTest, TheSameSamplesGiveTheSameBytesInAnotherFormat) {
  using enum PixelFormat;
  constexpr Extent kSmall{37, 9};
  IngestRig rig(context(), {38, 10}, {.matrix = 1});
  const auto run = [&](PixelFormat format, const Grids& planes) {
    return rig.run({format, kSmall, planes, {.transfer = kHlgTransfer}}, kToneMapping,
                   {MemoryKind::Device, false});
  };
  const Grids bytes = TestImage::noise(I420, kSmall, 1).planes;
  const auto high_bytes = [](const Grid& grid) {
    return Grid(2 * grid.width, grid.height, [&](int x, int y) { return x % 2 * grid.at(x / 2, y); });
  };
  const Grid chroma(2 * bytes[1].width, bytes[1].height,
                    [&](int x, int y) { return bytes[1 + x % 2].at(x / 2, y); });
  const TestImage low = hdr_image(
      I420_10, kSmall, 0, [&](int plane, int x, int y) { return 0xfc00 | 4 * bytes[plane].at(x, y); });
  const Grids wanted = run(I420_10, low.planes);
  EXPECT_EQ(run(I420, bytes), wanted);
  EXPECT_EQ(run(NV12, {bytes[0], chroma}), wanted);
  EXPECT_EQ(run(P010, {high_bytes(bytes[0]), high_bytes(chroma)}), wanted);

  const Grids rgb = TestImage::noise(RgbPlanar, kSmall, 2).planes;
  const Grid packed(3 * kSmall.width, kSmall.height,
                    [&](int x, int y) { return rgb[2 - x % 3].at(x / 3, y); });
  EXPECT_EQ(run(BGR, {packed}), run(RgbPlanar, rgb));
  EXPECT_EQ(run(RgbPlanar16, {high_bytes(rgb[0]), high_bytes(rgb[1]), high_bytes(rgb[2])}),
            run(RgbPlanar, rgb));
  const Grid neutral(kSmall.width, kSmall.height, [](int, int) { return 128; });
  EXPECT_EQ(run(Gray8, {rgb[0]}), run(Y444, {rgb[0], neutral, neutral}));
  EXPECT_EQ(run(Gray8, {rgb[0]}), run(RgbPlanar, {rgb[0], rgb[0], rgb[0]}));
}

TEST(ToneMap, SdrPassesUntouched) {
  TestImage image = TestImage::noise(PixelFormat::I420, {32, 16}, 1);
  image.colour = {.primaries = 9, .transfer = 14, .matrix = 9};
  IngestRig rig(use_cpu(), image.size, image.colour);
  EXPECT_EQ(rig.run(image, kToneMapping), image.planes);
  EXPECT_THAT(rig.kernels_used(), testing::UnorderedElementsAre("copy", "convert"));
}

}  // namespace
}  // namespace cudah264

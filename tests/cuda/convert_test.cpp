// Pixel formats, against the standard's equations in floating point and against published colour bars.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "common/support/error.h"
#include "tests/cuda/ingest_rig.h"
#include "tests/cuda/on_each_backend.h"

namespace cudah264 {
namespace {

using enum PixelFormat;
using Triple = std::array<double, 3>;

constexpr Extent kSize{141, 21};
constexpr Extent kCodedSize{142, 22};

// Y, Cb and Cr on the 8-bit scale, or R, G and B. Chroma is indexed by its own samples.
double sample(const TestImage& image, int component, int x, int y) {
  const Grids& planes = image.planes;
  const auto word = [&](int plane, int index) {
    return planes[plane].at(2 * index + 1, y) + planes[plane].at(2 * index, y) / 256.0;
  };
  const auto ten_bits = [&] { return std::fmod(256 * word(component, x), 1024) / 4; };
  const auto float_level = [&] {
    const double value = float_value(image.format, image.bits_at(component, x, y));
    if (std::isnan(value)) return 255.0;
    return 255 * std::clamp((value - image.black) / (double{image.white} - image.black), 0.0, 1.0);
  };
  const bool luma = component == 0;
  // clang-format off
  switch (image.format) {
    case NV12:             return luma ? planes[0].at(x, y) : planes[1].at(2 * x + component - 1, y);
    case P010: case P016:  return luma ? word(0, x) : word(1, 2 * x + component - 1);
    case Y444_16:          return word(component, x);
    case YUY2:             return planes[0].at(luma ? 2 * x : 4 * x + 2 * component - 1, y);
    case UYVY:             return planes[0].at(luma ? 2 * x + 1 : 4 * x + 2 * component - 2, y);
    case Gray8:            return luma ? planes[0].at(x, y) : 128;
    case RGB:              return planes[0].at(3 * x + component, y);
    case BGR:              return planes[0].at(3 * x + 2 - component, y);
    case RGBx:             return planes[0].at(4 * x + component, y);
    case BGRx:             return planes[0].at(4 * x + 2 - component, y);
    case xRGB:             return planes[0].at(4 * x + 1 + component, y);
    case xBGR:             return planes[0].at(4 * x + 3 - component, y);
    case VUYA:             return planes[0].at(4 * x + 2 - component, y);
    case RgbPlanar16:      return word(component, x) * 256 / 257;
    case I420_10: case I422_10: case Y444_10:           return ten_bits();
    case RgbFloat16: case RgbBfloat16: case RgbFloat32: return float_level();
    default:               return planes[component].at(x, y);
  }
  // clang-format on
}

// In BT.709, limited range.
double ycbcr(const TestImage& image, int component, int x, int y) {
  if (!is_rgb(image.format)) return sample(image, component, x, y);
  const Triple rgb{sample(image, 0, x, y) / 255, sample(image, 1, x, y) / 255, sample(image, 2, x, y) / 255};
  const double luma = 0.2126 * rgb[0] + 0.7152 * rgb[1] + 0.0722 * rgb[2];
  return Triple{16 + 219 * luma, 128 + 224 * (rgb[2] - luma) / 1.8556,
                128 + 224 * (rgb[0] - luma) / 1.5748}[component];
}

// Chroma that has to shrink passes through a triangle, two samples to each side of where it is to lie if that
// is on a sample, and is otherwise the mean of the two nearest.
double expected(const TestImage& image, int component, int x, int y, int location) {
  if (component == 0) return ycbcr(image, 0, x, y);
  const auto is_among = [&](std::initializer_list<PixelFormat> formats) {
    return std::ranges::count(formats, image.format) > 0;
  };
  const bool full_width = is_rgb(image.format) || is_among({Y444, Y444_16, Y444_10, VUYA});
  const bool full_height = full_width || is_among({Y42B, YUY2, UYVY, I422_10});
  const auto weight = [](bool shrinks, int own, double offset, int other) -> double {
    if (!shrinks) return own == other ? 1 : 0;
    const double distance = std::abs(2 * own + offset - other);
    return distance < 1 ? 0.5 : distance == 1 ? 0.25 : 0;
  };
  double total = 0;
  for (int row = y - 1; row <= 2 * y + 2; ++row) {
    const double down = weight(full_height, y, Triple{0.5, 0, 1}[location / 2], row);
    for (int column = x - 1; down > 0 && column <= 2 * x + 1; ++column) {
      const double across = weight(full_width, x, 0.5 * (location % 2), column);
      if (across > 0)
        total +=
            down * across * ycbcr(image, component, clip3(0, image.size.width - 1, column), std::max(0, row));
    }
  }
  return total;
}

void expect_nearest_levels(const TestImage& image, const Grids& result, int location) {
  for (int plane = 0; plane < 3; ++plane) {
    const Extent own = image.size.of_plane(plane);
    for (int y = 0; y < result[plane].height; ++y) {
      for (int x = 0; x < result[plane].width; ++x) {
        const double wanted =
            expected(image, plane, std::min(x, own.width - 1), std::min(y, own.height - 1), location);
        ASSERT_NEAR(result[plane].at(x, y), std::min(wanted, 255.0), 0.51)
            << "plane " << plane << " at " << x << ", " << y;
      }
    }
  }
}

using ConvertTest = OnEachBackend;
RUN_ON_EACH_BACKEND(ConvertTest);

// Noise in a float format holds subnormal numbers, huge ones, and some that are not numbers.
TEST_P(ConvertTest, EveryFormatRoundsToTheNearestLevelAtEveryChromaLocation) {
  for (int location = 0; location < 6; ++location) {
    IngestRig rig(context(), kCodedSize, {.matrix = 1, .chroma_location = location});
    for (int format = 0; format <= static_cast<int>(RgbFloat32); ++format) {
      SCOPED_TRACE(testing::Message() << "format " << format << ", location " << location);
      TestImage image = TestImage::noise(static_cast<PixelFormat>(format), kSize, format + location);
      image.colour.full_range = is_rgb(image.format);
      const Grids result = rig.run(image);
      ASSERT_EQ(rig.run(image, {}, {MemoryKind::Device, false}), result);
      expect_nearest_levels(image, result, location);
    }
  }
}

// Over the whole of `result`, which repeats the last column and row of an image of kSize.
void expect_plane(const Grid& result, double tolerance, const std::function<double(int x, int y)>& wanted) {
  for (int y = 0; y < result.height; ++y) {
    for (int x = 0; x < result.width; ++x) {
      const double value = wanted(std::min(x, kSize.width - 1), std::min(y, kSize.height - 1));
      ASSERT_NEAR(result.at(x, y), std::min(value, 255.0), tolerance) << "at " << x << ", " << y;
    }
  }
}

// Eight-bit YUV has whole levels, so it has to arrive as it is.
TEST_P(ConvertTest, FullChromaKeepsAnOddSizeAndRoundsEverySampleThatTheImageHasToTheNearestLevel) {
  IngestRig rig(context(), kSize, {.matrix = 1}, h264::Chroma::Yuv444);
  for (int number = 0; number <= static_cast<int>(RgbFloat32); ++number) {
    const auto format = static_cast<PixelFormat>(number);
    TestImage image = TestImage::noise(format, kSize, number);
    image.colour.full_range = is_rgb(format);
    const Grids result = rig.run(image);
    ASSERT_EQ(rig.run(image, {}, {MemoryKind::Device, false}), result);
    const bool has_all =
        is_rgb(format) || std::ranges::count(std::array{Y444, Y444_16, Y444_10, VUYA, Gray8}, format) > 0;
    for (int plane = 0; plane < (has_all ? 3 : 1); ++plane) {
      SCOPED_TRACE(testing::Message() << "format " << number << ", plane " << plane);
      expect_plane(result[plane], 0.51, [&](int x, int y) { return ycbcr(image, plane, x, y); });
    }
  }
}

TEST_P(ConvertTest, MatrixZeroTakesRgbAsPlanesOfGreenBlueAndRed) {
  IngestRig rig(context(), kSize, {.matrix = 0, .full_range = true}, h264::Chroma::Yuv444);
  for (int number = 0; number <= static_cast<int>(RgbFloat32); ++number) {
    const auto format = static_cast<PixelFormat>(number);
    if (!is_rgb(format) && format != Gray8) continue;
    TestImage image = TestImage::noise(format, kSize, number);
    image.colour.full_range = true;
    const Grids result = rig.run(image);
    for (int plane = 0; plane < 3; ++plane) {
      SCOPED_TRACE(testing::Message() << "format " << number << ", plane " << plane);
      const int channel = format == Gray8 ? 0 : (plane + 1) % 3;
      expect_plane(result[plane], sample_bytes(format) == 1 ? 0 : 0.51,
                   [&](int x, int y) { return sample(image, channel, x, y); });
    }
  }
  EXPECT_THAT([&] { rig.run(TestImage::noise(Y444, kSize, 0)); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("coded as RGB")));
}

TEST_P(ConvertTest, FloatsAreScaledFromAnyBlackAndWhiteAndClampedBeyondThem) {
  constexpr Extent kSmall{22, 6};
  IngestRig rig(context(), kSmall, {.matrix = 1});
  std::mt19937 random(1);
  for (const PixelFormat format : {RgbFloat16, RgbBfloat16, RgbFloat32}) {
    // The last two ranges are subnormal in a half, and in every float.
    for (const auto& [black, white] : std::vector<std::pair<float, float>>{{0, 1},
                                                                           {-1, 1},
                                                                           {0, 255},
                                                                           {16, 235},
                                                                           {-3, -2},
                                                                           {1000, 1001},
                                                                           {-4e4, 4e4},
                                                                           {0, 1e-5},
                                                                           {-1e-39, 1e-39}}) {
      if (format == RgbFloat16 && white == 1e-39F) continue;
      SCOPED_TRACE(testing::Message()
                   << "format " << static_cast<int>(format) << ", " << black << " to " << white);
      std::uniform_real_distribution<float> value(black - (white - black) / 8, white + (white - black) / 8);
      TestImage image = TestImage::planar_rgb(
          format, kSmall, [&](int, int, int) { return float_bits(format, value(random)); });
      image.black = black;
      image.white = white;
      image.colour.full_range = false;  // Black and white say all there is to say.
      expect_nearest_levels(image, rig.run(image), 0);
    }
  }
}

TEST_P(ConvertTest, EveryHalfHasItsLevelEvenWhereWhiteIsBeyondThemAll) {
  constexpr Extent kAllHalves{256, 256};
  IngestRig rig(context(), kAllHalves, {.matrix = 1});
  TestImage image =
      TestImage::planar_rgb(RgbFloat16, kAllHalves, [](int, int x, int y) { return 256 * y + x; });
  for (const float white : {1.0F, 1e6F}) {
    image.black = -white;
    image.white = white;
    expect_nearest_levels(image, rig.run(image), 0);
  }
}

TEST_P(ConvertTest, TheSamePixelsGiveTheSameBytesInAnotherFormat) {
  for (int trial = 0; trial < 12; ++trial) {
    SCOPED_TRACE(trial);
    // Every width modulo 4, and every third image is scaled.
    const Extent size{trial == 0 ? 1 : 120 + trial, 1 + trial};
    const Extent coded =
        trial % 3 == 2 ? Extent{48, 10} : Extent{round_up(size.width, 2), round_up(size.height, 2)};
    IngestRig rig(
        context(), coded,
        {.matrix = trial % 2 == 0 ? 1 : 6, .full_range = trial % 4 < 2, .chroma_location = trial % 6});
    const auto run = [&](PixelFormat format, const Grids& planes, bool full_range) {
      return rig.run(TestImage{format, size, planes, {.full_range = full_range}});
    };
    const bool full_range = trial % 5 < 3;

    const Grids planes = TestImage::noise(RgbPlanar, size, trial).planes;
    const Grid packed(3 * size.width, size.height, [&](int x, int y) { return planes[x % 3].at(x / 3, y); });
    EXPECT_EQ(run(RgbPlanar, planes, full_range), run(RGB, {packed}, full_range));
    const TestImage floats = TestImage::planar_rgb(RgbFloat32, size, [&](int plane, int x, int y) {
      return float_bits(RgbFloat32, static_cast<float>(planes[plane].at(x, y)) / 255);
    });
    EXPECT_EQ(rig.run(floats), run(RGB, {packed}, true));

    const Grid vuya(4 * size.width, size.height,
                    [&](int x, int y) { return x % 4 == 3 ? x : planes[2 - x % 4].at(x / 4, y); });
    EXPECT_EQ(run(VUYA, {vuya}, full_range), run(Y444, planes, full_range));

    // Byte `index` of a row, once each word's low 10 bits have been moved to its top.
    const auto raised = [](const Grid& words, int index, int y) {
      const int word = (words.at(index | 1, y) << 8 | words.at(index & ~1, y)) << 6;
      return word >> (8 * (index % 2)) & 255;
    };
    const auto all_raised = [&](Grids grids) {
      for (Grid& grid : grids)
        grid = Grid(grid.width, grid.height, [&](int x, int y) { return raised(grid, x, y); });
      return grids;
    };
    const Grids i420 = TestImage::noise(I420_10, size, trial).planes;
    const Grid chroma(2 * i420[1].width, i420[1].height,
                      [&](int x, int y) { return raised(i420[1 + x / 2 % 2], x / 4 * 2 + x % 2, y); });
    EXPECT_EQ(run(I420_10, i420, full_range), run(P010, {all_raised(i420)[0], chroma}, full_range));
    // In full range the two differ: white is 1023, and not 1023.98.
    const Grids y444 = TestImage::noise(Y444_10, size, trial).planes;
    EXPECT_EQ(run(Y444_10, y444, false), run(Y444_16, all_raised(y444), false));
  }
}

std::array<int, 3> convert_flat(PixelFormat format, const std::vector<std::vector<int>>& pixels,
                                bool full_range, const h264::Colour& coded) {
  TestImage image = TestImage::noise(format, {8, 8}, 1);
  image.colour.full_range = full_range;
  for (size_t plane = 0; plane < pixels.size(); ++plane) {
    image.planes[plane] = Grid(image.planes[plane].width, image.planes[plane].height,
                               [&](int x, int) { return pixels[plane][x % pixels[plane].size()]; });
  }
  const Grids result = IngestRig(use_cpu(), {8, 8}, coded).run(image);
  return {result[0].at(3, 3), result[1].at(1, 1), result[2].at(1, 1)};
}

TEST(Convert, ColourBarsHaveTheirPublishedValues) {
  using testing::ElementsAre;
  const auto bar = [](std::vector<int> rgb, int matrix, bool full_range = false) {
    return convert_flat(RGB, {std::move(rgb)}, true, {.matrix = matrix, .full_range = full_range});
  };
  EXPECT_THAT(bar({255, 0, 0}, 6), ElementsAre(81, 90, 240));
  EXPECT_THAT(bar({0, 255, 0}, 5), ElementsAre(145, 54, 34));
  EXPECT_THAT(bar({255, 0, 0}, 1), ElementsAre(63, 102, 240));
  EXPECT_THAT(bar({255, 255, 0}, 1), ElementsAre(219, 16, 138));
  EXPECT_THAT(bar({255, 0, 0}, 9), ElementsAre(74, 97, 240));
  EXPECT_THAT(bar({255, 255, 255}, 1), ElementsAre(235, 128, 128));
  EXPECT_THAT(bar({255, 0, 0}, 6, true), ElementsAre(76, 85, 255));
  EXPECT_THAT(bar({255, 255, 255}, 1, true), ElementsAre(255, 128, 128));
}

TEST(Convert, BlackAndWhiteKeepTheirPlacesBetweenRanges) {
  using testing::ElementsAre;
  EXPECT_THAT(convert_flat(Gray8, {{255}}, true, {}), ElementsAre(235, 128, 128));
  EXPECT_THAT(convert_flat(NV12, {{16}, {128, 240}}, false, {.full_range = true}), ElementsAre(0, 128, 255));
  EXPECT_THAT(convert_flat(RGB, {{16, 16, 16}}, false, {}), ElementsAre(16, 128, 128));
  EXPECT_THAT(convert_flat(RGB, {{235, 16, 16}}, false, {.matrix = 1}), ElementsAre(63, 102, 240));
  // 1000 of 1023 is 249.3 of 255.
  EXPECT_THAT(convert_flat(P010, {{0, 250}, {0, 128}}, true, {.full_range = true}),
              ElementsAre(249, 128, 128));
}

}  // namespace
}  // namespace cudah264

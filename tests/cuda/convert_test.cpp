// Pixel formats, against the standard's equations in floating point and against published colour bars.
#include <gmock/gmock.h>

#include <cmath>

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
    default:               return planes[component].at(x, y);
  }
  // clang-format on
}

// In BT.709, limited range.
double ycbcr(const TestImage& image, int component, int x, int y) {
  if (image.format < RGB) return sample(image, component, x, y);
  const Triple rgb{sample(image, 0, x, y) / 255, sample(image, 1, x, y) / 255, sample(image, 2, x, y) / 255};
  const double luma = 0.2126 * rgb[0] + 0.7152 * rgb[1] + 0.0722 * rgb[2];
  return Triple{16 + 219 * luma, 128 + 224 * (rgb[2] - luma) / 1.8556,
                128 + 224 * (rgb[0] - luma) / 1.5748}[component];
}

// Chroma that has to shrink passes through a triangle, two samples to each side of where it is to lie if that
// is on a sample, and is otherwise the mean of the two nearest.
double expected(const TestImage& image, int component, int x, int y, int location) {
  if (component == 0) return ycbcr(image, 0, x, y);
  const bool full_width = image.format >= RGB || image.format == Y444 || image.format == Y444_16;
  const bool full_height = full_width || image.format == Y42B || image.format == YUY2 || image.format == UYVY;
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
        total += down * across * ycbcr(image, component, clip3(0, kSize.width - 1, column), std::max(0, row));
    }
  }
  return total;
}

using ConvertTest = OnEachBackend;
RUN_ON_EACH_BACKEND(ConvertTest);

TEST_P(ConvertTest, EveryFormatRoundsToTheNearestLevelAtEveryChromaLocation) {
  for (int location = 0; location < 6; ++location) {
    IngestRig rig(context(), kCodedSize, {.matrix = 1, .chroma_location = location});
    for (int format = 0; format <= static_cast<int>(xBGR); ++format) {
      SCOPED_TRACE(testing::Message() << "format " << format << ", location " << location);
      TestImage image = TestImage::noise(static_cast<PixelFormat>(format), kSize, format + location);
      image.colour.full_range = image.format >= RGB;
      const Grids result = rig.run(image);
      ASSERT_EQ(rig.run(image, {}, {MemoryKind::Device, false}), result);

      for (int plane = 0; plane < 3; ++plane) {
        const Extent own = kSize.of_plane(plane);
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

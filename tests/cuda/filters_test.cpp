// The scaler, the denoiser and the background blur, against plain floating-point filters.
#include <gmock/gmock.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <numbers>
#include <random>

#include "tests/cuda/ingest_rig.h"
#include "tests/cuda/on_each_backend.h"

namespace cudah264 {
namespace {

using Weight = std::function<double(double distance)>;

// The whole two-dimensional sum, with `weight` stretched to the output's samples where those are fewer.
double resampled_at(int x, int y, const Grid& in, Extent size, int reach, const Weight& weight) {
  const auto taps = [&](int position, int in_count, int out_count) {
    const double ratio = static_cast<double>(in_count) / out_count;
    const double centre = (position + 0.5) * ratio - 0.5;
    const double stretch = std::max(1.0, ratio);
    std::vector<std::pair<int, double>> result;
    for (auto i = static_cast<int>(std::ceil(centre - reach * stretch)); i <= centre + reach * stretch; ++i) {
      result.emplace_back(i, weight((i - centre) / stretch));
    }
    return result;
  };
  double sum = 0;
  double total = 0;
  const auto columns = taps(x, in.width, size.width);
  for (const auto& [row, down] : taps(y, in.height, size.height)) {
    for (const auto& [column, across] : columns) {
      sum += down * across * in.at(column, row);
      total += down * across;
    }
  }
  return std::clamp(sum / total, 0.0, 255.0);
}

Grid resample(const Grid& in, Extent size, int reach, const Weight& weight) {
  return {size.width, size.height, [&](int x, int y) {
            return static_cast<int>(std::lround(resampled_at(x, y, in, size, reach, weight)));
          }};
}

double lanczos3(double distance) {
  const auto sinc = [](double x) {
    return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x);
  };
  return sinc(distance) * sinc(distance / 3);
}

// How far samples in a rectangle lie from mid-grey, as a root mean square.
double contrast(const Grid& grid, Region area) {
  double energy = 0;
  for (int y = area.y; y < area.y + area.height; ++y) {
    for (int x = area.x; x < area.x + area.width; ++x) energy += std::pow(grid.at(x, y) - 127.5, 2);
  }
  return std::sqrt(energy / (area.width * area.height));
}

TEST(Scaler, RoundsLanczosToTheNearestLevelWhileTheInputChangesSize) {
  for (const Extent coded : {Extent{70, 38}, {2, 2}}) {
    IngestRig rig(use_cpu(3), coded, {.chroma_location = 1});
    for (const Extent size : {Extent{210, 114}, {24, 10}, {300, 38}, {4, 2}, {100, 60}}) {
      TestImage image = TestImage::noise(PixelFormat::I420, size, size.width);
      image.colour.chroma_location = 1;
      const Grids result = rig.run(image);
      for (int plane = 0; plane < 3; ++plane) {
        const Extent own = coded.of_plane(plane);
        for (int y = 0; y < result[plane].height; ++y) {
          for (int x = 0; x < result[plane].width; ++x) {
            const double wanted = resampled_at(std::min(x, own.width - 1), std::min(y, own.height - 1),
                                               image.planes[plane], own, 3, lanczos3);
            ASSERT_NEAR(result[plane].at(x, y), wanted, 0.55) << size.width << " wide, plane " << plane;
          }
        }
      }
    }
  }
}

TEST(Scaler, ShrinkingRemovesStripesThatAreTooFineAndKeepsOthers) {
  const auto contrast_after = [](double period) {
    const TestImage stripes = TestImage::i420({300, 24}, [&](int, int x, int) {
      return static_cast<int>(std::lround(127.5 + 100 * std::sin(2 * std::numbers::pi * x / period)));
    });
    return contrast(IngestRig(use_cpu(), {100, 8}).run(stripes)[0], {10, 0, 80, 8});
  };
  EXPECT_LT(contrast_after(3.3), 2);
  EXPECT_NEAR(contrast_after(15), 100 / std::sqrt(2), 2);
}

// A ramp's value tells where a sample was taken.
TEST(Scaler, ChromaStaysInPlaceBetweenLocations) {
  constexpr std::array<std::array<double, 2>, 6> kOffsets{
      {{0, 0.5}, {0.5, 0.5}, {0, 0}, {0.5, 0}, {0, 1}, {0.5, 1}}};
  for (int from = 0; from < 6; ++from) {
    TestImage ramps = TestImage::i420({32, 32}, [&](int plane, int x, int y) {
      return plane == 0 ? 0 : static_cast<int>(8 * (2 * (plane == 1 ? x : y) + kOffsets[from][plane - 1]));
    });
    ramps.colour.chroma_location = from;
    for (int to = 0; to < 6; ++to) {
      const Grids result = IngestRig(use_cpu(), {16, 16}, {.chroma_location = to}).run(ramps);
      for (int plane = 1; plane < 3; ++plane) {
        EXPECT_NEAR(result[plane].at(4, 4), 8 * (2 * (8 + kOffsets[to][plane - 1]) + 0.5), 1)
            << from << " to " << to;
      }
    }
  }
}

TEST(Scaler, ChromaIsDoubledFromWhereItLiesForFullChroma) {
  constexpr Extent kOdd{31, 29};
  for (int from = 0; from < 6; ++from) {
    for (const PixelFormat format : {PixelFormat::I420, PixelFormat::Y42B}) {
      TestImage ramps = TestImage::noise(format, kOdd, from);
      ramps.colour.chroma_location = from;
      const int rows = ramps.planes[1].height;
      ramps.planes[1] = Grid(16, rows, [&](int x, int) { return 16 * x + 4 * (from % 2); });
      ramps.planes[2] = Grid(16, rows, [&](int, int y) {
        return format == PixelFormat::Y42B ? 8 * y : 16 * y + std::array{4, 0, 8}[from / 2];
      });
      const Grids result = IngestRig(use_cpu(), kOdd, {}, h264::Chroma::Yuv444).run(ramps);
      for (int i = 8; i < 22; ++i) {
        EXPECT_NEAR(result[1].at(i, 9), 8 * i, 1) << from;
        EXPECT_NEAR(result[2].at(9, i), 8 * i, 1) << from;
      }
    }
  }
}

constexpr Extent kScene{144, 80};

// Hard edges, a gradient and fine waves.
TestImage scene(int shift) {
  return TestImage::i420(kScene, [&](int plane, int x, int y) {
    x += shift;
    return 60 + 20 * plane + y / 2 + (std::hypot(x % 48 - 24, y % 40 - 20) < 13 ? 40 : 0) +
           static_cast<int>(x > 96 ? 12 * std::sin(0.9 * x + 0.5 * y) : 0);
  });
}

TestImage with_noise(const TestImage& image, uint32_t seed) {
  std::mt19937 random(seed);
  std::normal_distribution<double> noise(0, 5);
  return TestImage::i420(image.size, [&](int plane, int x, int y) {
    return image.planes[plane].at(x, y) + static_cast<int>(std::lround(noise(random)));
  });
}

TEST(Denoise, BeatsEveryGaussianBlurByADecibelOnAMovingScene) {
  IngestRig rig(use_cpu(3), kScene);
  for (int frame = 0; frame < 4; ++frame) rig.run(with_noise(scene(3 * frame), frame), {.denoise = 50});
  const TestImage clean = scene(12);
  const TestImage noisy = with_noise(clean, 4);
  const Grids result = rig.run(noisy, {.denoise = 50});
  for (int plane = 0; plane < 3; ++plane) {
    for (const double sigma : {0.3, 0.4, 0.5, 0.6, 0.8, 1.0, 1.5}) {
      const Grid blurred = resample(noisy.planes[plane], kScene.of_plane(plane), 4,
                                    [&](double x) { return std::exp(-x * x / (2 * sigma * sigma)); });
      EXPECT_GT(psnr(result[plane], clean.planes[plane]), psnr(blurred, clean.planes[plane]) + 1)
          << "sigma " << sigma;
    }
  }
}

TEST(Denoise, AStillSceneGetsCleanerWithTimeAndStartsAfreshAfterAPause) {
  IngestRig rig(use_cpu(3), kScene);
  const TestImage clean = scene(0);
  const Grids first = rig.run(with_noise(clean, 0), {.denoise = 50});
  for (int frame = 1; frame < 8; ++frame) rig.run(with_noise(clean, frame), {.denoise = 50});
  EXPECT_GT(psnr(rig.run(with_noise(clean, 0), {.denoise = 50})[0], clean.planes[0]),
            psnr(first[0], clean.planes[0]) + 1);
  rig.run(clean);
  EXPECT_EQ(rig.run(with_noise(clean, 0), {.denoise = 50}), first);
}

// A trail is whatever differs from the same frame filtered with no past.
TEST(Denoise, AMovingEdgeOrDotLeavesNoTrail) {
  for (const int height : {6, 12, 40, 150}) {
    for (const int speed : {1, 5}) {
      IngestRig rig(use_cpu(), {64, 32});
      for (int frame = 0; frame < 6; ++frame) {
        const int edge = 20 + frame * speed;
        const TestImage image = TestImage::i420({64, 32}, [&](int, int x, int y) {
          return 60 + (x >= edge || (x == edge - 12 && y == 9) ? height : 0);
        });
        const Grid result = rig.run(image, {.denoise = 50})[0];
        ASSERT_LE(greatest_difference(result, IngestRig(use_cpu(), {64, 32}).run(image, {.denoise = 50})[0]),
                  2)
            << "height " << height << ", speed " << speed << ", frame " << frame;
      }
    }
  }
}

TEST(Denoise, LeavesFlatPicturesAsTheyAre) {
  for (const int level : {0, 1, 128, 255}) {
    const TestImage flat = TestImage::i420({64, 32}, [&](int, int, int) { return level; });
    EXPECT_EQ(IngestRig(use_cpu(3), flat.size).run(flat, {.denoise = 100}), flat.planes);
  }
}

constexpr Extent kStage{400, 288};

TEST(BackgroundBlur, KeepsRegionsExactAndGrowsWithDistanceAndStrength) {
  TestImage image = TestImage::noise(PixelFormat::I420, kStage, 1);
  image.regions = {{21, 35, 50, 201}};
  IngestRig rig(use_cpu(3), kStage);
  const Grids result = rig.run(image, {.background_blur = 100});
  for (int y = 35; y < 236; ++y) {
    for (int x = 21; x < 71; ++x) {
      ASSERT_EQ(result[0].at(x, y), image.planes[0].at(x, y));
      ASSERT_EQ(result[2].at(x / 2, y / 2), image.planes[2].at(x / 2, y / 2));
    }
  }
  const auto at_distance = [](const Grids& planes, int distance) {
    return contrast(planes[0], {72 + distance, 40, 8, 190});
  };
  EXPECT_GT(at_distance(result, 4), 1.5 * at_distance(result, 24));
  EXPECT_GT(at_distance(result, 24), 1.5 * at_distance(result, 100));
  EXPECT_GT(at_distance(rig.run(image, {.background_blur = 30}), 100), 1.5 * at_distance(result, 100));
}

TEST(BackgroundBlur, IsATriangularFilterFarFromRegions) {
  TestImage image = TestImage::noise(PixelFormat::I420, kStage, 2);
  image.regions = {{0, 0, 8, 8}};
  const Grids result = IngestRig(use_cpu(3), kStage).run(image, {.background_blur = 50});
  for (int plane = 0; plane < 2; ++plane) {
    const int reach = plane == 0 ? 5 : 3;  // 1 + 288 / 36 / 2 luma samples.
    const Extent size = kStage.of_plane(plane);
    const Grid wanted =
        resample(image.planes[plane], size, reach, [&](double x) { return reach - std::abs(x); });
    for (int y = reach; y < size.height - reach; ++y) {
      for (int x = size.width / 4; x < size.width - reach; ++x)
        ASSERT_NEAR(result[plane].at(x, y), wanted.at(x, y), 1);
    }
  }
}

TEST(BackgroundBlur, FollowsAnyNumberOfRegionsThroughScaling) {
  TestImage image = TestImage::noise(PixelFormat::I420, {800, 288}, 3);
  IngestRig rig(use_cpu(3), kStage);
  const Grids sharp = rig.run(image);
  for (int i = 0; i < 100; ++i) image.regions.push_back({700 - i % 10 * 8, i * 2, 4, 4});
  image.regions.push_back({760, 280, INT_MAX, INT_MAX});
  const Grids result = rig.run(image, {.background_blur = 100});
  for (const Region& region : image.regions)
    EXPECT_EQ(result[0].at(region.x / 2, region.y), sharp[0].at(region.x / 2, region.y));
  EXPECT_LT(contrast(result[0], {0, 0, 200, 288}), contrast(sharp[0], {0, 0, 200, 288}) / 4);
}

TEST(BackgroundBlur, DoesNothingWithoutARegionInThePicture) {
  TestImage image = TestImage::noise(PixelFormat::I420, {64, 64}, 4);
  image.regions = {{64, 0, 8, 8}, {INT_MIN, INT_MIN, 5, 5}, {8, 8, 0, 4}, {8, 8, -4, -4}};
  IngestRig rig(use_cpu(), image.size);
  EXPECT_EQ(rig.run(image, {.background_blur = 100}), image.planes);
  EXPECT_THAT(rig.kernels_used(), testing::UnorderedElementsAre("copy", "convert"));
}

using FiltersTest = OnEachBackend;
RUN_ON_EACH_BACKEND(FiltersTest);

TEST_P(FiltersTest, TreatEachPlaneOfFullChromaAsTheyTreatLuma) {
  constexpr Extent kCoded{150, 74};
  for (const Extent size : {kCoded, Extent{201, 43}}) {
    TestImage image = TestImage::noise(PixelFormat::Y444, size, 5);
    image.regions = {{10, 10, 20, 9}};
    const auto twice = [&](const TestImage& input, h264::Chroma chroma) {
      IngestRig rig(context(), kCoded, {}, chroma);
      rig.run(input, {.denoise = 90});
      return rig.run(input, {.denoise = 90, .background_blur = 80});
    };
    const Grids result = twice(image, h264::Chroma::Yuv444);
    for (int plane = 0; plane < 3; ++plane) {
      const TestImage grey{PixelFormat::Gray8, size, {image.planes[plane]}, {}, image.regions};
      EXPECT_EQ(result[plane], twice(grey, h264::Chroma::Yuv420)[0]) << "plane " << plane;
    }
  }
}

TEST_P(FiltersTest, GiveTheBytesOfTheOrderlyCpuOnRandomStreams) {
  std::mt19937 random(11);
  const auto draw = [&](int low, int high) { return std::uniform_int_distribution(low, high)(random); };
  for (int stream = 0; stream < 12; ++stream) {
    const Extent coded{2 * draw(1, 150), 2 * draw(1, 60)};
    const h264::Colour colour{
        .matrix = draw(1, 9), .full_range = draw(0, 1) == 1, .chroma_location = draw(0, 5)};
    const h264::Chroma chroma = stream % 3 == 2 ? h264::Chroma::Yuv444 : h264::Chroma::Yuv420;
    IngestRig orderly(use_cpu(), coded, colour, chroma);
    IngestRig tested(context(), coded, colour, chroma);
    for (int frame = 0; frame < 8; ++frame) {
      const Extent size = draw(0, 1) == 0 ? coded : Extent{draw(1, 300), draw(1, 120)};
      TestImage image = frame % 4 < 2 ? with_noise(scene(0), frame)
                                      : TestImage::noise(static_cast<PixelFormat>(draw(0, 15)), size, frame);
      image.colour.full_range = draw(0, 3) == 0;
      image.regions = {{draw(-9, 99), draw(-9, 40), draw(0, 60), draw(0, 60)}};
      image.colour.transfer = draw(14, 18);
      image.field_order = static_cast<FieldOrder>(draw(0, 2));
      const Filters filters{std::max(0, draw(-20, 100)), std::max(0, draw(-50, 100)), draw(0, 4) > 0,
                            draw(0, 1) == 0};
      const Placement placement{static_cast<MemoryKind>(draw(0, 2)), draw(0, 1) == 0, draw(0, 3) == 0};
      ASSERT_EQ(tested.run(image, filters, placement), orderly.run(image, filters))
          << "stream " << stream << ", frame " << frame;
    }
  }
}

}  // namespace
}  // namespace cudah264

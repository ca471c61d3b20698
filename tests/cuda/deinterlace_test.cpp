// The deinterlacer, on scenes whose progressive frames are known.
#include <gmock/gmock.h>

#include <cmath>

#include "tests/cuda/ingest_rig.h"
#include "tests/cuda/on_each_backend.h"

namespace cudah264 {
namespace {

constexpr Filters kDeinterlacing{.deinterlace = true};
constexpr std::array kBothOrders{FieldOrder::TopFirst, FieldOrder::BottomFirst};
constexpr Extent kFrameSize{144, 48};

int first_parity(FieldOrder order) { return order == FieldOrder::TopFirst ? 0 : 1; }

TestImage woven(const TestImage& first, const TestImage& second, FieldOrder order) {
  TestImage frame = first;
  frame.field_order = order;
  for (size_t plane = 0; plane < frame.planes.size(); ++plane) {
    frame.planes[plane] = Grid(first.planes[plane].width, first.planes[plane].height, [&](int x, int y) {
      return (y % 2 == first_parity(order) ? first : second).planes[plane].at(x, y);
    });
  }
  return frame;
}

// Soft waves that move sideways, above lines of one row each that stand still. Time counts in fields.
TestImage waves_above_lines(int time) {
  return TestImage::i420(kFrameSize, [&](int plane, int x, int y) {
    if (y >= kFrameSize.of_plane(plane).height / 2) return y % 2 == 0 ? 40 : 200;
    return static_cast<int>(128 + 90 * std::sin(0.2 * (x + 5 * time) + 0.3 * y + plane));
  });
}

// The greatest difference in the rows from `first` up to `end`.
int difference_in_rows(const Grid& a, const Grid& b, int first, int end) {
  const auto rows = [&](const Grid& grid) {
    return Grid(b.width, end - first, [&](int x, int y) { return grid.at(x, first + y); });
  };
  return greatest_difference(rows(a), rows(b));
}

using DeinterlaceTest = OnEachBackend;
RUN_ON_EACH_BACKEND(DeinterlaceTest);

TEST_P(DeinterlaceTest, WhatMovesLosesItsCombAndWhatStandsStillKeepsEveryRow) {
  for (const FieldOrder order : kBothOrders) {
    IngestRig rig(context(), kFrameSize);
    for (int time = 0; time < 6; time += 2) {
      const TestImage wanted = waves_above_lines(time);
      const TestImage frame = woven(wanted, waves_above_lines(time + 1), order);
      const Grids result = rig.run(frame, kDeinterlacing);
      for (int plane = 0; plane < 3; ++plane) {
        SCOPED_TRACE(testing::Message() << "time " << time << ", plane " << plane);
        const int half = wanted.planes[plane].height / 2;
        EXPECT_GT(difference_in_rows(frame.planes[plane], wanted.planes[plane], 3, half - 4), 80);
        EXPECT_LE(difference_in_rows(result[plane], wanted.planes[plane], 3, half - 4), 8);
        if (time == 0) continue;
        EXPECT_EQ(difference_in_rows(result[plane], wanted.planes[plane], half + 2, 2 * half), 0);
      }
    }
  }
}

TEST_P(DeinterlaceTest, AStillPictureOfAnyFormatAndSizeComesOutAsIfItWereProgressive) {
  using enum PixelFormat;
  for (const Extent size : {Extent{1, 1}, {5, 2}, {18, 3}, {131, 21}}) {
    for (const h264::Chroma chroma : {h264::Chroma::Yuv420, h264::Chroma::Yuv444}) {
      for (const Extent coded : {Extent{round_up(size.width, 2), round_up(size.height, 2)}, Extent{40, 12}}) {
        IngestRig rig(context(), coded, {}, chroma);
        for (const PixelFormat format : {I420, NV12, UYVY, Y444, Gray8, I420_10}) {
          TestImage image = TestImage::noise(format, size, size.width);
          const Grids wanted = rig.run(image);
          image.field_order = kBothOrders[size.width % 2];
          rig.run(image, kDeinterlacing);
          ASSERT_EQ(rig.run(image, kDeinterlacing), wanted)
              << size.width << ", format " << static_cast<int>(format);
        }
      }
    }
  }
}

// Fields of two flat colours would blend in any filter that ran down the rows first.
TEST_P(DeinterlaceTest, TheSecondFieldsColourReachesNeitherHalvedChromaNorAScaledPicture) {
  for (const PixelFormat format :
       {PixelFormat::I420, PixelFormat::UYVY, PixelFormat::BGRx, PixelFormat::P010}) {
    const auto flat = [&](int level) {
      TestImage image = TestImage::noise(format, {32, 24}, 0);
      for (Grid& grid : image.planes)
        grid = Grid(grid.width, grid.height, [&](int x, int) { return x % 4 == 0 ? 255 - level : level; });
      image.colour.transfer = format == PixelFormat::P010 ? kHlgTransfer : 1;
      return image;
    };
    for (const FieldOrder order : kBothOrders) {
      for (const Extent coded : {Extent{32, 24}, {32, 10}}) {
        IngestRig rig(context(), coded);
        const Filters both{.deinterlace = true, .tone_map = true};
        const Grids wanted = rig.run(flat(100), both);
        const Grids result = rig.run(woven(flat(100), flat(170), order), both);
        for (int plane = 0; plane < 3; ++plane)
          EXPECT_LE(greatest_difference(result[plane], wanted[plane]), 1) << static_cast<int>(format);
      }
    }
  }
}

TEST(Deinterlace, ProgressiveFramesPassUntouchedAndStillServeAsTheFrameBefore) {
  IngestRig rig(use_cpu(), kFrameSize);
  const TestImage still = TestImage::noise(PixelFormat::I420, kFrameSize, 1);
  EXPECT_EQ(rig.run(still, kDeinterlacing), still.planes);
  EXPECT_THAT(rig.kernels_used(), testing::UnorderedElementsAre("copy", "convert"));

  rig.run(woven(waves_above_lines(0), waves_above_lines(1), FieldOrder::TopFirst), kDeinterlacing);
  EXPECT_EQ(rig.run(still, kDeinterlacing), still.planes);
  EXPECT_EQ(rig.run(woven(still, still, FieldOrder::BottomFirst), kDeinterlacing), still.planes);
}

TEST(Deinterlace, WithTheOptionOffFieldsStayWovenAndThePastIsForgotten) {
  IngestRig rig(use_cpu(), kFrameSize);
  const TestImage frame = woven(waves_above_lines(0), waves_above_lines(1), FieldOrder::TopFirst);
  const Grids first = rig.run(frame, kDeinterlacing);
  EXPECT_EQ(rig.run(frame), frame.planes);
  EXPECT_EQ(rig.run(frame, kDeinterlacing), first);
}

TEST(Deinterlace, NothingOfTheSceneBeforeACutShowsAfterIt) {
  IngestRig rig(use_cpu(), kFrameSize);
  const auto level = [](int value) {
    return TestImage::i420(kFrameSize, [&](int, int, int) { return value; });
  };
  const TestImage before =
      TestImage::i420(kFrameSize, [](int, int x, int y) { return (x / 9 + y / 7) % 2 * 90; });
  rig.run(woven(before, before, FieldOrder::TopFirst), kDeinterlacing);
  const Grids result = rig.run(woven(level(200), level(200), FieldOrder::TopFirst), kDeinterlacing);
  EXPECT_LE(greatest_difference(result[0], level(200).planes[0]), 1);
}

}  // namespace
}  // namespace cudah264

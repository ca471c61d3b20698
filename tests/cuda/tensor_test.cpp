// Planar and float RGB as tensors hold it: any strides, the extremes of floats, and what is refused.
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include "common/pipeline/encoder.h"
#include "common/support/error.h"
#include "cuda/stages/rgb_layout.h"
#include "tests/cuda/ingest_rig.h"
#include "tests/cuda/on_each_backend.h"

namespace cudah264 {
namespace {

using enum PixelFormat;

constexpr std::array kTensorFormats{RgbPlanar, RgbPlanar16, RgbFloat16, RgbBfloat16, RgbFloat32};
constexpr std::array kFloatFormats{RgbFloat16, RgbBfloat16, RgbFloat32};

// A tensor's strides, in samples.
struct Axes {
  const char* name;
  int channel;
  int row;
  int column;
};

std::vector<Axes> tensor_axes(Extent size) {
  const auto [width, height] = size;
  return {{"CHW", width * height, width, 1},
          {"CHW with padded rows", (width + 3) * height, width + 3, 1},
          {"HCW", width, 3 * width, 1},
          {"HWC", 1, 3 * width, 3},
          {"HWC of four channels", 1, 4 * width, 4},
          {"HWC of five channels", 1, 5 * width, 5},
          {"HWC as BGR", -1, 3 * width, 3},
          {"HWC upside down", 1, -3 * width, 3},
          {"HWC mirrored", 1, 3 * width, -3},
          {"CHW with every axis reversed", -width * height, -width, -1},
          {"CHW, every second column", 2 * width * height, 2 * width, 2},
          {"HWC, every third column from the right", 1, 9 * width, -9},
          {"CWH", width * height, 1, height},
          {"WHC", 1, 3, 3 * height},
          {"WHC turned", 1, -3, 3 * height},
          {"WHC, every second row", 1, 6, 6 * height},
          {"grey", 0, width, 1},
          {"grey, every seventh column", 0, 7 * width, 7},
          {"one HWC row for all", 1, 0, 3},
          {"one sparse row for all", 2, 0, 11},
          {"rows that overlap", 1, 3, 3}};
}

// Random samples, from the first that the axes name to the last.
class Tensor {
 public:
  Tensor(PixelFormat format, Extent size, const Axes& axes) : format_(format), size_(size), axes_(axes) {
    int samples = 1;
    for (const int reach : {2 * axes.channel, (size.height - 1) * axes.row, (size.width - 1) * axes.column}) {
      samples += std::abs(reach);
      first_ -= std::min(reach, 0);
    }
    bytes_ = Grid::noise(samples * sample_bytes(format), 1, samples).bytes;
  }

  [[nodiscard]] std::span<const uint8_t> bytes() const { return bytes_; }

  // With a copy of bytes() at `memory`.
  [[nodiscard]] Image at(const uint8_t* memory, MemoryKind kind) const {
    Image image{.format = format_,
                .width = size_.width,
                .height = size_.height,
                .colour = {.full_range = true},
                .memory = kind};
    for (int plane = 0; plane < 3; ++plane) {
      image.planes[plane] = memory + offset(plane, 0, 0);
      image.strides[plane] = offset(0, 0, 1) - offset(0, 0, 0);
      image.sample_steps[plane] = offset(0, 1, 0) - offset(0, 0, 0);
    }
    return image;
  }

  [[nodiscard]] TestImage planar() const {
    return TestImage::planar_rgb(format_, size_, [&](int plane, int x, int y) {
      uint32_t bits = 0;
      std::memcpy(&bits, &bytes_[offset(plane, x, y)], sample_bytes(format_));
      return bits;
    });
  }

 private:
  [[nodiscard]] ptrdiff_t offset(int plane, int x, int y) const {
    return ptrdiff_t{sample_bytes(format_)} *
           (first_ + plane * axes_.channel + y * axes_.row + x * axes_.column);
  }

  PixelFormat format_;
  Extent size_;
  Axes axes_;
  int first_ = 0;
  std::vector<uint8_t> bytes_;
};

using TensorTest = OnEachBackend;
RUN_ON_EACH_BACKEND(TensorTest);

TEST_P(TensorTest, AnyStridesInAnyMemoryGiveWhatPlainPlanesGive) {
  for (const Extent size : {Extent{1, 1}, {1, 6}, {7, 1}, {19, 9}, {136, 6}}) {
    IngestRig rig(context(), {round_up(size.width, 2), round_up(size.height, 2)},
                  {.chroma_location = size.width % 6});
    for (const Axes& axes : tensor_axes(size)) {
      for (const PixelFormat format : kTensorFormats) {
        const Tensor tensor(format, size, axes);
        const Grids wanted = rig.run(tensor.planar());
        for (const MemoryKind memory : {MemoryKind::Pageable, MemoryKind::Pinned, MemoryKind::Device}) {
          ASSERT_EQ(rig.run(tensor.at(rig.place(tensor.bytes(), memory).get(), memory)), wanted)
              << axes.name << ", " << size.width << "x" << size.height << ", format "
              << static_cast<int>(format) << ", memory " << static_cast<int>(memory);
        }
      }
    }
  }
}

TEST(Tensor, NothingBeforeTheFirstSampleOrAfterTheLastIsRead) {
  constexpr Extent kSmall{8, 4};
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  void* mapping = mmap(nullptr, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(mapping, MAP_FAILED);
  uint8_t* readable = static_cast<uint8_t*>(mapping) + page;
  ASSERT_EQ(mprotect(readable, page, PROT_READ | PROT_WRITE), 0);

  IngestRig rig(use_cpu(), kSmall, {.chroma_location = 2});
  for (const Axes& axes : tensor_axes(kSmall)) {
    for (const PixelFormat format : kTensorFormats) {
      const Tensor tensor(format, kSmall, axes);
      ASSERT_LE(tensor.bytes().size(), page);
      for (uint8_t* start : {readable, readable + page - tensor.bytes().size()}) {
        std::ranges::copy(tensor.bytes(), start);
        EXPECT_EQ(rig.run(tensor.at(start, MemoryKind::Device)),
                  rig.run(tensor.at(start, MemoryKind::Pageable)))
            << axes.name;
      }
    }
  }
  munmap(mapping, 3 * page);
}

TEST(Tensor, UsualLayoutsAreUploadedOnceAndReadFourPixelsAtATime) {
  constexpr Extent kSmall{8, 4};
  const auto plan = [&](const Axes& axes) {
    const Tensor tensor(RgbFloat16, kSmall, axes);
    const Image image = tensor.at(tensor.bytes().data(), MemoryKind::Pageable);
    const RgbLayout layout(image);
    size_t bytes = 0;
    for (const auto& rows : std::span(layout.planes().planes, layout.planes().count))
      bytes += rows.row_bytes * rows.count;
    return std::pair(bytes / 2, layout.conversion(layout.planes(), {}, {}).pixel_samples);
  };
  using testing::Pair;
  EXPECT_THAT(plan({"CHW", 32, 8, 1}), Pair(96, 1));
  EXPECT_THAT(plan({"HWC", 1, 24, 3}), Pair(96, 3));
  EXPECT_THAT(plan({"HWC as BGR", -1, 24, 3}), Pair(96, 3));
  EXPECT_THAT(plan({"HWC of four channels", 1, 32, 4}), Pair(124, 4));
  EXPECT_THAT(plan({"grey", 0, 8, 1}), Pair(32, 1));
}

TEST_P(TensorTest, TheExtremesAreThoseOfEachImageWhereverTheyLie) {
  constexpr Extent kLarge{261, 11};
  IngestRig rig(context(), {262, 12});
  std::mt19937 random(2);
  for (int trial = 0; trial < 30; ++trial) {
    const PixelFormat format = kFloatFormats[trial % 3];
    // The ranges shrink, so that anything left over from an earlier image would show.
    const float reach = 300.0F / static_cast<float>(1 + trial * trial);
    const float middle = static_cast<float>(trial % 5 - 2) * reach;
    std::uniform_real_distribution<float> value(middle - reach, middle + reach);
    double lowest = HUGE_VAL;
    double highest = -HUGE_VAL;
    TestImage image = TestImage::planar_rgb(format, kLarge, [&](int plane, int x, int y) {
      const bool in_corner = trial % 2 == 0 && plane == 2 && x == kLarge.width - 1 && y == kLarge.height - 1;
      const uint32_t bits = float_bits(format, in_corner ? middle + 2 * reach : value(random));
      lowest = std::min(lowest, float_value(format, bits));
      highest = std::max(highest, float_value(format, bits));
      return bits;
    });
    image.black = -1;
    image.white = 3;
    rig.run(image);
    EXPECT_FLOAT_EQ(rig.extremes().lowest, (lowest + 1) / 4) << trial;
    EXPECT_FLOAT_EQ(rig.extremes().highest, (highest + 1) / 4) << trial;
  }
}

TEST_P(TensorTest, ExtremesEndAt1024AndWhatIsNotANumberIsTheHighest) {
  using testing::Pair;
  IngestRig rig(context(), {4, 2});
  for (const PixelFormat format : kFloatFormats) {
    const auto extremes_with = [&](uint32_t bits) {
      rig.run(TestImage::planar_rgb(format, {4, 2}, [&](int plane, int x, int) {
        return plane == 1 && x == 2 ? bits : float_bits(format, 0.5);
      }));
      return std::pair(rig.extremes().lowest, rig.extremes().highest);
    };
    const uint32_t sign = float_bits(format, -0.0F);
    const uint32_t infinity = format == RgbFloat16 ? 0x7c00 : float_bits(format, HUGE_VALF);
    EXPECT_THAT(extremes_with(float_bits(format, 5000)), Pair(0.5, 1024));
    EXPECT_THAT(extremes_with(infinity), Pair(0.5, 1024));
    EXPECT_THAT(extremes_with(sign | infinity), Pair(-1024, 0.5));
    EXPECT_THAT(extremes_with(infinity + 1), Pair(0.5, 1024));
    EXPECT_THAT(extremes_with(sign | (sign - 1)), Pair(0.5, 1024));
  }
}

TEST_P(TensorTest, EachPacketHasTheExtremesOfItsOwnFrame) {
  constexpr int kFrames = 9;
  Options options;
  options.format = {.width = 32, .height = 32};
  options.zero_latency = false;
  const Settings settings = resolve(options);
  Encoder encoder(settings, make_backend(context(), settings));
  Timeline timeline(settings.stream.sequence);
  for (int id = 0; id < kFrames; ++id) {
    std::vector<float> samples(32 * 32, 0.5F);
    samples[id] = static_cast<float>(-id);
    samples[100 + id] = static_cast<float>(1 + id);
    const auto* grey = reinterpret_cast<const uint8_t*>(samples.data());
    encoder.submit({.image = {RgbFloat32, 32, 32, {grey, grey, grey}, {128, 128, 128}},
                    .id = static_cast<uint64_t>(id),
                    .time = timeline.place({})});
  }
  encoder.release_held_frames();
  bool reordered = false;
  for (uint64_t i = 0; i < kFrames; ++i) {
    const Packet packet = encoder.receive().value_or(Packet{});
    reordered |= packet.id != i;
    EXPECT_EQ(packet.extremes.lowest, -static_cast<float>(packet.id));
    EXPECT_EQ(packet.extremes.highest, static_cast<float>(1 + packet.id));
  }
  EXPECT_TRUE(reordered);
}

TEST(Tensor, MisalignedSamplesAndImpossibleRangesAreRefusedWithTheCause) {
  IngestRig rig(use_cpu(), {4, 4});
  const Tensor tensor(RgbFloat16, {4, 4}, {"HWC", 1, 12, 3});
  const Image good = tensor.at(tensor.bytes().data(), MemoryKind::Pageable);
  const auto expect_refusal = [&](const char* cause, const auto& spoil) {
    Image image = good;
    spoil(image);
    EXPECT_THAT([&] { rig.run(image); }, testing::Throws<Error>(testing::AllOf(
                                             testing::Property(&Error::kind, Error::Kind::Input),
                                             testing::Property(&Error::what, testing::HasSubstr(cause)))));
  };
  expect_refusal("lacks plane 2", [](Image& image) { image.planes[2] = nullptr; });
  expect_refusal("multiples", [](Image& image) { ++image.planes[1]; });
  expect_refusal("multiples", [](Image& image) { image.strides[0] = -23; });
  expect_refusal("multiples", [](Image& image) { image.sample_steps[2] = 3; });
  expect_refusal("no memory holds",
                 [](Image& image) { image.strides[0] = std::numeric_limits<ptrdiff_t>::min(); });
  expect_refusal("white must be the greater", [](Image& image) { image.black = 1; });
  expect_refusal("finite", [](Image& image) { image.black = NAN; });
  expect_refusal("finite", [](Image& image) { image.white = HUGE_VALF; });
  expect_refusal("cannot tell apart", [](Image& image) { image.white = 1e-30F; });
  expect_refusal("4x-1", [](Image& image) { image.height = -1; });
  EXPECT_NO_THROW(rig.run(good));
}

}  // namespace
}  // namespace cudah264

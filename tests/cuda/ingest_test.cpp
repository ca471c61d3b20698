#include <gmock/gmock.h>

#include <span>

#include "common/support/error.h"
#include "tests/cuda/ingest_rig.h"
#include "tests/cuda/on_each_backend.h"

namespace cudah264 {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::array<Placement, 8> kPlacements{{
    {MemoryKind::Pageable, true, false},
    {MemoryKind::Pageable, false, true},
    {MemoryKind::Pinned, true, false},
    {MemoryKind::Pinned, false, false},
    {MemoryKind::Pinned, true, true},
    {MemoryKind::Device, true, false},
    {MemoryKind::Device, false, false},
    {MemoryKind::Device, true, true},
}};

Extent even(Extent size) { return {round_up(size.width, 2), round_up(size.height, 2)}; }

using IngestTest = OnEachBackend;
RUN_ON_EACH_BACKEND(IngestTest);

TEST_P(IngestTest, I420AndNv12ArriveExactlyWithRepeatedEdgesFromAnyMemory) {
  for (const Extent size : {Extent{1, 1}, {2, 2}, {16, 16}, {33, 17}, {130, 35}, {287, 50}, {1030, 402}}) {
    const TestImage i420 = TestImage::noise(PixelFormat::I420, size, size.width);
    const Grid interleaved(2 * i420.planes[1].width, i420.planes[1].height,
                           [&](int x, int y) { return i420.planes[1 + x % 2].at(x / 2, y); });
    const TestImage nv12{PixelFormat::NV12, size, {i420.planes[0], interleaved}};
    IngestRig rig(context(), even(size));
    for (const Placement& placement :
         std::span(kPlacements).first(size.width > 1000 ? 1 : kPlacements.size())) {
      for (const TestImage* image : {&i420, &nv12}) {
        rig.run(TestImage::noise(image->format, size, 99));
        const Grids result = rig.run(*image, {}, placement);
        for (int plane = 0; plane < 3; ++plane) {
          ASSERT_EQ(greatest_difference(result[plane], i420.planes[plane]), 0)
              << size.width << "x" << size.height << ", plane " << plane << " of " << image->planes.size()
              << ", placement " << &placement - kPlacements.data();
        }
      }
    }
    EXPECT_THAT(rig.kernels_used(), testing::UnorderedElementsAre("copy", "convert"));
  }
}

TEST(Ingest, RefusesAnImageThatCannotBeWhatItSays) {
  IngestRig rig(use_cpu(), {16, 16});
  const std::vector<uint8_t> bytes(256);
  const Image good{PixelFormat::NV12, 16, 16, {bytes.data(), bytes.data()}, {16, 16}};
  Image image = good;
  image.planes[1] = nullptr;
  EXPECT_THAT([&] { rig.run(image); }, ThrowsMessage<Error>(HasSubstr("lacks plane 1")));
  image = good;
  image.strides[1] = 8;
  EXPECT_THAT([&] { rig.run(image); }, ThrowsMessage<Error>(HasSubstr("stride of 8")));
  image = good;
  image.height = 0;
  EXPECT_THAT([&] { rig.run(image); }, ThrowsMessage<Error>(HasSubstr("16x0")));
  EXPECT_NO_THROW(rig.run(good));
}

}  // namespace
}  // namespace cudah264

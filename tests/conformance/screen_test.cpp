// Screens: pages of text that stand still, and then change in part or move.
#include <gtest/gtest.h>

#include "tests/conformance/encoding.h"
#include "tests/conformance/random.h"

namespace cudah264::conformance {
namespace {

constexpr int kWidth = 160;
constexpr int kHeight = 96;

// Lines of random dots stand for text, since neither gives a search any slope to follow.
Bytes page(uint32_t seed, uint8_t paper) {
  Random random(seed);
  Bytes picture(kWidth * kHeight * 3 / 2, 128);
  for (int i = 0; i < kWidth * kHeight; ++i)
    picture[i] = i / kWidth % 14 < 8 && random.one_in(3) ? 128 : paper;
  return picture;
}

Bytes with_window(Bytes picture, const Bytes& window, int width, int height) {
  for (ptrdiff_t y = 0; y < height; ++y)
    std::copy_n(window.begin() + y * kWidth, width, picture.begin() + y * kWidth);
  return picture;
}

// Each picture stands for so many frames.
Case screen_case(const std::vector<std::pair<Bytes, int>>& pictures) {
  Case test = make_case("screen", Content::Still, kWidth, kHeight, 1);
  test.options.preset = Preset::Veryfast;
  test.options.key_interval = -1;
  test.clip.clear();
  for (const auto& [picture, frames] : pictures) test.clip.insert(test.clip.end(), frames, picture);
  return test;
}

int64_t bytes_of(const Encoded& encoded, int first, int end) {
  int64_t bytes = 0;
  for (int frame = first; frame < end; ++frame) bytes += std::ssize(encoded.stream.access_units.at(frame));
  return bytes;
}

TEST(Screen, ABrightWindowOverAPartOfItIsNeitherACutNorAFade) {
  const Bytes dark = page(1, 30);
  Case test = screen_case({{dark, 6}, {with_window(dark, page(2, 235), 64, 64), 1}});
  test.options.scenecut = true;
  const Encoded encoded = encode(test);
  EXPECT_EQ(encoded.count(h264::SliceType::I), 1);
  EXPECT_LT(bytes_of(encoded, 6, 7), bytes_of(encoded, 0, 1) / 3);
}

TEST(Screen, TextThatIsDraggedAslantIsFound) {
  const Bytes still = page(1, 235);
  for (const auto& [x, y] : {std::pair{5, 3}, {-3, 5}, {-5, -5}, {3, -5}}) {
    Bytes moved = still;
    const auto luma_end = moved.begin() + ptrdiff_t{kWidth} * kHeight;
    const int shift = y * kWidth + x;
    std::rotate(moved.begin(), (shift > 0 ? moved.begin() : luma_end) + shift, luma_end);
    const Encoded encoded = encode(screen_case({{still, 3}, {moved, 1}}));
    EXPECT_LT(bytes_of(encoded, 3, 4), bytes_of(encoded, 0, 1) / 5) << x << ", " << y;
  }
}

TEST(Screen, ANewPageGoesOnSharpeningWhileTheBufferDrains) {
  constexpr int kKbps = 300;
  constexpr int kFrames = 10;
  Case test = screen_case({{page(1, 30), 30}, {page(2, 235), 1 + kFrames}});
  test.options.rate = {.mode = RateMode::ConstantBitrate, .bitrate_kbps = kKbps, .buffer_ms = 300};
  const int64_t carried = kKbps * 1000 / 8 * kFrames / 30;
  EXPECT_GT(bytes_of(encode(test), 31, 31 + kFrames), carried / 4);
}

}  // namespace
}  // namespace cudah264::conformance

// 4:4:4 and lossless streams, asked for as FFmpeg and GStreamer do it.
#include "tests/nvenc/client.h"

namespace cudah264::nvenc {
namespace {

const h264::VideoFormat kFull{.width = kWidth, .height = kHeight, .chroma = h264::Chroma::Yuv444};
constexpr size_t kPlane = size_t{kWidth} * kHeight;
constexpr int kProfileByte = 5;

const Pictures& full_clip() {
  static const Pictures kClip = conformance::make_clip(conformance::Content::Moving, kFull, 3, 1);
  return kClip;
}

// Sends the clip as three planes, or with these planes' samples side by side in words, and decodes it.
Pictures round_trip(Client& client, BufferFormat format, const std::vector<size_t>& packed = {}) {
  client.start(format);
  for (const Bytes& picture : full_clip()) {
    client.submit(client.prepare([&](uint8_t* to, uint32_t pitch) {
      for (size_t i = 0; i < 3 * kPlane; ++i) {
        const size_t x = i % kWidth;
        if (packed.empty()) {
          to[i / kWidth * pitch + x] = picture[i];
        } else {
          to[i % kPlane / kWidth * pitch + 4 * x + packed[i / kPlane]] = picture[i];
        }
      }
    }));
    client.take();
  }
  return conformance::decode_with_ffmpeg({{kFull, client.stream().access_units}})[0];
}

TEST(NvencLossless, TheTuningTheFlagAndTheOldPresetsEachGiveTheFramesBack) {
  for (int way = 0; way < 3; ++way) {
    SCOPED_TRACE(way);
    Client client(k11_1, way == 0 ? Tuning::Lossless : Tuning::LowLatency);
    if (way == 1) client.config.h264.flags |= H264Config::kLossless;
    if (way == 2) client.settings.preset = kPresets.back().key;
    client.config.rate.constant_qp = {};
    client.config.profile = kProfiles[2].key;  // Main, which nvh264enc names where downstream takes several.
    client.start();
    client.send(3);
    const Pictures sent(Client::clip().begin(), Client::clip().begin() + 3);
    EXPECT_TRUE(
        conformance::same_pictures(kFormat, sent, conformance::decode_with_ffmpeg({client.stream()})[0]));
  }
}

TEST(NvencLossless, FullChromaComesBackFromEveryBufferThatHasIt) {
  using enum BufferFormat;
  struct Case {
    BufferFormat format;
    std::vector<size_t> packed;
    uint32_t matrix;
  };
  for (const Case& input :
       {Case{Yuv444, {}, 1}, {Yuv444, {}, 0}, {Ayuv, {2, 1, 0}, 1}, {Argb, {1, 0, 2}, 2}}) {
    Client client(k12_2, Tuning::Lossless);
    client.config.rate.constant_qp = {};
    client.config.h264.chroma_format_idc = 3;
    client.config.h264.vui = {
        .has_signal_type = 1, .has_colour = 1, .primaries = 2, .transfer = 2, .matrix = input.matrix};
    EXPECT_TRUE(
        conformance::same_pictures(kFull, full_clip(), round_trip(client, input.format, input.packed)));
  }
}

// FFmpeg's gbrp. Were matrix 0 taken for unspecified, as the C API takes it, players would read them as YUV.
TEST(NvencHigh444, PlanesWithMatrixZeroAreStatedAsFullRangeGbr) {
  const auto headers = [](BufferFormat format, uint32_t matrix) {
    Client client;
    client.config.h264.chroma_format_idc = 3;
    client.config.h264.vui = {
        .has_signal_type = 1, .has_colour = 1, .primaries = 1, .transfer = 1, .matrix = matrix};
    client.start(format);
    return client.headers();
  };
  EXPECT_EQ(headers(BufferFormat::Yuv444, 0), headers(BufferFormat::Argb, 0));
  EXPECT_NE(headers(BufferFormat::Yuv444, 0), headers(BufferFormat::Yuv444, 2));
}

TEST(NvencHigh444, TheChromaFormatAndNotTheProfileChoosesIt) {
  Client full;
  full.config.profile = kProfiles.back().key;
  full.config.h264.chroma_format_idc = 3;
  const Pictures decoded = round_trip(full, BufferFormat::Yuv444);
  EXPECT_EQ(full.headers().at(kProfileByte), 244);
  ASSERT_EQ(decoded.size(), full_clip().size());
  for (size_t i = 0; i < decoded.size(); ++i) EXPECT_GT(conformance::psnr(decoded[i], full_clip()[i]), 36);

  Client usual;
  usual.config.profile = kProfiles.back().key;
  usual.start(BufferFormat::Yuv444);
  EXPECT_EQ(usual.headers().at(kProfileByte), 100);
}

}  // namespace
}  // namespace cudah264::nvenc

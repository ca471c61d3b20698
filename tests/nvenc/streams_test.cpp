// The streams that clients of different habits get.
#include <algorithm>
#include <future>
#include <set>
#include <utility>

#include "tests/nvenc/client.h"

namespace cudah264::nvenc {
namespace {

void expect_whole(const Client& client, const Pictures& decoded) {
  ASSERT_EQ(decoded.size(), client.sent);
  std::set<uint64_t> frames;
  for (uint32_t i = 0; i < client.sent; ++i) {
    EXPECT_GT(conformance::psnr(decoded[i], Client::clip()[i]), 36) << "frame " << i;
    const OutputLock& about = client.coded.at(i).about;
    const uint32_t frame = about.duration - 7;
    frames.insert(frame);
    EXPECT_EQ(about.timestamp, Client::timestamp_of(frame));
    EXPECT_EQ(about.display_index, client.edition >= k12_1 ? frame : 0);
    // FFmpeg's DTS lies as many frames back as it has allowed B-frames.
    EXPECT_LE(i, frame + client.config.anchor_distance - 1);
  }
  EXPECT_EQ(frames.size(), client.sent);
}

void expect_whole(const Client& client) {
  expect_whole(client, conformance::decode_with_ffmpeg({client.stream()})[0]);
}

bool holds(const Bytes& bytes, const Bytes& part) { return !std::ranges::search(bytes, part).empty(); }

void use_short_lookahead(Client& client) {
  client.config.anchor_distance = 4;
  client.config.rate.lookahead = 9;
}

TEST(NvencStreams, EveryVersionGivesTheSameWholeStream) {
  std::vector<Bytes> first;
  for (int edition = 0; edition < std::ssize(kApiVersions); ++edition) {
    Client client(edition, Tuning::HighQuality);
    client.start();
    client.send(35);
    client.finish();
    if (edition == 0) first = client.stream().access_units;
    EXPECT_EQ(client.stream().access_units, first);
    EXPECT_THAT(client.types(), testing::HasSubstr("BB"));
    if (edition == k11_1 || edition == k13_0) expect_whole(client);
  }
}

TEST(NvencStreams, NoMoreFramesAreHeldThanTheClientHasBuffers) {
  for (const auto& [distance, lookahead] :
       {std::pair{1, 0}, {1, 3}, {2, 0}, {4, 0}, {4, 2}, {4, 4}, {8, 8}, {16, 0}}) {
    Client client(k12_2, Tuning::HighQuality);
    client.config.anchor_distance = distance;
    client.config.rate.lookahead = lookahead;
    client.start();
    client.send(distance + lookahead + 3);
    client.finish();
    EXPECT_EQ(client.coded.size(), client.sent);
  }
}

// FFmpeg and NVIDIA's samples lock an output only when they run out of buffers. GStreamer locks at once, on
// another thread. Neither may cut the lookahead short.
TEST(NvencStreams, TheBytesDoNotDependOnWhenOutputsAreLocked) {
  constexpr int kFrames = 45;
  // A lock rightly stops waiting for a sender that pauses for a second, so a run with such a pause is void.
  bool paused = false;
  const auto encode = [&](int spare_buffers, bool threaded) {
    Client client(k12_0, Tuning::HighQuality);
    use_short_lookahead(client);
    client.config.rate.mode = RateMode::Vbr;
    client.config.rate.quality = 14;
    client.start(BufferFormat::Iyuv, spare_buffers);
    std::shared_future<void> reader;
    auto last_call = std::chrono::steady_clock::now();
    paused = false;
    const auto note_call = [&] {
      const auto before = std::exchange(last_call, std::chrono::steady_clock::now());
      paused = paused || last_call - before > std::chrono::milliseconds(400);
    };
    for (int i = 0; i < kFrames; ++i) {
      if (client.unused.empty()) client.take(client.pending.size() - 1);
      const auto picture = client.prepare();
      client.submit(picture);
      note_call();
      if (!threaded) continue;
      reader = std::async(std::launch::async, [&client, before = reader, output = picture.output] {
        if (before.valid()) before.wait();
        client.fetch(output);
      });
    }
    client.end();
    note_call();
    if (threaded) reader.get();
    client.take();
    return client.stream().access_units;
  };
  const auto at_the_end = encode(kFrames, false);
  EXPECT_EQ(encode(0, false), at_the_end);
  auto at_once = encode(kFrames, true);
  while (paused && at_once != at_the_end) at_once = encode(kFrames, true);
  EXPECT_EQ(at_once, at_the_end);
}

TEST(NvencStreams, AnotherThreadGetsAPromisedOutputThoughNoFrameFollows) {
  Client client(k13_0, Tuning::HighQuality);
  use_short_lookahead(client);
  client.start();
  while (client.submit(client.prepare()) == Status::NeedMoreInput) {
  }
  std::async(std::launch::async, [&] { client.take(); }).get();
  EXPECT_EQ(client.coded.size(), client.sent);
}

TEST(NvencStreams, ALockThatMustNotWaitIsBusyUntilTheFrameIsCoded) {
  Client client(k13_0, Tuning::HighQuality);
  client.start();
  EXPECT_EQ(client.submit(client.prepare()), Status::NeedMoreInput);
  Whole<OutputLock> lock(k13_0);
  lock.flags = OutputLock::kDoNotWait;
  lock.output = client.pending.front().second;
  EXPECT_EQ(client.api.lock_output(client.session, &lock), Status::LockBusy);
  client.end();
  while (client.api.lock_output(client.session, &lock) == Status::LockBusy)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_EQ(lock.type, PictureType::Idr);
}

TEST(NvencStreams, AClientMayHaveMoreFramesPendingThanTheLibraryTakes) {
  Client client;
  client.start(BufferFormat::Iyuv, 60);
  for (int i = 0; i < 60; ++i) ASSERT_EQ(client.submit(client.prepare()), Status::Success);
  client.take();
  expect_whole(client, conformance::decode_with_openh264(client.stream()));
}

TEST(NvencStreams, IdrsComeByThePeriodAndWhenForced) {
  Client client;
  client.config.gop_length = 4;
  client.start();
  client.send(6);
  auto picture = client.prepare();
  picture.flags = Picture::kForceIdr;
  client.submit(picture);
  client.take();
  client.send(1);
  EXPECT_EQ(client.reconfigure(Reconfiguration::kForceIdr), Status::Success);
  client.send(2);
  EXPECT_EQ(client.types(), "IPPPIPIPIP");
}

TEST(NvencStreams, EveryModeOfRateControlMeetsItsBitrate) {
  using enum RateMode;
  for (const RateMode mode : {Vbr, Cbr, VbrMinQp, CbrLowDelay, CbrHq, VbrHq}) {
    Client client(k11_1);
    client.config.rate.mode = mode;
    client.config.rate.average_bps = client.config.rate.peak_bps = 40'000;
    client.config.rate.buffer_bits = 10'000;
    client.start();
    client.send(60);
    size_t bytes = 0;
    for (const Coded& picture : client.coded) bytes += picture.bytes.size();
    EXPECT_NEAR(8.0 * bytes, 80'000, 12'000) << static_cast<int>(mode);
  }
}

TEST(NvencStreams, ANewRateCostsNoIdrAndANewModeOrSizeLosesNoFrame) {
  for (const int edition : {k12_1, k12_2}) {
    Client client(edition);
    client.start(BufferFormat::Iyuv, 2);
    client.send(2);
    client.config.rate.constant_qp.p = 30;
    client.settings.rate_numerator = 15;
    EXPECT_EQ(client.reconfigure(), Status::Success);
    client.submit(client.prepare());
    client.config.rate.mode = RateMode::Cbr;
    client.config.rate.average_bps = 50'000;
    EXPECT_EQ(client.reconfigure(), Status::Success);
    client.send(2);
    client.settings.width = 0;
    EXPECT_EQ(client.reconfigure(), Status::InvalidParameter);
    client.send(1);
    client.settings.width = kWidth;
    EXPECT_EQ(client.reconfigure(Reconfiguration::kReset), Status::Success);
    client.send(1);
    client.settings.width = kWidth / 2;
    EXPECT_EQ(client.reconfigure(), Status::Success);
    client.send(2);
    EXPECT_EQ(client.types(), "IPPIPPIIP");
    EXPECT_EQ(client.coded[1].about.mean_qp, 16U);
    EXPECT_EQ(client.coded[2].about.mean_qp, 30U);
    const conformance::Stream narrow{{.width = kWidth / 2, .height = kHeight},
                                     {client.coded[7].bytes, client.coded[8].bytes}};
    EXPECT_THAT(conformance::decode_with_openh264(narrow),
                testing::ElementsAre(testing::SizeIs(kWidth * kHeight * 3 / 4), testing::_));
  }
}

TEST(NvencStreams, ARestartAmongHeldFramesNeedsNoMoreBuffers) {
  for (const int lookahead : {0, 9}) {
    Client client(k13_0, Tuning::HighQuality);
    use_short_lookahead(client);
    client.config.rate.lookahead = lookahead;
    client.start();
    for (const int frames : {2, 3, 1, 14, 3}) {
      client.send(frames);
      EXPECT_EQ(client.reconfigure(Reconfiguration::kReset), Status::Success);
    }
    client.send(14);
    client.finish();
    expect_whole(client);
  }
}

TEST(NvencStreams, AClientThatTakesEachInputBackAtOnceIsStillToldOfItsOutputs) {
  Client client(k13_0, Tuning::HighQuality);
  use_short_lookahead(client);
  client.start();
  for (int frame = 0; frame < 16; ++frame) {
    Whole<InputLock> lock(k13_0);
    lock.input = client.unused.at(0).first;
    client.send(1);
    EXPECT_EQ(client.api.lock_input(client.session, &lock), Status::Success);
    EXPECT_EQ(client.api.unlock_input(client.session, lock.input), Status::Success);
  }
  client.finish();
  expect_whole(client, conformance::decode_with_openh264(client.stream()));
}

TEST(NvencStreams, ANewFrameRateCostsNoIdrWhereReferencesAreStoredAgainstLoss) {
  Client client;
  client.config.h264.stored_references = 6;
  client.start();
  client.send(2);
  client.settings.rate_numerator = 20;
  EXPECT_EQ(client.reconfigure(), Status::Success);
  client.send(2);
  EXPECT_EQ(client.types(), "IPPP");
}

TEST(NvencStreams, ParameterSetsAreLeftOutOnlyWhileTheClientHasThem) {
  Client client;
  client.config.h264.flags = H264Config::kNoParameterSets | H264Config::kDelimiters;
  client.config.h264.level_idc = 31;
  client.start();
  const Bytes sets = client.headers();
  EXPECT_EQ(sets.at(7), 31);
  client.send(1);
  auto picture = client.prepare();
  picture.flags = Picture::kParameterSets;
  client.submit(picture);
  client.take();
  client.config.h264.level_idc = 40;
  EXPECT_EQ(client.reconfigure(), Status::Success);
  client.send(1);
  EXPECT_FALSE(holds(client.coded[0].bytes, sets));
  EXPECT_EQ(std::ranges::search(client.coded[1].bytes, sets).begin() - client.coded[1].bytes.begin(), 6);
  EXPECT_TRUE(holds(client.coded[2].bytes, client.headers()));
}

TEST(NvencStreams, AfterAnInvalidationNothingIsPredictedFromTheLostFrames) {
  for (const uint32_t stored : {0, 6}) {
    Client client;
    client.config.h264.stored_references = stored;
    client.start();
    client.send(20);
    EXPECT_EQ(client.api.invalidate(client.session, Client::timestamp_of(18)), Status::Success);
    client.send(3);
    EXPECT_EQ(client.types().substr(19), stored > 0 ? "PPPP" : "PIPP");
    conformance::Stream lossy = client.stream();
    lossy.access_units.erase(lossy.access_units.begin() + 18, lossy.access_units.begin() + 20);
    const auto decoded = conformance::decode_with_ffmpeg({client.stream(), lossy}, true);
    EXPECT_EQ(decoded[0].back(), decoded[1].back());

    EXPECT_EQ(client.api.invalidate(client.session, 12345), Status::Success);  // No frame had this time.
    client.send(1);
    EXPECT_EQ(client.types().back(), 'I');
  }
}

TEST(NvencStreams, EachOutputNamesItsTemporalLayer) {
  Client client;
  client.config.h264.flags = H264Config::kTemporalLayers;
  client.config.h264.temporal_layers = 3;
  client.start();
  client.send(8);
  std::string layers;
  for (const Coded& picture : client.coded) layers += std::to_string(picture.about.temporal_layer);
  EXPECT_EQ(layers, "02120212");
  expect_whole(client);
}

TEST(NvencStreams, FillerKeepsUpARateThatThePicturesDoNotNeed) {
  Client client;
  client.config.rate.mode = RateMode::Cbr;
  client.config.h264.flags = H264Config::kFiller | H264Config::kBufferingPeriod;
  client.config.rate.average_bps = 2'400'000;
  client.config.rate.buffer_bits = 240'000;
  client.start();
  client.send(15);
  EXPECT_NEAR(client.coded.back().bytes.size(), 10'000, 200);
  client.config.rate.average_bps *= 2;
  EXPECT_EQ(client.reconfigure(), Status::Success);
  client.send(15);
  EXPECT_NEAR(client.coded.back().bytes.size(), 20'000, 400);
}

TEST(NvencStreams, SeiTravelsWithItsFrame) {
  Client client;
  client.start();
  const Bytes user_data(20, 0x55);
  const Bytes captions{0xB5, 0, 0x31, 'G', 'A', '9', '4', 3, 0x41, 0xFF, 0xFC, 0x94, 0x2C, 0xFF};
  const SeiPayload payloads[] = {{20, 5, user_data.data()}, {14, 4, captions.data()}};
  client.send(1);
  auto picture = client.prepare();
  picture.sei_count = 2;
  picture.sei = payloads;
  client.submit(picture);
  client.take();
  EXPECT_TRUE(holds(client.coded[1].bytes, user_data));
  EXPECT_TRUE(holds(client.coded[1].bytes, captions));
}

TEST(NvencStreams, EveryPixelFormatGivesItsColour) {
  using enum BufferFormat;
  // The repeating bytes of each plane, for a colour that is Y 97, Cb 174 and Cr 85 by limited-range BT.709.
  const std::pair<BufferFormat, std::vector<Bytes>> cases[] = {
      {Nv12, {{97}, {174, 85}}},
      {Yv12, {{97}, {85}, {174}}},
      {Iyuv, {{97}, {174}, {85}}},
      {Yuv444, {{97}, {174}, {85}}},
      {Ayuv, {{85, 174, 97, 255}}},
      {Yuv420Deep, {{0, 97}, {0, 174, 0, 85}}},
      {Yuv444Deep, {{0, 97}, {0, 174}, {0, 85}}},
      {Argb, {{191, 107, 17, 255}}},
      {Abgr, {{17, 107, 191, 255}}},
  };
  for (const auto& [format, planes] : cases) {
    Client client;
    client.config.h264.vui = {
        .has_signal_type = 1, .has_colour = 1, .primaries = 1, .transfer = 1, .matrix = 1};
    client.config.rate.constant_qp.p = 4;
    client.start(format);
    const Bytes sets = client.headers();
    const int divisor = format == Yv12 || format == Iyuv ? 4 : planes.size() == 2 ? 2 : 1;
    const std::vector<Bytes>& patterns = planes;
    client.submit(client.prepare([&](uint8_t* to, uint32_t pitch) {
      for (size_t plane = 0; plane < patterns.size(); ++plane) {
        for (size_t i = 0; i < pitch * kHeight / (plane > 0 ? divisor : 1); ++i)
          *to++ = patterns[plane][i % patterns[plane].size()];
      }
    }));
    client.take();
    EXPECT_TRUE(holds(client.coded[0].bytes, sets));
    Bytes expected(kWidth * kHeight, 97);
    expected.resize(kWidth * kHeight * 5 / 4, 174);
    expected.resize(kWidth * kHeight * 3 / 2, 85);
    EXPECT_GT(conformance::psnr(conformance::decode_with_openh264(client.stream()).at(0), expected), 46)
        << static_cast<uint32_t>(format);
  }
}

}  // namespace
}  // namespace cudah264::nvenc

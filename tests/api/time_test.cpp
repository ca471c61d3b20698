// Whatever the timestamps, the rate, the buffer, the order of decoding and the length all hold.
#include <algorithm>
#include <utility>

#include "tests/api/client.h"
#include "tests/rate_checker.h"

namespace cudah264::test {
namespace {

using testing::ElementsAre;

std::vector<TimedPacket> timed_packets(const Client& client) {
  std::vector<TimedPacket> packets;
  for (const Received& received : client.packets)
    packets.push_back({received.packet.dts, 8 * std::ssize(received.data)});
  return packets;
}

void expect_sound_times(const Client& client) {
  std::vector<int64_t> shown(client.packets.size());
  for (size_t i = 0; i < client.packets.size(); ++i) {
    const cudah264_packet& packet = client.packets[i].packet;
    ASSERT_LE(packet.dts, packet.pts) << i;
    ASSERT_GT(packet.duration, 0) << i;
    ASSERT_TRUE(i == 0 || packet.dts > client.packets[i - 1].packet.dts) << i;
    shown.at(packet.id) = packet.pts;
  }
  EXPECT_EQ(std::ranges::adjacent_find(shown, std::greater_equal{}), shown.end());
}

int64_t length_of(const Client& client) {
  const auto pts = [](const Received& received) { return received.packet.pts; };
  const auto [first, last] = std::ranges::minmax_element(client.packets, {}, pts);
  return last->packet.pts + last->packet.duration - first->packet.pts;
}

enum class Trouble { Jitter, Bursts, Pause, Repeats, Missing, Resizes, HalfRate };
constexpr int kTroubles = 7;

// A stream of stretches, each with one kind of trouble.
struct TroubledStream {
  static constexpr int kStretches = 6;
  static constexpr int kStretchFrames = 48;

  void send_stretch(Client& client, Trouble trouble) {
    const int group = 2 + static_cast<int>(random() % 7);
    const int64_t step_ns = trouble == Trouble::HalfRate ? 2 * interval_ns : interval_ns;
    const int pause_at = 1 + static_cast<int>(random() % 3 * 10);
    for (int i = 0; i < kStretchFrames; ++i, active_ns += step_ns) {
      if (trouble == Trouble::Pause && i == pause_at) paused_ns += (1000 + random() % 60'000) * kMillisecond;
      int64_t pts = kStart + active_ns + paused_ns;
      if (trouble == Trouble::Jitter && i > 0)
        pts += static_cast<int64_t>(random() % 2001 - 1000) * step_ns / 1400;
      if (trouble == Trouble::Bursts) pts -= i % group * (step_ns - kMillisecond);
      if (trouble == Trouble::Repeats) pts -= i % group * step_ns;
      if (trouble == Trouble::Missing && i > 0 && random() % 3 == 0) pts = CUDAH264_NO_TIME;
      if (trouble == Trouble::Resizes && i % (2 * group) == 1) {
        client.drain();
        client.format.width = 48 + 2 * static_cast<int>(random() % 16);
        client.open();
      }
      client.send(client.next_frame(pts));
    }
  }

  static constexpr int64_t kStart = 5000 * kMillisecond;
  std::minstd_rand random;
  int64_t interval_ns = 0;
  int64_t active_ns = 0;
  int64_t paused_ns = 0;
};

class AnyTimestamps : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(Seed, AnyTimestamps, testing::Range(0, 3 * kTroubles));

TEST_P(AnyTimestamps, KeepTheRateTheBufferTheOrderAndTheLength) {
  constexpr int kKbps = 120;
  const int seed = GetParam();
  TroubledStream stream{std::minstd_rand(seed * 7919 + 1)};
  stream.random.discard(5);
  stream.interval_ns = std::array{33'333'333, 40'000'000, 20'000'000}.at(stream.random() % 3);
  const int buffer_ms = std::array{400, 600}.at(stream.random() % 2);
  Client client(std::string(seed % 2 == 0 ? "" : "tune=high-quality bframes=3 ") +
                "bitrate=" + std::to_string(kKbps) + " vbv-buf-capacity=" + std::to_string(buffer_ms));
  client.format.frame_rate = {stream.random() % 2 == 0 ? 0 : 30, 1};
  client.grain = 60;
  client.open();
  // The first seeds have one kind of trouble from start to end.
  for (int i = 0; i < TroubledStream::kStretches; ++i)
    stream.send_stretch(
        client, static_cast<Trouble>((seed < 2 * kTroubles ? seed / 2 : stream.random()) % kTroubles));
  client.send(client.next_frame(TroubledStream::kStart + stream.active_ns + stream.paused_ns));
  const double bits = 8.0 * static_cast<double>(client.finish().size());

  expect_sound_times(client);
  EXPECT_EQ(count_underflows(timed_packets(client), kKbps, buffer_ms), 0);
  EXPECT_NEAR(bits * kMillisecond / static_cast<double>(stream.active_ns), kKbps, kKbps / 10.0);
  EXPECT_NEAR(length_of(client), stream.active_ns + stream.paused_ns + stream.interval_ns,
              2 * stream.interval_ns);
}

std::vector<int64_t> milliseconds_given_to(const std::vector<int64_t>& stated, uint32_t last_flags = 0) {
  Client client;
  client.open();
  for (const int64_t& time : stated) {
    cudah264_frame frame = client.next_frame(time == CUDAH264_NO_TIME ? time : time * kMillisecond);
    if (&time == &stated.back()) frame.flags = last_flags;
    client.send(frame);
  }
  client.finish();
  std::vector<int64_t> times;
  for (const Received& received : client.packets) times.push_back(received.packet.pts / kMillisecond);
  return times;
}

TEST(Times, ThatAreMissingFollowTheFrameBefore) {
  constexpr int64_t kNone = CUDAH264_NO_TIME;
  EXPECT_THAT(milliseconds_given_to({kNone, kNone, kNone}), ElementsAre(0, 40, 80));
  EXPECT_THAT(milliseconds_given_to({100, 150, kNone, 250}), ElementsAre(100, 150, 200, 250));
}

TEST(Times, ThatDoNotRiseMoveByAMillisecondUntilTheClockIsSeenToStand) {
  EXPECT_THAT(milliseconds_given_to({0, 40, 40, 30, 160}), ElementsAre(0, 40, 41, 42, 160));
  EXPECT_EQ(milliseconds_given_to(std::vector<int64_t>(26, 0)).back(), 1000);
}

TEST(Times, GoOnAfterTheClockFallsBackUnlessThatWasMeant) {
  EXPECT_THAT(milliseconds_given_to({9000, 9040, 0, 40}), ElementsAre(9000, 9040, 9080, 9120));
  EXPECT_THAT(milliseconds_given_to({9000, 9040, 0}, CUDAH264_FRAME_DISCONTINUITY),
              ElementsAre(9000, 9040, 0));
}

TEST(Times, KeepTheirLengthAfterAStrayOne) {
  EXPECT_THAT(milliseconds_given_to({9000, 9040, 0, 9120, 9160}), ElementsAre(9000, 9040, 9080, 9120, 9160));
  EXPECT_THAT(milliseconds_given_to({9000, 0, 40, 3040}), ElementsAre(9000, 9040, 9080, 12080));
}

TEST(Times, ThatLoopOrRunBackwardsKeepTheirLength) {
  std::vector<int64_t> looping;
  std::vector<int64_t> backwards;
  for (int i = 0; i < 76; ++i) {
    looping.push_back(int64_t{40} * (i % 10));
    backwards.push_back(int64_t{40} * (76 - i));
  }
  EXPECT_NEAR(milliseconds_given_to(looping).back(), 3000, 100);
  EXPECT_NEAR(milliseconds_given_to(backwards).back(), 3040 + 3000, 100);
}

TEST(Times, InBurstsLongerThanTheBufferDoNotEmptyIt) {
  for (const auto& [burst, kbps] : {std::pair{12, 100}, {25, 100}, {25, 50}}) {
    Client client("bitrate=" + std::to_string(kbps));
    client.grain = 96;
    client.open();
    for (int i = 0; i < 150; ++i)
      client.send(client.next_frame(i * kFrameNs - i % burst * (kFrameNs - kMillisecond)));
    client.finish();
    EXPECT_EQ(count_underflows(timed_packets(client), kbps, 600), 0) << burst;
  }
}

TEST(Times, OfDecodingSpanAsLongAsThoseOfShowingWhateverRateWasClaimed) {
  constexpr int64_t kIntervalNs = 500 * kMillisecond;
  for (const bool has_lookahead : {true, false}) {
    Client client(std::string("tune=high-quality bframes=7 rc-lookahead=") + (has_lookahead ? "8" : "0"));
    client.open();
    for (int i = 0; i < 12; ++i) {
      cudah264_frame frame = client.next_frame(i * kIntervalNs);
      frame.duration = has_lookahead ? 0 : kIntervalNs;
      client.send(frame);
    }
    client.finish();
    expect_sound_times(client);
    EXPECT_EQ(client.packets.back().packet.dts - client.packets.front().packet.dts, 11 * kIntervalNs);
  }
}

TEST(Times, OnEitherSideOfALongPauseAreNotReordered) {
  for (int before = 5; before < 8; ++before) {
    Client client("tune=high-quality bframes=7");
    client.open();
    for (int i = 0; i < 16; ++i) client.send(client.next_frame((i < before ? i : i + 1000) * kFrameNs));
    client.finish();
    EXPECT_TRUE(std::ranges::is_partitioned(
        client.packets, [&](const Received& received) { return std::cmp_less(received.packet.id, before); }));
  }
}

TEST(Times, BeyondReasonAreRefusedAndLeaveNoTrace) {
  Client client;
  client.open().send_frames(1);
  for (const int64_t time : {INT64_MAX, INT64_MIN + 1}) {
    const cudah264_frame frame = client.next_frame(time);
    EXPECT_TRUE(
        fails(cudah264_send(client.encoder, &frame, CUDAH264_WAIT), CUDAH264_ERROR_INPUT, "out of range"));
  }
  client.send(client.next_frame(CUDAH264_NO_TIME));
  client.finish();
  EXPECT_EQ(client.packets.at(1).packet.pts, kFrameNs);
}

TEST(Times, DtsKeepsRisingWhileTheDepthOfReorderingChanges) {
  Client client("tune=high-quality");
  for (const char* bframes : {"0", "7", "1", "15", "0", "3"}) {
    client.set("bframes", bframes);
    client.open().send_frames(9);
    client.drain();
  }
  expect_sound_times(client);
}

TEST(Level, ThatIsNamedCapsEveryModeAndEachFrame) {
  for (const char* mode :
       {"quantizer=5", "rc-mode=cqp quantizer=5", "bitrate=5000", "bitrate=5000 vbv-buf-capacity=0"}) {
    SCOPED_TRACE(mode);
    Client client(std::string("level=1b profile=main ") + mode);
    client.grain = 96;
    client.open().send_frames(100);
    client.finish();
    EXPECT_EQ(client.info.level_idc, 11);
    EXPECT_EQ(client.info.constraint_flags & 0x10, 0x10);
    EXPECT_EQ(count_underflows(timed_packets(client), 128, 350'000 / 128), 0);
    EXPECT_GT(percent_of_rate(timed_packets(client), 128), 85);
    EXPECT_LE(client.packets.at(0).data.size(), 384U * 12 / 2);  // A.3.1 c)
  }
}

TEST(KeyRequests, AreServedByTheFrameThatTheyNameOrByAKeyFrameThatIsAlreadyThere) {
  Client client("tune=high-quality key-int-max=10 rc-lookahead=30");
  client.open();
  cudah264_request_key_frame(client.encoder, 23 * kFrameNs - 1, 1);
  client.send_frames(15);
  cudah264_request_key_frame(client.encoder, 10 * kFrameNs, 2);
  client.send_frames(12);
  cudah264_request_key_frame(client.encoder, CUDAH264_NO_TIME, 3);
  client.send_frames(3);
  client.finish();
  EXPECT_THAT(client.key_frames(), ElementsAre(0, 10, 20, 23, 27));
  for (const auto& [frame, id] : {std::pair{10, 2}, {23, 1}, {27, 3}})
    EXPECT_THAT(client.packets.at(frame).key_requests, ElementsAre(id)) << frame;
}

TEST(KeyRequests, WaitBehindARegularKeyFrameWhetherOrNotItHasBeenReceived) {
  for (const bool receives : {false, true}) {
    for (const int64_t time : {int64_t{CUDAH264_NO_TIME}, 12 * kFrameNs}) {
      Client client("tune=high-quality rc-lookahead=20 key-int-max=10 min-force-key-unit-interval=" +
                    std::to_string(5 * kFrameNs));
      client.open().send_frames(12);
      if (receives) client.drain();
      cudah264_request_key_frame(client.encoder, time, 1);
      client.send_frames(6);
      client.finish();
      EXPECT_THAT(client.key_frames(), ElementsAre(0, 10, 15));
      EXPECT_THAT(client.packets.at(15).key_requests, ElementsAre(1));
    }
  }
}

TEST(KeyRequests, ThatWaitAreServedByARegularKeyFrame) {
  Client client("key-int-max=10 min-force-key-unit-interval=" + std::to_string(12 * kFrameNs));
  client.open().send_frames(3);
  cudah264_request_key_frame(client.encoder, CUDAH264_NO_TIME, 1);
  client.send_frames(14);
  client.finish();
  EXPECT_THAT(client.key_frames(), ElementsAre(0, 10));
  EXPECT_THAT(client.packets.at(10).key_requests, ElementsAre(1));
}

TEST(KeyRequests, AndReportsOfLossPassOverAFrameThatIsRefused) {
  Client client;
  client.open().send_frames(2);
  const auto send_after_a_refusal = [&](int64_t pts) {
    const cudah264_frame frame = client.next_frame(pts);
    cudah264_frame spoilt = frame;
    spoilt.planes[0] = nullptr;
    spoilt.pts = 1000 * kFrameNs;
    EXPECT_EQ(cudah264_send(client.encoder, &spoilt, CUDAH264_WAIT), CUDAH264_ERROR_INPUT);
    client.send(frame);
  };
  cudah264_request_key_frame(client.encoder, CUDAH264_NO_TIME, 1);
  send_after_a_refusal(2 * kFrameNs);
  cudah264_invalidate(client.encoder, 2 * kFrameNs);
  send_after_a_refusal(3 * kFrameNs);
  cudah264_frame spoilt = client.next_frame(1000 * kFrameNs);
  spoilt.planes[0] = nullptr;
  EXPECT_EQ(cudah264_send(client.encoder, &spoilt, CUDAH264_WAIT), CUDAH264_ERROR_INPUT);
  cudah264_invalidate(client.encoder, 9 * kFrameNs);  // No such frame has been sent.
  client.send(client.next_frame(4 * kFrameNs));
  client.finish();
  EXPECT_THAT(client.key_frames(), ElementsAre(0, 2, 3));
  EXPECT_THAT(client.packets.at(2).key_requests, ElementsAre(1));
  EXPECT_EQ(client.packets.at(4).packet.repairs, 0);
}

TEST(KeyRequests, ThatComeLateWaitForAFixedGopsNextKeyFrame) {
  for (const bool fixed : {false, true}) {
    Client client(fixed ? "key-int-max=10 scenecut=false" : "key-int-max=10");
    client.open().send_frames(16);
    cudah264_request_key_frame(client.encoder, 12 * kFrameNs, 1);
    client.send_frames(6);
    client.finish();
    const uint64_t served_at = fixed ? 20 : 16;
    EXPECT_THAT(client.key_frames(), ElementsAre(0, 10, served_at));
    EXPECT_THAT(client.packets.at(served_at).key_requests, ElementsAre(1));
  }
}

}  // namespace
}  // namespace cudah264::test

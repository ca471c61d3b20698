// Every call, in any order and from any thread, does what the header says or is refused.
#include <atomic>
#include <set>
#include <thread>
#include <utility>

#include "tests/api/client.h"

namespace cudah264::test {
namespace {

using testing::AnyOf;

constexpr int32_t kLongWaitMs = 60'000;  // For a packet that is promised. A broken promise must not hang.

void set_any_option(Client& client, std::minstd_rand& random) {
  static const std::vector<std::pair<const char*, std::vector<const char*>>> kOptions{
      {"tune", {"zerolatency", "high-quality"}},
      {"bframes", {"0", "1", "7", nullptr}},
      {"rc-lookahead", {"0", "5", nullptr}},
      {"rc-mode", {"cqp", "crf", "cbr", "vbr", nullptr}},
      {"bitrate", {"1", "60", "90000", nullptr}},
      {"vbv-buf-capacity", {"0", "1", "40", nullptr}},
      {"quantizer", {"0", "30", "51"}},
      {"key-int-max", {"1", "5", nullptr}},
      {"scenecut", {"false", nullptr}},
      {"intra-refresh", {"true", "false", nullptr}},
      {"level", {"1", "1b,3", nullptr}},
      {"denoise", {"0", "50"}},
      {"min-force-key-unit-interval", {"0", "200000000"}}};
  const auto& [name, values] = kOptions[random() % kOptions.size()];
  EXPECT_EQ(cudah264_set_option(client.encoder, name, values[random() % values.size()]), CUDAH264_OK);
}

void count_release(void* counter) { ++*static_cast<std::atomic<int>*>(counter); }

// One thread's calls, beside what the header says must come of them.
class Model {
 public:
  explicit Model(int seed) : random_(seed * 7919 + 1) { client_.format.height = 16; }

  void call() {
    const unsigned draw = random_() % 100;
    if (cancelled_ && draw % 8 == 0) return stop();  // Or most calls would be refused.
    if (draw < 45) return send();
    if (draw < 68) return receive();
    if (draw < 78) return set_any_option(client_, random_);
    if (draw < 88) return open();
    if (draw < 92) return request_key_frame();
    if (draw < 96) return drain();
    if (draw < 98) return finish();
    if (draw < 99) return cancel();
    stop();
  }

  void expect_every_frame_released() {
    stop();
    EXPECT_EQ(released_, taken_);
    EXPECT_GT(client_.packets.size(), 10U);
  }

 private:
  [[nodiscard]] cudah264_status refusal() const {
    return !open_ ? CUDAH264_ERROR_STATE : cancelled_ ? CUDAH264_ERROR_CANCELLED : CUDAH264_OK;
  }

  void open() {
    const int width = std::exchange(client_.format.width, 16 + 2 * static_cast<int>(random_() % 12));
    ASSERT_EQ(cudah264_open(client_.encoder, &client_.format, &client_.info),
              in_flight_.empty() ? CUDAH264_OK : CUDAH264_ERROR_STATE);
    if (!in_flight_.empty()) {
      client_.format.width = width;
      return;
    }
    if (!open_ || finished_) last_dts_ = INT64_MIN;
    open_ = starts_ = true;
    finished_ = cancelled_ = false;
  }

  void send() {
    clock_ns_ += std::array<int64_t, 8>{40, 40, 40, 0, 1, -30, 5000, -5000}[random_() % 8] * kMillisecond;
    cudah264_frame frame = client_.next_frame(random_() % 8 == 0 ? CUDAH264_NO_TIME : clock_ns_);
    frame.flags = random_() % 16 == 0 ? CUDAH264_FRAME_KEY : 0;
    frame.release = count_release;
    frame.opaque = &released_;
    const cudah264_status expected = refusal() == CUDAH264_OK && finished_ ? CUDAH264_ERROR_STATE : refusal();
    cudah264_status status = CUDAH264_OK;
    while ((status = cudah264_send(client_.encoder, &frame, CUDAH264_NO_WAIT)) == CUDAH264_AGAIN)
      ASSERT_NO_FATAL_FAILURE(take_promised_packet());
    ASSERT_EQ(status, expected) << cudah264_last_error();
    if (status != CUDAH264_OK) return;
    ++taken_;
    in_flight_.insert(frame.id);
    if (std::exchange(starts_, false) || frame.flags != 0) keys_.insert(frame.id);
    ASSERT_LE(std::ssize(in_flight_), client_.info.most_in_flight);
  }

  void receive() {
    if (refusal() != CUDAH264_OK) {
      ASSERT_EQ(client_.receive(kLongWaitMs), refusal());
    } else if (in_flight_.empty()) {
      ASSERT_EQ(client_.receive(CUDAH264_NO_WAIT), finished_ ? CUDAH264_END : CUDAH264_AGAIN);
    } else if (finished_ || std::ssize(in_flight_) > client_.info.held_frames) {
      take_promised_packet();
    }
  }

  void take_promised_packet() {
    ASSERT_EQ(client_.receive(kLongWaitMs), CUDAH264_OK) << cudah264_last_error();
    const Received& received = client_.packets.back();
    const cudah264_packet& packet = received.packet;
    ASSERT_EQ(in_flight_.erase(packet.id), 1U);
    ASSERT_TRUE(!keys_.contains(packet.id) || packet.type == CUDAH264_PICTURE_I);
    ASSERT_GT(packet.dts, std::exchange(last_dts_, packet.dts));
    ASSERT_LE(packet.dts, packet.pts);
    ASSERT_GT(packet.duration, 0);
    for (const uint64_t id : received.key_requests) ASSERT_EQ(requests_.erase(id), 1U);
  }

  void request_key_frame() {
    const int64_t time = clock_ns_ + (static_cast<int64_t>(random_() % 9) - 4) * kFrameNs;
    ASSERT_EQ(cudah264_request_key_frame(client_.encoder, random_() % 2 == 0 ? time : CUDAH264_NO_TIME,
                                         ++last_request_),
              CUDAH264_OK);
    requests_.insert(last_request_);
  }

  void drain() {
    ASSERT_EQ(cudah264_drain(client_.encoder), refusal());
    while (refusal() == CUDAH264_OK && !in_flight_.empty()) ASSERT_NO_FATAL_FAILURE(take_promised_packet());
  }

  void finish() {
    ASSERT_EQ(cudah264_finish(client_.encoder), open_ ? CUDAH264_OK : CUDAH264_ERROR_STATE);
    finished_ = open_;
  }

  void cancel() {
    ASSERT_EQ(cudah264_cancel(client_.encoder), CUDAH264_OK);
    cancelled_ = open_;
  }

  void stop() {
    ASSERT_EQ((random_() % 2 == 0 ? cudah264_stop : cudah264_reset)(client_.encoder), CUDAH264_OK);
    open_ = false;
    in_flight_.clear();
    requests_.clear();
  }

  std::minstd_rand random_;
  std::atomic<int> released_ = 0;
  Client client_;
  int taken_ = 0;
  bool open_ = false;
  bool finished_ = false;
  bool cancelled_ = false;
  bool starts_ = false;  // The next frame is the first since an open.
  int64_t clock_ns_ = 0;
  int64_t last_dts_ = INT64_MIN;
  uint64_t last_request_ = 0;
  std::set<uint64_t> in_flight_;
  std::set<uint64_t> keys_;
  std::set<uint64_t> requests_;
};

class RandomCalls : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(Seed, RandomCalls, testing::Range(0, 10));

TEST_P(RandomCalls, OnOneThreadGiveTheStatusAndThePacketsThatTheHeaderPromises) {
  Model model(GetParam());
  for (int step = 0; step < 800; ++step) ASSERT_NO_FATAL_FAILURE(model.call()) << "at call " << step;
  model.expect_every_frame_released();
}

// The threads keep to no roles, so many of their calls overlap where they must not.
TEST_P(RandomCalls, OnThreeThreadsWorkOrAreRefusedAndReleaseEveryFrame) {
  std::atomic<int> taken = 0;
  std::atomic<int> released = 0;
  Client shared;
  shared.format.width = shared.format.height = 16;
  shared.open();
  cudah264_encoder* encoder = shared.encoder;
  cudah264_frame frame = shared.next_frame(CUDAH264_NO_TIME);
  frame.release = count_release;
  frame.opaque = &released;

  const auto make_calls = [&](int seed) {
    std::minstd_rand random(seed * 7919 + 1);
    auto packet = CUDAH264_INIT(cudah264_packet);
    auto statistics = CUDAH264_INIT(cudah264_statistics);
    const auto call = [&](unsigned draw) {
      if (draw < 40) return cudah264_send(encoder, &frame, 1);
      if (draw < 70) return cudah264_receive(encoder, &packet, 1);
      if (draw < 80) return cudah264_open(encoder, &shared.format, nullptr);
      if (draw < 85) return cudah264_request_key_frame(encoder, CUDAH264_NO_TIME, 0);
      if (draw < 92) return cudah264_get_statistics(encoder, &statistics);
      return std::array{cudah264_drain, cudah264_finish, cudah264_cancel, cudah264_stop,
                        cudah264_reset}[draw % 5](encoder);
    };
    for (int step = 0; step < 300; ++step) {
      if (step % 10 == 9) set_any_option(shared, random);
      const unsigned draw = random() % 100;
      const cudah264_status status = call(draw);
      taken += draw < 40 && status == CUDAH264_OK;
      EXPECT_THAT(status, AnyOf(testing::Ge(CUDAH264_OK), CUDAH264_ERROR_STATE, CUDAH264_ERROR_CANCELLED))
          << cudah264_last_error();
    }
  };
  {
    const std::jthread second(make_calls, GetParam() + 100);
    const std::jthread third(make_calls, GetParam() + 200);
    make_calls(GetParam());
  }
  ASSERT_EQ(cudah264_stop(encoder), CUDAH264_OK);
  EXPECT_EQ(released, taken);

  Client& after = shared.open();
  after.send_frames(3);
  after.finish();
  EXPECT_EQ(after.packets.size(), 3U);
}

}  // namespace
}  // namespace cudah264::test

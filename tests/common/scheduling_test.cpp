// The way from a planned picture to its packet: what is ready when, and which thread does it.
#include <gtest/gtest.h>

#include <thread>

#include "common/pipeline/coding_queue.h"
#include "common/pipeline/device_context.h"

namespace cudah264 {
namespace {

// A coding queue that is worked by hand, with no thread and no device.
class QueueByHand {
 public:
  QueueByHand(const RateTargets& targets, int pictures)
      : queue(resolve({.format = kFormat, .rate = targets}), {}) {
    Timeline timeline(h264::Sequence{.format = kFormat});
    for (int index = 0; index < pictures; ++index) {
      PlannedPicture planned{.display_index = index};
      planned.plan.picture = std::make_shared<DevicePicture>(index);
      planned.outlook = std::make_shared<std::vector<RatePicture>>(
          1, RatePicture{.type = index == 0 ? h264::SliceType::I : h264::SliceType::P,
                         .cost = 20'000,
                         .intra_cost = 200'000,
                         .pace = timeline.place({index * 40 * kMillisecondNs}).pace,
                         .targets = targets});
      queue.add(std::move(planned));
    }
  }

  // Starts the next picture and collects it. Its plan is left in `plan`.
  CodingQueue::Picture& run_next() {
    CodingQueue::Start start = queue.start();
    plan = std::move(start.plan);
    EXPECT_EQ(&queue.begin_collecting(), &start.picture);
    queue.end_collecting();
    return start.picture;
  }

  void settle(CodingQueue::Picture& picture, size_t bytes) {
    queue.settle(picture,
                 {.display_index = picture.planned.display_index, .data = std::vector<uint8_t>(bytes)});
  }

  static constexpr h264::VideoFormat kFormat{.width = 320, .height = 240, .frame_rate = {25, 1}};
  CodingQueue queue;
  PicturePlan plan;
};

TEST(CodingQueue, PacketsComeOutInOrderWhicheverIsWrittenFirst) {
  QueueByHand hand({}, 2);
  CodingQueue::Picture& first = hand.run_next();
  hand.settle(hand.run_next(), 10);
  EXPECT_FALSE(hand.queue.has_packet());
  hand.settle(first, 10);
  for (const int index : {0, 1}) {
    ASSERT_TRUE(hand.queue.has_packet());
    EXPECT_EQ(hand.queue.take_packet().display_index, index);
  }
}

TEST(CodingQueue, APictureThatCannotBeRefusedIsLetGoWhenItStarts) {
  QueueByHand hand({}, 1);
  hand.run_next();
  EXPECT_EQ(hand.plan.picture.use_count(), 1);
}

TEST(CodingQueue, ARefusedPictureStartsAgainCoarserOnceTheAttemptsBehindItHaveEnded) {
  QueueByHand hand({.mode = RateMode::ConstantBitrate, .bitrate_kbps = 400}, 12);
  for (int index = 0; index < 8; ++index) {
    hand.settle(hand.run_next(), 2000);
    ASSERT_TRUE(hand.queue.has_packet());
    hand.queue.take_packet();
  }
  CodingQueue::Picture& huge = hand.run_next();
  const int first_qp = hand.plan.qp;
  ASSERT_TRUE(hand.queue.can_start());
  CodingQueue::Picture& behind = hand.run_next();

  hand.settle(huge, 100'000);
  EXPECT_FALSE(hand.queue.can_start());
  hand.settle(behind, 2000);
  EXPECT_FALSE(hand.queue.has_packet());
  ASSERT_TRUE(hand.queue.can_start());
  EXPECT_EQ(&hand.run_next(), &huge);
  EXPECT_EQ(hand.plan.picture->display_index(), 8);
  EXPECT_GT(hand.plan.qp, first_qp);
}

// Pictures start and are collected in order, so with less room an anchor would wait for B pictures.
TEST(Scheduler, AWholePyramidOfLargePicturesFitsOnTheDevice) {
  for (const int bframes : {7, 11, 15}) {
    const Settings settings =
        resolve({.format = {.width = 1920, .height = 1080}, .zero_latency = false, .bframes = bframes});
    EXPECT_EQ(settings.bframes, bframes);
    EXPECT_GT(settings.pictures_on_device, bframes);
  }
}

// The CPU backend, with a note of the thread that last waited for a coded picture.
class WatchedBackend final : public Backend {
 public:
  WatchedBackend(const Settings& settings, std::thread::id& collector)
      : real_(make_backend(use_cpu(), settings)), collector_(collector) {}

  PictureRef prepare(const Image& image, const Filters& filters, int64_t display_index) override {
    return real_->prepare(image, filters, display_index);
  }
  void ask(const Question& question) override { real_->ask(question); }
  Answer wait_for_answer(const Question& question) override {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));  // The caller gets to receive() meanwhile.
    return real_->wait_for_answer(question);
  }
  void choose(const Choice& choice) override { real_->choose(choice); }
  void propagate(const Propagation& propagation) override { real_->propagate(propagation); }
  std::unique_ptr<Coding> code(const PicturePlan& plan) override {
    return std::make_unique<Watched>(real_->code(plan), collector_);
  }
  [[nodiscard]] std::vector<StageTime> stage_times(int64_t /*frames*/) const override { return {}; }

 private:
  struct Watched final : Coding {
    Watched(std::unique_ptr<Coding> real, std::thread::id& collector)
        : real(std::move(real)), collector(collector) {}
    CodedPicture finish() override {
      collector = std::this_thread::get_id();
      return real->finish();
    }
    std::unique_ptr<Coding> real;
    std::thread::id& collector;
  };

  std::unique_ptr<Backend> real_;
  std::thread::id& collector_;
};

TEST(Scheduler, ALoneFrameIsCollectedByTheCallerWhoWaitsForItAndComesOutForOneWhoOnlyPolls) {
  const Settings settings = resolve({.format = {.width = 16, .height = 16}, .preset = Preset::Ultrafast});
  std::thread::id collector;
  Encoder encoder(settings, std::make_unique<WatchedBackend>(settings, collector));
  Timeline timeline(settings.stream.sequence);
  const std::vector<uint8_t> grey(256, 128);
  const auto submit = [&] {
    encoder.submit({.image = {PixelFormat::Gray8, 16, 16, {grey.data()}, {16}}, .time = timeline.place({})});
  };

  // On a busy machine the caller may be too late for some frames.
  for (int frame = 0; frame < 100 && collector != std::this_thread::get_id(); ++frame) {
    submit();
    ASSERT_TRUE(encoder.receive());
  }
  EXPECT_EQ(collector, std::this_thread::get_id());

  submit();
  while (!encoder.receive(std::chrono::steady_clock::now()))
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_NE(collector, std::this_thread::get_id());
}

}  // namespace
}  // namespace cudah264

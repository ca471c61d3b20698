// Which jobs run when. Jobs are held up by promises, so no test depends on how long anything takes.
#include <gmock/gmock.h>

#include <atomic>
#include <deque>
#include <future>

#include "common/support/error.h"
#include "tests/conformance/simulated_gpu.h"

namespace cudah264::conformance {
namespace {

// More jobs than all the channels hold.
constexpr int kCrowd = 300;

class Dispatching : public testing::Test {
 protected:
  // A queue of its own, with one job in it.
  struct Task {
    std::function<void()> work;
    std::unique_ptr<Event> done;
    std::unique_ptr<Queue> queue;
  };

  void TearDown() override {
    if (!opened) open_barrier();
  }

  // `before` may give the queue something to do first.
  Task& start(
      Priority priority, std::function<void()> work,
      const std::function<void(Queue&)>& before = [](Queue&) {}) {
    static constexpr KernelEntry kCall{
        "call",
        sizeof(Task*),
        [](const void* kernel, int) { (*static_cast<Task* const*>(kernel))->work(); },
        {}};
    Task* task =
        &tasks.emplace_back(Task{std::move(work), device->make_event(), device->make_queue(priority)});
    before(*task->queue);
    task->queue->launch(kCall, static_cast<const void*>(&task), 1);
    task->queue->record(*task->done);
    return *task;
  }

  Task& start_stuck(Priority priority) {
    return start(priority, [this] { barrier.wait(); });
  }
  void open_barrier() {
    opened = true;
    opener.set_value();
  }

  std::promise<void> opener;
  SimulatedGpu::ForeignStream barrier = opener.get_future();
  bool opened = false;
  std::atomic<int> calls = 0;
  const std::function<void()> count = [this] { ++calls; };
  SimulatedGpu gpu;
  std::unique_ptr<Device> device = gpu.open(1);
  std::deque<Task> tasks;
};

TEST_F(Dispatching, ALoneJobGoesAtOnceWithNobodyWaitingForIt) {
  std::promise<void> ran;
  Task& task = start(Priority::Live, [&] { ran.set_value(); });
  ran.get_future().wait();
  task.done->wait();
  EXPECT_EQ(gpu.counts().most_in_a_launch, 1);
}

TEST_F(Dispatching, JobsThatFindTheChannelsBusyShareTheirLaunches) {
  for (int i = 0; i < kCrowd; ++i) {
    start(Priority::Live, [&] {
      barrier.wait();
      ++calls;
    });
  }
  open_barrier();
  for (Task& task : tasks) task.done->wait();
  EXPECT_EQ(calls, kCrowd);
  EXPECT_EQ(gpu.counts().most_in_a_launch, kMostBatched);
}

TEST_F(Dispatching, AShortKernelWithLargeArgumentsDoesNotCutABatchOfPicturesShort) {
  static constexpr KernelEntry kLarge{"large", kMostArgumentBytes / 3, [](const void*, int) {}, {}};
  const std::array<std::byte, kLarge.argument_bytes> arguments{};
  for (int i = 0; i < Dispatcher::kChannels; ++i) start_stuck(Priority::Live);
  for (int i = 0; i < kMostBatched; ++i)
    start(Priority::Live, count, [&](Queue& queue) { queue.launch(kLarge, arguments.data(), 1); });
  open_barrier();
  for (Task& task : tasks) task.done->wait();
  EXPECT_EQ(calls, kMostBatched);
  EXPECT_EQ(gpu.counts().most_in_a_launch, kMostBatched);
}

TEST_F(Dispatching, ABatchHoldsNoMorePicturesThanOneLaunchOfTheirWavefront) {
  static constexpr KernelEntry kWavefront{
      "wavefront", kMostArgumentBytes / 4, [](const void*, int) {}, {}, true};
  const std::array<std::byte, kWavefront.argument_bytes> arguments{};
  for (int i = 0; i < Dispatcher::kChannels; ++i) start_stuck(Priority::Live);
  for (int i = 0; i < kMostBatched; ++i)
    start(Priority::Live, count, [&](Queue& queue) { queue.launch(kWavefront, arguments.data(), 1); });
  open_barrier();
  for (Task& task : tasks) task.done->wait();
  EXPECT_EQ(calls, kMostBatched);
  EXPECT_EQ(gpu.counts().most_in_a_launch, 3);
}

TEST_F(Dispatching, AJobRunsAfterTheOneThatItNeedsWhetherOrNotItGoesAhead) {
  Task* latest = &start_stuck(Priority::Normal);
  for (int i = 0; i < 20; ++i) {
    const auto work = [this, i] {
      EXPECT_EQ(barrier.wait_for(std::chrono::seconds(0)), std::future_status::ready);
      EXPECT_EQ(calls++, i);
    };
    latest = &start(Priority::Normal, work, [&](Queue& queue) { queue.wait_for(*latest->done); });
  }
  EXPECT_FALSE(latest->done->passed());
  open_barrier();
  latest->done->wait();
  EXPECT_EQ(calls, 20);
}

TEST_F(Dispatching, ThePicturesThatWaitForAnAnchorDoNotKeepTheNextFromGoingAhead) {
  Task& anchor = start_stuck(Priority::Urgent);
  const auto after_anchor = [&](Queue& queue) { queue.wait_for(*anchor.done); };
  for (int i = 0; i < 7; ++i) start(Priority::Normal, count, after_anchor);
  const int sent = gpu.counts().launches;
  start(Priority::Urgent, count, after_anchor);
  EXPECT_EQ(gpu.counts().launches, sent + 1);
  EXPECT_EQ(calls, 0);
}

TEST_F(Dispatching, FilesLeaveAChannelToALiveStream) {
  for (int i = 0; i < kCrowd; ++i) start_stuck(static_cast<Priority>(i % static_cast<int>(Priority::Live)));
  for (int frame = 0; frame < 3; ++frame) start(Priority::Live, count).done->wait();
  EXPECT_EQ(calls, 3);
}

TEST_F(Dispatching, AFileGetsItsTurnAmongLiveStreamsThatNeverLetUp) {
  // All channels but one stay stuck, so the jobs after these run in the order that they are chosen.
  std::promise<void> first_opener;
  start(Priority::Live, [future = first_opener.get_future().share()] { future.wait(); });
  for (int i = 1; i < Dispatcher::kChannels; ++i) start_stuck(Priority::Live);
  int live_before_file = 0;
  Task& file = start(Priority::Normal, [&] { live_before_file = calls; });
  for (int i = 0; i < kCrowd; ++i) start(Priority::Live, count);
  first_opener.set_value();
  file.done->wait();
  EXPECT_GT(live_before_file, 0);
  EXPECT_LT(live_before_file, kCrowd / 2);
}

TEST_F(Dispatching, InputThatIsStillBeingWrittenHoldsUpNobodyElse) {
  for (int i = 0; i < 2 * Dispatcher::kChannels; ++i)
    start(Priority::Live, count, [&](Queue& queue) { queue.wait_for_stream(&barrier); });
  start(Priority::Normal, [] {}).done->wait();
  EXPECT_EQ(calls, 0);
  open_barrier();
  for (Task& task : tasks) task.done->wait();
  EXPECT_EQ(calls, 2 * Dispatcher::kChannels);
}

TEST_F(Dispatching, ARefusedCopyFailsItsJobAndThoseThatNeedItButNotItsBatch) {
  for (int i = 0; i < Dispatcher::kChannels; ++i) start_stuck(Priority::Live);
  std::array<uint8_t, 3> bytes{7, 0, 0};
  const auto copying_to = [&](uint8_t* to) -> Task& {
    return start(Priority::Live, count, [&](Queue& queue) { queue.copy(to, bytes.data(), 1); });
  };
  Task& before = copying_to(&bytes[1]);
  Task& refused = copying_to(nullptr);
  Task& after = copying_to(&bytes[2]);
  Task& dependent = start(Priority::Live, count, [&](Queue& queue) { queue.wait_for(*refused.done); });
  open_barrier();
  before.done->wait();
  after.done->wait();
  for (Task* task : {&refused, &dependent})
    EXPECT_THAT([&] { task->done->wait(); }, testing::ThrowsMessage<Error>("a copy to nowhere"));
  EXPECT_EQ(calls, 2);
  EXPECT_THAT(bytes, testing::Each(7));
}

TEST_F(Dispatching, AQueueThatEndsDropsItsWaitingJobsWithoutWaitingForOthers) {
  for (int i = 0; i < Dispatcher::kChannels; ++i) start_stuck(Priority::Live);
  Task& dropped = start(Priority::Live, count);
  Task& kept = start(Priority::Live, count);
  dropped.queue.reset();
  open_barrier();
  kept.done->wait();
  EXPECT_THROW(dropped.done->wait(), Error);
  EXPECT_EQ(calls, 1);
}

}  // namespace
}  // namespace cudah264::conformance

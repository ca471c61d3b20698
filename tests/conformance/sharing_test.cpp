// Several streams on one GPU.
#include <gmock/gmock.h>

#include <future>
#include <thread>

#include "common/support/cpu_quota.h"
#include "common/support/error.h"
#include "common/support/worker_pool.h"
#include "tests/conformance/encoding.h"
#include "tests/conformance/simulated_gpu.h"
#include "tests/cuda/on_each_backend.h"

namespace cudah264::conformance {
namespace {

class Sharing : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "Gpu" && usable_gpus() == 0) GTEST_SKIP() << "no GPU";
    gpu = GetParam() == "Gpu" ? test_gpu() : std::make_shared<SimulatedGpu>();
  }

  std::future<Encoded> start(const Case& test) {
    return std::async(std::launch::async, [this, &test] { return encode(test, gpu); });
  }

  std::shared_ptr<DeviceContext> gpu;
};
INSTANTIATE_TEST_SUITE_P(, Sharing, testing::Values("Simulated", "Gpu"),
                         [](const auto& test) { return test.param; });

TEST_P(Sharing, StreamsOfMixedSizesAndPresetsHaveTheBytesThatTheCpuGivesEachAlone) {
  std::vector<Case> cases;
  for (uint32_t seed = 0; seed < soak(6); ++seed) cases.push_back(random_case(900 + seed));
  // These have the same kernels in the same order, so their pictures share launches.
  for (int i = 0; i < 12; ++i)
    cases.push_back(case_of(Preset::Veryfast, i % 2 == 0, 16 + 6 * i, 64 - 4 * i, 12));
  std::vector<std::future<Encoded>> together;
  together.reserve(cases.size());
  for (const Case& test : cases) together.push_back(start(test));
  for (size_t i = 0; i < cases.size(); ++i)
    EXPECT_EQ(together[i].get().stream.access_units, encode(cases[i]).stream.access_units) << cases[i].name;
}

// An encoder that has been given all of a grey clip, and whose packets nobody takes.
std::unique_ptr<Encoder> stalled_encoder(const std::shared_ptr<DeviceContext>& gpu, bool live) {
  const Settings settings = resolve(case_of(Preset::Veryfast, live, 32, 32, 1).options);
  auto encoder = std::make_unique<Encoder>(settings, make_backend(gpu, settings));
  Timeline timeline(settings.stream.sequence);
  const std::vector<uint8_t> grey(1024, 128);
  for (int frame = 0; frame < settings.stream.max_frames_in_flight; ++frame)
    encoder->submit({.image = {PixelFormat::Gray8, 32, 32, {grey.data()}, {32}}, .time = timeline.place({})});
  return encoder;
}

TEST(BusyWorkers, DoNotMakeAStreamPinMemoryForEachFrame) {
  const auto gpu = std::make_shared<SimulatedGpu>();
  Options options = case_of(Preset::Ultrafast, false, 32, 32, 1).options;
  options.threads = 1;
  const Settings settings = resolve(options);
  Encoder encoder(settings, make_backend(gpu, settings));
  WorkerPool others(usable_cpus() + 32);
  std::promise<void> busy;
  const std::shared_future<void> freed = busy.get_future();
  for (int job = 0; job < others.threads(); ++job) others.post([freed] { freed.wait(); });

  // The encoder stops taking frames until the workers are free.
  const std::jthread sender([&] {
    Timeline timeline(settings.stream.sequence);
    const std::vector<uint8_t> grey(1024, 128);
    for (int frame = 0; frame < settings.stream.max_frames_in_flight; ++frame)
      encoder.submit(
          {.image = {PixelFormat::Gray8, 32, 32, {grey.data()}, {32}}, .time = timeline.place({})});
  });
  std::this_thread::sleep_for(std::chrono::seconds(1));
  // One for each picture that was on the device when the coders fell behind, and some for uploads and
  // answers.
  EXPECT_LT(gpu->counts().pinned_allocations, 2 * settings.pictures_on_device);
  busy.set_value();
}

TEST_P(Sharing, OneStreamsStallStopOrErrorLeavesTheOthersRunning) {
  const auto stalled_file = stalled_encoder(gpu, false);
  const auto stalled_live = stalled_encoder(gpu, true);
  const std::array cases{case_of(Preset::Veryfast, false, 48, 32, 40),
                         case_of(Preset::Veryfast, true, 32, 32, 40)};
  std::array running{start(cases[0]), start(cases[1])};

  for (const bool live : {false, true}) {
    stalled_encoder(gpu, live).reset();  // It stops with pictures under way.
    Case failing = case_of(Preset::Veryfast, live, 32, 32, 30);
    failing.edit = [](Frame& frame) {
      if (frame.id == 29) frame.image.planes[0] = nullptr;
    };
    EXPECT_THROW(encode(failing, gpu), Error);
  }
  for (size_t i = 0; i < cases.size(); ++i)
    EXPECT_EQ(running.at(i).get().stream.access_units, encode(cases.at(i)).stream.access_units);
}

TEST_P(Sharing, TheDenoiserStartsAfreshAfterAFrameWithoutIt) {
  Case test = case_of(Preset::Veryfast, false, 32, 32, 12);
  test.options.rate = {.mode = RateMode::ConstantQp, .quantizer = 0};
  test.options.key_interval = 1;
  test.edit = [](Frame& frame) { frame.filters.denoise = frame.id % 4 == 1 ? 0 : 100; };
  Case live = test;  // All its pictures come in by one inlet.
  live.options.zero_latency = true;
  EXPECT_EQ(encode(test, gpu).reconstruction, encode(live).reconstruction);
}

TEST_P(Sharing, PixelsOnLoanAreHeldUntilTheyHaveBeenRead) {
  // Smaller images are copied at once.
  Case test = case_of(Preset::Ultrafast, false, 704, 512, 3);
  test.options.lookahead = 2;
  const Encoded expected = encode(test, gpu);
  std::atomic<int> returned = 0;
  test.edit = [&](Frame& frame) {
    Bytes& pixels = test.clip.at(frame.id);
    frame.image.loan = std::shared_ptr<PixelLoan>(new PixelLoan, [&](const PixelLoan* loan) {
      std::ranges::fill(pixels, 0);
      ++returned;
      delete loan;
    });
  };
  EXPECT_EQ(encode(test, gpu).stream.access_units, expected.stream.access_units);
  EXPECT_EQ(returned, 3);
}

}  // namespace
}  // namespace cudah264::conformance

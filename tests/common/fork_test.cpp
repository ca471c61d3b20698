// A forked child makes encoders of its own, whatever its parent's other threads were doing.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <latch>
#include <string_view>
#include <thread>

#include "common/pipeline/device_context.h"
#include "common/pipeline/encoder.h"
#include "common/support/error.h"
#include "common/support/process_wide.h"

namespace cudah264 {
namespace {

class Fork : public testing::Test {
 protected:
  void SetUp() override {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    GTEST_SKIP() << "the sanitizers' own locks do not survive a fork among threads";
#endif
  }

  // A child that hangs is ended by its alarm.
  template <class Check>
  static bool holds_in_a_child(const Check& check) noexcept {
    const pid_t child = fork();
    if (child == 0) {
      alarm(180);
      _exit(check() ? 0 : 1);
    }
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
  }

  // All frames go in first, so that the worker pool writes their packets.
  static std::vector<uint8_t> encode_a_clip() {
    const Settings settings = resolve({.format = {.width = 32, .height = 32},
                                       .preset = Preset::Ultrafast,
                                       .search_range = 16,
                                       .threads = 2});
    Encoder encoder(settings, make_backend(use_cpu(), settings));
    Timeline timeline(settings.stream.sequence);
    for (uint8_t level = 40; level < 200; level += 40) {
      const std::vector<uint8_t> luma(1024, level);
      encoder.submit(
          {.image = {PixelFormat::Gray8, 32, 32, {luma.data()}, {32}}, .time = timeline.place({})});
    }
    encoder.finish();
    std::vector<uint8_t> bytes;
    while (const auto packet = encoder.receive())
      bytes.insert(bytes.end(), packet->data.begin(), packet->data.end());
    return bytes;
  }
};

TEST_F(Fork, AChildAndAGrandchildGetTheSameBytesWhileTheParentIsEncoding) {
  const std::vector<uint8_t> expected = encode_a_clip();
  ASSERT_FALSE(expected.empty());
  const auto is_right = [&] { return encode_a_clip() == expected; };
  const auto keep_encoding = [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_TRUE(is_right());
  };
  const std::jthread one(keep_encoding);
  const std::jthread another(keep_encoding);
  for (int round = 0; round < 20; ++round) {
    ASSERT_TRUE(holds_in_a_child([&] { return is_right() && holds_in_a_child(is_right); })) << round;
  }
}

// The first of these waits inside its constructor, and so under process_wide()'s lock.
struct SlowToMake {
  static inline std::latch entered{1};
  static inline std::latch released{1};
  SlowToMake() {
    if (entered.try_wait()) return;
    entered.count_down();
    released.wait();
  }
};

TEST_F(Fork, AChildDoesNotWaitForALockThatAThreadOfItsParentHeld) {
  const std::jthread maker([] { process_wide<SlowToMake>(); });
  SlowToMake::entered.wait();
  EXPECT_TRUE(holds_in_a_child([] { return process_wide<SlowToMake>() != nullptr; }));
  SlowToMake::released.count_down();
}

TEST_F(Fork, AChildOfAGpusUserIsToldWhyItHasNoGpuAndCanDropWhatItInherits) {
  if (usable_gpus() == 0) GTEST_SKIP() << "no GPU";
  std::shared_ptr<uint8_t> inherited = retain_gpu(0)->allocate_pinned(1);
  EXPECT_TRUE(holds_in_a_child([&] {
    inherited.reset();
    try {
      retain_gpu(0);
      return false;
    } catch (const Error& error) {
      return error.kind() == Error::Kind::NoDevice &&
             std::string_view(error.what()).find("spawn") != std::string_view::npos && usable_gpus() == 0 &&
             !encode_a_clip().empty();
    }
  }));
  EXPECT_GT(usable_gpus(), 0);
}

}  // namespace
}  // namespace cudah264

// Long runs. CUDAH264_RANDOM_STEPS, CUDAH264_RESTARTS and CUDAH264_SOAK_FRAMES lengthen them, and
// CUDAH264_SEED draws other steps.
#include <dlfcn.h>
#include <malloc.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include "tests/gst/rig.h"

#ifdef __SANITIZE_ADDRESS__
extern "C" size_t __sanitizer_get_current_allocated_bytes();
#endif

namespace cudah264::test {
namespace {

class Dice {
 public:
  explicit Dice(int seed) : random_(seed) {}
  int below(int bound) { return static_cast<int>(random_() % bound); }
  std::string among(std::initializer_list<std::string> texts) {
    return texts.begin()[below(static_cast<int>(texts.size()))];
  }

 private:
  std::mt19937 random_;
};

void meddle(GstElement* element, Dice& dice) {
  const auto set = [&](const char* name, const std::string& value) {
    gst_util_set_object_arg(G_OBJECT(element), name, value.c_str());
  };
  const std::array<std::function<void()>, 9> steps = {
      [&] {
        set("bitrate", dice.among({"0", "1", "100", "5000"}));
      },
      [&] {
        set("quantizer", dice.among({"1", "23", "51"}));
      },
      [&] {
        set("denoise", dice.among({"0", "50"}));
      },
      [&] {
        set("output-width", dice.among({"0", "0", "0", "40"}));
      },
      [&] {
        set("tune", dice.among({"zerolatency", "high-quality"}));
      },
      [&] {
        set("speed-preset", dice.among({"ultrafast", "veryfast", "medium"}));
      },
      [&] {
        set("intra-refresh", dice.among({"false", "false", "true"}));
      },
      [&] { statistic(element, "frames"); },
      [&] {
        gst_element_send_event(element,
                               gst_video_event_new_upstream_force_key_unit(GST_CLOCK_TIME_NONE, TRUE, 0));
      },
  };
  steps.at(dice.below(steps.size()))();
}

void take_random_step(const Pipeline& pipeline, Dice& dice) {
  GstElement* bin = pipeline.bin.get();
  const auto settle = [&] {
    ASSERT_EQ(gst_element_get_state(bin, nullptr, nullptr, kHangTime), GST_STATE_CHANGE_SUCCESS);
  };
  // Stops come at any moment. But a GstBin that is asked for PAUSED or PLAYING just as it finishes prerolling
  // can stay pending for ever with its sink prerolled, even with identity in the encoder's place.
  const auto head_for = [&](GstState state) {
    settle();
    pipeline.set_state(state);
  };
  const auto reach = [&](GstState state) {
    head_for(state);
    settle();
  };
  const auto seek = [&](GstClockTime length) {
    reach(dice.below(2) == 0 ? GST_STATE_PAUSED : GST_STATE_PLAYING);
    const auto start = static_cast<gint64>(dice.below(100) * kFrameTime);
    EXPECT_TRUE(gst_element_seek(bin, 1.0, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, GST_SEEK_TYPE_SET, start,
                                 GST_SEEK_TYPE_SET,
                                 GST_CLOCK_TIME_IS_VALID(length) ? start + static_cast<gint64>(length) : -1));
  };
  const std::array<std::function<void()>, 8> steps = {
      [&] { pipeline.set_state(dice.below(2) == 0 ? GST_STATE_NULL : GST_STATE_READY); },
      [&] { head_for(GST_STATE_PAUSED); },
      [&] { head_for(GST_STATE_PLAYING); },
      [&] { reach(GST_STATE_PLAYING); },
      [&] { seek(GST_CLOCK_TIME_NONE); },
      [&] { seek((1 + dice.below(8)) * kFrameTime); },  // Ends in EOS.
      [&] {
        const std::string caps =
            raw_caps(dice.among({"I420", "NV12", "BGRx"}), 16 + dice.below(40), 16 + dice.below(40));
        gst_util_set_object_arg(G_OBJECT(pipeline.element("shape")), "caps", caps.c_str());
      },
      [&] { g_usleep(dice.below(20000)); },
  };
  steps.at(dice.below(steps.size()))();
}

TEST(Endurance, RandomStatesSeeksCapsAndPropertiesNeitherHangNorFail) {
  const int seed = length_from("CUDAH264_SEED", 1);
  Pipeline pipeline(
      "videotestsrc name=source ! capsfilter name=shape caps-change-mode=delayed caps=" + raw_caps() + " ! " +
      encoder("name=encoder rc-lookahead=3") + " ! queue max-size-buffers=2 ! fakesink");
  {
    const std::jthread meddler([&](const std::stop_token& stop) {
      Dice dice(-seed);
      for (; !stop.stop_requested(); g_usleep(dice.below(4000))) meddle(pipeline.element("encoder"), dice);
    });
    Dice dice(seed);
    for (int step = length_from("CUDAH264_RANDOM_STEPS", 150); step > 0 && !HasFailure(); --step) {
      take_random_step(pipeline, dice);
      g_usleep(dice.below(3000));
      ASSERT_THAT(pipeline.messages.errors(), IsEmpty()) << step << " steps before the end";
    }
  }
  pipeline.set_state(GST_STATE_NULL);
  g_object_set(pipeline.element("source"), "num-buffers", 10, nullptr);
  ASSERT_TRUE(pipeline.run_to_end());
  EXPECT_EQ(statistic(pipeline.element("encoder"), "frames"), "10");
}

struct Usage {
  int64_t host_bytes = 0;
  int64_t gpu_bytes = 0;
  int64_t workers = 0;
  int64_t other_threads = 0;
};

// What all processes hold on the first GPU. Its context is kept from then on, as any other user of it in the
// process would keep it.
int64_t gpu_bytes_in_use() {
  if (!has_gpu()) return 0;
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  const auto call = [&](const char* name, auto... arguments) {
    EXPECT_EQ(reinterpret_cast<int (*)(decltype(arguments)...)>(dlsym(driver, name))(arguments...), 0)
        << name;
  };
  void* context = nullptr;
  size_t unused = 0;
  size_t total = 0;
  call("cuDevicePrimaryCtxRetain", &context, 0);
  call("cuCtxPushCurrent_v2", context);
  call("cuMemGetInfo_v2", &unused, &total);
  call("cuCtxPopCurrent_v2", &context);
  dlclose(driver);
  return static_cast<int64_t>(total - unused);
}

Usage usage() {
#ifdef __SANITIZE_ADDRESS__
  const size_t host = __sanitizer_get_current_allocated_bytes();
#else
  const size_t host = mallinfo2().uordblks + mallinfo2().hblkhd;
#endif
  Usage usage{static_cast<int64_t>(host), gpu_bytes_in_use()};
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    ++(name == "cudah264-worker" ? usage.workers : usage.other_threads);
  }
  return usage;
}

void expect_flat(const Usage& before, const Usage& after, int64_t host_slack) {
  testing::Test::RecordProperty("host_growth_bytes", std::to_string(after.host_bytes - before.host_bytes));
  testing::Test::RecordProperty("gpu_growth_bytes", std::to_string(after.gpu_bytes - before.gpu_bytes));
  EXPECT_LE(after.host_bytes - before.host_bytes, host_slack);
  EXPECT_LE(after.gpu_bytes - before.gpu_bytes, 4 << 20);    // The driver takes memory 2 MiB at a time.
  EXPECT_LE(after.other_threads, before.other_threads + 1);  // One that was joined may still be listed.
}

TEST(Endurance, StartsAndStopsLeaveMemoryFlat) {
  gpu_bytes_in_use();
  const auto cycle = [](int count) {
    for (int index = 0; index < count; ++index) {
      Rig rig(index % 2 == 0 ? kReordered : "");
      rig.push_scenes(6);
      if (index % 4 < 2) rig.finish();
    }
    const auto element =
        own(GST_ELEMENT(gst_object_ref_sink(gst_element_factory_make("cudah264enc", nullptr))));
    g_signal_emit_by_name(element.get(), "free-kept");
  };
  cycle(8);
  const Usage before = usage();
  cycle(length_from("CUDAH264_RESTARTS", 40));
  const Usage after = usage();
  expect_flat(before, after, 64 << 10);
  EXPECT_LE(after.workers + after.other_threads, before.workers + before.other_threads + 1);
}

TEST(Endurance, ManyFramesLeaveMemoryFlat) {
  for (const std::string& properties : {std::string("bitrate=50"), kReordered}) {
    SCOPED_TRACE(properties);
    Rig rig(properties + " speed-preset=ultrafast", raw_caps("I420", 16, 16));
    gst_harness_set_drop_buffers(rig.harness, TRUE);
    const auto run = [&](int frames) {
      rig.push_scenes(frames);
      gst_pad_peer_query(rig.harness->srcpad, own(gst_query_new_drain()).get());
      return usage();
    };
    // The encoder's rings grow on demand, so now and then and only so far. A leak grows in every round.
    constexpr int kRounds = 9;
    const int frames = length_from("CUDAH264_SOAK_FRAMES", 900) / kRounds;
    const Usage before = run(1100);  // Fills rate control's history.
    Usage latest = before;
    std::array<int64_t, kRounds> growth{};
    for (int64_t& bytes : growth) {
      const Usage earlier = std::exchange(latest, run(frames));
      bytes = latest.host_bytes - earlier.host_bytes;
    }
    expect_flat(before, latest, 1 << 20);
    EXPECT_LE(latest.workers, g_get_num_processors());  // They too start on demand.
    std::ranges::sort(growth);
    EXPECT_LT(growth.at(kRounds / 4), 16 * frames) << testing::PrintToString(growth);
  }
}

}  // namespace
}  // namespace cudah264::test

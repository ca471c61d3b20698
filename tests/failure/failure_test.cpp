// Each device call and each allocation fails in turn, under the encoder and under the element.
#include <gmock/gmock.h>
#include <gst/app/gstappsink.h>
#include <gst/video/video.h>

#include <algorithm>
#include <climits>
#include <iostream>
#include <set>

#include "common/api/calls.h"
#include "common/pipeline/encoder.h"
#include "common/support/error.h"
#include "gst/element.h"
#include "gst/handles.h"
#include "tests/conformance/content.h"
#include "tests/cuda/on_each_backend.h"
#include "tests/failure/faults.h"

namespace cudah264::test {
namespace {

using conformance::Bytes;
using gst::own;
using gst::Owned;
using Kind = Fault::Kind;

constexpr int kFrames = 5;
constexpr h264::VideoFormat kFormat{.width = 32, .height = 16, .frame_rate = {25, 1}};

struct Outcome {
  std::vector<Bytes> delivered;
  std::string error;  // Empty where the stream came to its end.
};

// Live, or with everything on that allocates: B-frames, lookahead, a capped rate, scaling and a filter.
enum class Work { Live, File };

Outcome run_encoder(const std::shared_ptr<DeviceContext>& context, Work work, Fault& fault) {
  static const conformance::Pictures clip =
      conformance::make_clip(conformance::Content::Moving, {32, 32}, kFrames, 1);
  Options options{.format = kFormat,
                  .preset = Preset::Veryfast,
                  .zero_latency = work == Work::Live,
                  .search_range = 16,
                  .threads = 2};
  if (work == Work::File) options.rate = {.mode = RateMode::ConstantBitrate, .bitrate_kbps = 40};
  const int height = work == Work::File ? 32 : kFormat.height;

  Outcome outcome;
  outcome.delivered.reserve(kFrames);
  outcome.error.reserve(100);
  const auto attempt = [&](const auto& step) {
    try {
      step();
    } catch (const Error& error) {
      outcome.error = error.what();
    } catch (const std::bad_alloc&) {
      outcome.error = "out of memory";
    }
  };

  const FailingAllocations failing(fault);
  attempt([&] {
    const Settings settings = resolve(options);
    Encoder encoder(settings, make_backend(context, settings));
    Timeline timeline(settings.stream.sequence);
    size_t submitted = 0;
    const auto receive_all = [&] {
      while (outcome.delivered.size() < submitted)
        outcome.delivered.push_back(encoder.receive().value_or(Packet{}).data);
    };
    attempt([&] {
      for (const Bytes& picture : clip) {
        encoder.submit(
            {.image =
                 {PixelFormat::I420, 32, height, {&picture[0], &picture[1024], &picture[1280]}, {32, 16, 16}},
             .time = timeline.place({}),
             .rate = options.rate,
             .filters = {.denoise = work == Work::File ? 20 : 0}});
        ++submitted;
        if (work == Work::Live) receive_all();
      }
    });
    encoder.release_held_frames();
    receive_all();
  });
  return outcome;
}

Outcome run_element(const std::shared_ptr<DeviceContext>& context, Work work, Fault& fault) {
  const std::string description =
      "videotestsrc num-buffers=" + std::to_string(kFrames) +
      " horizontal-speed=1 ! video/x-raw,format=I420,width=32,height=16,framerate=25/1"
      " ! cudah264enc name=encoder speed-preset=veryfast me-range=16 threads=2 " +
      (work == Work::File ? "tune=high-quality bitrate=40 denoise=20 frame-stats=true" : "") +
      " ! video/x-h264,stream-format=byte-stream ! appsink name=sink sync=false async=false "
      "wait-on-eos=false";
  const auto pipeline = own(GST_ELEMENT(gst_object_ref_sink(gst_parse_launch(description.c_str(), nullptr))));
  gst::supply_device(own(gst_bin_get_by_name(GST_BIN(pipeline.get()), "encoder")).get(),
                     std::make_shared<cudah264_device>(context));
  const auto sink = own(gst_bin_get_by_name(GST_BIN(pipeline.get()), "sink"));
  const auto bus = own(gst_element_get_bus(pipeline.get()));
  std::vector<Owned<GstSample>> samples;
  samples.reserve(kFrames);

  Owned<GstMessage> end;
  GstStateChangeReturn stopped = GST_STATE_CHANGE_FAILURE;
  {
    const FailingAllocations failing(fault);
    gst_element_set_state(pipeline.get(), GST_STATE_PLAYING);
    end = own(gst_bus_timed_pop_filtered(bus.get(), 180 * GST_SECOND,
                                         static_cast<GstMessageType>(GST_MESSAGE_EOS | GST_MESSAGE_ERROR)));
    while (GstSample* sample = gst_app_sink_try_pull_sample(GST_APP_SINK(sink.get()), 0))
      samples.push_back(own(sample));
    stopped = gst_element_set_state(pipeline.get(), GST_STATE_NULL);
  }
  EXPECT_EQ(stopped, GST_STATE_CHANGE_SUCCESS);

  Outcome outcome;
  for (const Owned<GstSample>& sample : samples) {
    GstBuffer* buffer = gst_sample_get_buffer(sample.get());
    Bytes& bytes = outcome.delivered.emplace_back(gst_buffer_get_size(buffer));
    gst_buffer_extract(buffer, 0, bytes.data(), bytes.size());
  }
  if (!end) {
    outcome.error = "the pipeline hangs";
  } else if (end->type == GST_MESSAGE_ERROR) {
    GError* error = nullptr;
    gst_message_parse_error(end.get(), &error, nullptr);
    outcome.error = own(error)->message;
  }
  return outcome;
}

using Run = Outcome (*)(const std::shared_ptr<DeviceContext>&, Work, Fault&);

// With CUDAH264_SOAK set, no occasion is passed over.
int occasions_per_run(Kind kind) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  constexpr int kSlowness = 3;
#else
  constexpr int kSlowness = 1;
#endif
  if (g_getenv("CUDAH264_SOAK") != nullptr) return 1;
  return kSlowness * (kind == Kind::HostAllocation ? 5 : 1);
}

void fail_each_in_turn(const std::shared_ptr<DeviceContext>& context, Run run, Work work, Kind kind) {
  Fault never(kind, INT_MAX);
  const Outcome whole = run(context, work, never);
  ASSERT_EQ(whole.error, "");
  ASSERT_EQ(whole.delivered.size(), kFrames);

  std::set<std::vector<Bytes>> cut_short;
  int survived = 0;
  int occasion = 0;
  for (;; occasion += occasions_per_run(kind)) {
    SCOPED_TRACE(testing::Message() << "at occasion " << occasion);
    Fault fault(kind, occasion);
    const Outcome outcome = run(with_fault(context, fault), work, fault);
    if (!fault.has_struck()) break;
    ASSERT_LE(outcome.delivered.size(), kFrames);
    // A frame that the host has no memory to take in only ends the input early, which changes the last plans.
    if (kind != Kind::HostAllocation || outcome.error.empty()) {
      ASSERT_TRUE(std::equal(outcome.delivered.begin(), outcome.delivered.end(), whole.delivered.begin()));
    }
    if (outcome.error.empty()) {
      ASSERT_EQ(outcome.delivered.size(), kFrames);
      // The encoder can also do without another worker thread, or a sort's spare memory.
      ASSERT_TRUE(fault.struck_allocation || kind == Kind::HostAllocation);
      ++survived;
    } else {
      ASSERT_THAT(outcome.error, testing::ContainsRegex(kind == Kind::HostAllocation ? "memory|worker thread"
                                                                                     : kInjectedCause));
    }
    if (!outcome.delivered.empty()) cut_short.insert(outcome.delivered);
  }
  EXPECT_GT(occasion, 10 * kFrames);
  std::cout << occasion << " occasions, " << survived << " faults survived\n";

  std::vector<conformance::Stream> streams{{kFormat, whole.delivered}};
  for (const std::vector<Bytes>& units : cut_short) streams.push_back({kFormat, units});
  const std::vector<conformance::Pictures> decoded = conformance::decode_with_ffmpeg(streams);
  for (size_t i = 0; i < streams.size(); ++i) {
    EXPECT_EQ(decoded[i].size(), streams[i].access_units.size());
    for (const Bytes& picture : decoded[i]) {
      EXPECT_TRUE(std::ranges::any_of(
          decoded[0], [&](const Bytes& right) { return conformance::psnr(picture, right) > 25; }));
    }
  }
}

class Failure : public OnEachBackend {
 protected:
  // Noise in fresh memory would only slow these many runs.
  static void check(test::Run run, Work work, Kind kind) {
    fail_each_in_turn(GetParam() == "Gpu" ? test_gpu() : use_cpu(), run, work, kind);
  }
};
RUN_ON_EACH_BACKEND(Failure);

TEST_P(Failure, OfAnyDeviceCallIsAnErrorAfterWholePackets) {
  check(run_encoder, Work::File, Kind::DeviceCall);
  check(run_encoder, Work::Live, Kind::LostDevice);
}

TEST_P(Failure, OfAnyDeviceCallIsABusError) {
  check(run_element, Work::Live, Kind::DeviceCall);
  check(run_element, Work::File, Kind::LostDevice);
}

TEST(HostFailure, OfAnyAllocationIsAnExceptionAfterWholePackets) {
  fail_each_in_turn(use_cpu(), run_encoder, Work::File, Kind::HostAllocation);
}

TEST(HostFailure, OfAnyAllocationIsABusError) {
  fail_each_in_turn(use_cpu(), run_element, Work::File, Kind::HostAllocation);
}

TEST(HostFailure, DuringAStopDoesNotFailIt) {
  for (int occasion = 0;; ++occasion) {
    const auto pipeline = own(GST_ELEMENT(gst_object_ref_sink(
        gst_parse_launch("videotestsrc num-buffers=2 ! video/x-raw,format=I420,width=32,height=16 ! "
                         "cudah264enc backend=cpu ! fakesink",
                         nullptr))));
    gst_element_set_state(pipeline.get(), GST_STATE_PLAYING);
    ASSERT_TRUE(own(gst_bus_timed_pop_filtered(own(gst_element_get_bus(pipeline.get())).get(),
                                               180 * GST_SECOND, GST_MESSAGE_EOS)));
    Fault fault(Kind::HostAllocation, occasion);
    GstStateChangeReturn stopped = GST_STATE_CHANGE_FAILURE;
    {
      const FailingAllocations failing(fault);
      stopped = gst_element_set_state(pipeline.get(), GST_STATE_NULL);
    }
    ASSERT_EQ(stopped, GST_STATE_CHANGE_SUCCESS) << "at occasion " << occasion;
    if (!fault.has_struck()) break;
  }
}

}  // namespace
}  // namespace cudah264::test

int main(int count, char** arguments) {
  testing::InitGoogleTest(&count, arguments);
  gst_init(&count, &arguments);
  g_log_set_always_fatal(static_cast<GLogLevelFlags>(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING));
  return cudah264::gst::register_element(nullptr) ? RUN_ALL_TESTS() : 1;
}

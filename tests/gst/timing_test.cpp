#include <set>

#include "tests/gst/rig.h"
#include "tests/gst/streams.h"

namespace cudah264::test {
namespace {

struct RunningTimes {
  std::vector<int64_t> pts;
  std::vector<int64_t> dts;
};

// Notes each buffer's times by the segment that it travels in.
void watch_running_times(const Rig& rig, RunningTimes& times) {
  const auto note = [](GstPad* pad, GstPadProbeInfo* probe, gpointer data) {
    const Owned<GstEvent> event = own(gst_pad_get_sticky_event(pad, GST_EVENT_SEGMENT, 0));
    const GstSegment* segment = nullptr;
    gst_event_parse_segment(event.get(), &segment);
    const auto running = [&](GstClockTime time) {
      guint64 magnitude = 0;
      const int sign = gst_segment_to_running_time_full(segment, GST_FORMAT_TIME, time, &magnitude);
      return sign * static_cast<int64_t>(magnitude);
    };
    static_cast<RunningTimes*>(data)->pts.push_back(running(GST_PAD_PROBE_INFO_BUFFER(probe)->pts));
    static_cast<RunningTimes*>(data)->dts.push_back(running(GST_PAD_PROBE_INFO_BUFFER(probe)->dts));
    return GST_PAD_PROBE_OK;
  };
  gst_pad_add_probe(rig.harness->sinkpad, GST_PAD_PROBE_TYPE_BUFFER, note, &times, nullptr);
}

// The frames were reordered, each is shown at its own multiple of kFrameTime, and DTS rises and is never
// late.
void expect_sound_reordering(const RunningTimes& times, size_t frames) {
  ASSERT_EQ(times.pts.size(), frames);
  EXPECT_FALSE(std::ranges::is_sorted(times.pts));
  const std::set<int64_t> shown(times.pts.begin(), times.pts.end());
  for (size_t index = 0; index < frames; ++index) {
    EXPECT_TRUE(shown.contains(static_cast<int64_t>(index * kFrameTime))) << index;
    EXPECT_LE(times.dts[index], times.pts[index]) << index;
    EXPECT_TRUE(index == 0 || times.dts[index] > times.dts[index - 1]) << index;
  }
}

double kbps(const Buffers& stream, size_t from, size_t to) {
  double bits = 0;
  for (size_t index = from; index < to; ++index)
    bits += 8.0 * static_cast<double>(gst_buffer_get_size(stream.at(index).get()));
  return bits / static_cast<double>((to - from) * GST_TIME_AS_MSECONDS(kFrameTime));
}

TEST(Timing, EachFrameComesOutBeforeTheNextGoesInWithTheSameBytes) {
  Rig paced("bitrate=80");
  Buffers stream;
  for (int index = 0; index < 20; ++index) {
    paced.push_scenes(1);
    stream.push_back(paced.pull());
    ASSERT_TRUE(stream.back());
  }
  EXPECT_TRUE(bytes_of(stream) == bytes_of(Rig("bitrate=80").encode(20)));
}

TEST(Timing, ATeeWithPlainQueuesPrerolls) {
  const Pipeline pipeline("videotestsrc ! " + raw_caps() + " ! tee name=t ! queue ! fakesink t. ! queue ! " +
                          encoder() + " ! fakesink");
  pipeline.set_state(GST_STATE_PAUSED);
  EXPECT_EQ(gst_element_get_state(pipeline.bin.get(), nullptr, nullptr, kHangTime), GST_STATE_CHANGE_SUCCESS);
}

TEST(Timing, WithoutBFramesTimestampsPassUnchanged) {
  Rig rig;
  const std::vector<GstClockTime> times = {7, 50 * GST_MSECOND, 51 * GST_MSECOND, 9 * GST_SECOND};
  for (const GstClockTime time : times) {
    Owned<GstBuffer> buffer = rig.next_scene();
    buffer->pts = time;
    buffer->duration = time / 7;
    const GstClockTime duration = buffer->duration;
    ASSERT_EQ(rig.push(std::move(buffer)), GST_FLOW_OK);
    const Owned<GstBuffer> packet = rig.pull();
    EXPECT_EQ(packet->pts, time);
    EXPECT_EQ(packet->dts, time);
    EXPECT_EQ(packet->duration, duration);
  }
}

TEST(Timing, FramesWithoutATimeOrADurationAreGivenTheirOwn) {
  for (const std::string& properties : {std::string(), kReordered}) {
    RunningTimes times;
    Rig rig(properties);
    watch_running_times(rig, times);
    for (int index = 0; index < 12; ++index) {
      Owned<GstBuffer> buffer = rig.next_scene();
      if (index % 5 < 2) buffer->pts = GST_CLOCK_TIME_NONE;
      buffer->duration = GST_CLOCK_TIME_NONE;
      ASSERT_EQ(rig.push(std::move(buffer)), GST_FLOW_OK);
    }
    for (const Owned<GstBuffer>& packet : rig.finish()) EXPECT_EQ(packet->duration, kFrameTime);
    std::ranges::sort(times.pts);
    for (int index = 0; index < 12; ++index) EXPECT_EQ(times.pts.at(index), index * kFrameTime);
  }
}

TEST(Timing, BFramesKeepRunningTimeAndARisingDts) {
  for (const char* depth : {" bframes=1", " bframes=3", " bframes=16 rc-lookahead=20"}) {
    SCOPED_TRACE(depth);
    RunningTimes times;
    Rig rig(kReordered + depth);
    watch_running_times(rig, times);
    for (const Owned<GstBuffer>& packet : rig.encode(40)) EXPECT_EQ(packet->duration, kFrameTime);
    expect_sound_reordering(times, 40);
  }
}

TEST(Timing, DtsKeepsRisingAcrossNewCapsAndDrains) {
  RunningTimes times;
  Rig rig(kReordered, raw_caps(), "video/x-h264,profile=baseline");
  watch_running_times(rig, times);
  rig.push_scenes(3);
  gst_pad_peer_query(rig.harness->srcpad, own(gst_query_new_drain()).get());
  gst_harness_set_sink_caps_str(rig.harness,
                                "video/x-h264,profile=high");  // From here on there are B-frames.
  rig.push_scenes(9);
  gst_pad_peer_query(rig.harness->srcpad, own(gst_query_new_drain()).get());
  rig.push_scenes(9);
  ASSERT_TRUE(rig.set_caps(raw_caps("NV12", 32, 32)));
  rig.encode(9);
  expect_sound_reordering(times, 30);
}

TEST(Timing, FramesAreNotReorderedAcrossSegments) {
  RunningTimes times;
  Rig rig(kReordered);
  watch_running_times(rig, times);
  rig.push_scenes(7);
  rig.send_segment(0, 7 * kFrameTime);
  for (int index = 0; index < 9; ++index) ASSERT_EQ(rig.push(scene(raw_caps(), index)), GST_FLOW_OK);
  rig.finish();
  expect_sound_reordering(times, 16);
}

TEST(Timing, TheLatencyIsHowManyFramesMustFollowOne) {
  EXPECT_EQ(gst_harness_query_latency(Rig().harness), 0U);
  Rig rig(kReordered);
  const int held = static_cast<int>(gst_harness_query_latency(rig.harness) / kFrameTime);
  EXPECT_GE(held, 3);
  EXPECT_LE(held, 12);
  rig.push_scenes(held);
  for (int index = 0; index < 20; ++index) {
    rig.push_scenes(1);
    ASSERT_TRUE(rig.pull()) << index;
  }
}

TEST(Timing, TheBitrateFollowsTimestampsWhateverTheCapsSay) {
  for (const std::string rate : {"25/1", "0/1", "120/1"}) {
    Rig rig("bitrate=150 speed-preset=veryfast", raw_caps("I420", 64, 48, "framerate=" + rate));
    rig.noise = 12;
    EXPECT_NEAR(kbps(rig.encode(150), 0, 150), 150, 10) << rate;
  }
}

TEST(Timing, AGapEarnsNoBurst) {
  Rig rig("bitrate=150 speed-preset=veryfast");
  rig.noise = 12;
  rig.push_scenes(25);
  rig.send_segment(0, 60 * GST_SECOND);
  // In the second after the gap: that second's bits, and at most a whole buffer's.
  EXPECT_LT(kbps(rig.encode(25), 25, 50), 150 * 1.6);
}

TEST(Timing, ANewBitrateTakesHoldWithinHalfASecondWithNoKeyFrameOrNewSps) {
  Rig rig("bitrate=240 speed-preset=veryfast gop-size=-1");
  rig.noise = 12;
  rig.push_scenes(50);
  rig.set("bitrate", "120");
  rig.push_scenes(50);
  rig.send_upstream(gst_video_event_new_upstream_force_key_unit(GST_CLOCK_TIME_NONE, TRUE, 1));
  const Buffers stream = rig.encode(1);
  EXPECT_NEAR(kbps(stream, 25, 50), 240, 36);
  EXPECT_NEAR(kbps(stream, 63, 88), 120, 18);
  EXPECT_THAT(key_frames(stream), ElementsAre(0, 100));
  const std::vector<ParsedUnit> units = parse_units(stream);
  EXPECT_EQ(units.back().sps_bytes, units.front().sps_bytes);
}

TEST(Timing, LateFramesAreDroppedOnlyWithQos) {
  for (const bool qos : {false, true}) {
    Rig rig(qos ? "qos=true" : "");
    rig.push_scenes(2);
    rig.send_upstream(gst_event_new_qos(GST_QOS_TYPE_UNDERFLOW, 1.0, 0, 5 * kFrameTime));
    const Buffers stream = rig.encode(6);
    EXPECT_EQ(decode(rig.output_caps().get(), stream).size(), qos ? 5U : 8U);
    EXPECT_EQ(rig.messages.of_type(GST_MESSAGE_QOS).size(), qos ? 3U : 0U);
  }
}

TEST(Timing, LatenessFromBeforeAFlushDropsNothingAfterIt) {
  Rig rig("qos=true");
  rig.send_upstream(gst_event_new_qos(GST_QOS_TYPE_UNDERFLOW, 1.0, 0, 60 * GST_SECOND));
  rig.flush();
  EXPECT_EQ(rig.encode(4).size(), 4U);
}

}  // namespace
}  // namespace cudah264::test

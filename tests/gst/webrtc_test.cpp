// webrtcbin to webrtcbin. ICE would try every interface, so this runs under loopback-only.
#include <gst/app/gstappsink.h>

#include "tests/gst/rig.h"
#include "tests/gst/streams.h"

namespace cudah264::test {
namespace {

bool reaches_only_loopback() { return g_strcmp0(g_getenv("CUDAH264_LOOPBACK_ONLY"), "1") == 0; }

void use_loopback(GstElement* peer) {
  GObject* agent = nullptr;
  g_object_get(peer, "ice-agent", &agent, nullptr);
  gboolean added = FALSE;
  g_signal_emit_by_name(agent, "add-local-ip-address", "127.0.0.1", &added);
  g_object_unref(agent);
  EXPECT_TRUE(added);
}

void pass_candidate(GstElement* /*from*/, guint line, gchar* candidate, gpointer to) {
  g_signal_emit_by_name(to, "add-ice-candidate", line, candidate);
}

// `kind` is "offer" or "answer".
void exchange(const std::string& kind, GstElement* from, GstElement* to) {
  GstPromise* promise = gst_promise_new();
  g_signal_emit_by_name(from, ("create-" + kind).c_str(), nullptr, promise);
  gst_promise_wait(promise);
  const GValue* description = gst_structure_get_value(gst_promise_get_reply(promise), kind.c_str());
  ASSERT_NE(description, nullptr) << own(gst_structure_to_string(gst_promise_get_reply(promise))).get();
  g_signal_emit_by_name(to, "set-remote-description", g_value_get_boxed(description), nullptr);
  g_signal_emit_by_name(from, "set-local-description", g_value_get_boxed(description), nullptr);
  gst_promise_unref(promise);
}

void link_to_depayloader(GstElement* /*receiver*/, GstPad* pad, gpointer depayloader) {
  gst_pad_link(pad, own(gst_element_get_static_pad(GST_ELEMENT(depayloader), "sink")).get());
}

class Call {
 public:
  Call()
      : pipeline("videotestsrc is-live=true pattern=ball ! " + raw_caps("I420", 160, 96) + " ! " +
                 encoder("bitrate=200 gop-size=-1") +
                 " ! rtph264pay aggregate-mode=zero-latency ! "
                 "application/x-rtp,media=video,encoding-name=H264,payload=96,clock-rate=90000,"
                 "profile-level-id=(string)42e01f,rtcp-fb-nack-pli=true ! webrtcbin name=sender "
                 "webrtcbin name=receiver latency=40 "
                 "rtph264depay name=depayloader ! video/x-h264,stream-format=byte-stream,alignment=au ! "
                 "appsink name=out sync=false async=false") {
    GstElement* sender = pipeline.element("sender");
    GstElement* receiver = pipeline.element("receiver");
    for (const auto& [peer, other] : {std::pair{sender, receiver}, std::pair{receiver, sender}}) {
      use_loopback(peer);
      g_signal_connect(peer, "on-ice-candidate", G_CALLBACK(pass_candidate), other);
    }
    g_signal_connect(receiver, "pad-added", G_CALLBACK(link_to_depayloader), pipeline.element("depayloader"));
    pipeline.set_state(GST_STATE_PLAYING);
    const Owned<GstPad> input = own(gst_element_get_static_pad(sender, "sink_0"));
    while (gst_pad_has_current_caps(input.get()) == FALSE && pipeline.messages.errors().empty())
      g_usleep(10000);
    exchange("offer", sender, receiver);
    exchange("answer", receiver, sender);
  }

  // Up to `count` frames; fewer where they stop coming.
  [[nodiscard]] Buffers receive(int count) const {
    Buffers frames;
    while (std::ssize(frames) < count) {
      const Owned<GstSample> sample =
          own(gst_app_sink_try_pull_sample(GST_APP_SINK(pipeline.element("out")), kHangTime));
      if (!sample) break;
      frames.push_back(own(gst_buffer_ref(gst_sample_get_buffer(sample.get()))));
    }
    return frames;
  }

  Pipeline pipeline;
};

TEST(WebRtc, APictureLossRequestBringsAnIdrThatADecoderCanStartFrom) {
  if (!has_element("webrtcbin") || !has_element("nicesrc")) GTEST_SKIP() << "no webrtcbin or libnice";
  if (!reaches_only_loopback()) GTEST_SKIP() << "not under loopback-only";
  Call call;
  ASSERT_EQ(call.receive(5).size(), 5U) << testing::PrintToString(call.pipeline.messages.errors());
  EXPECT_THAT(key_frames(call.receive(10)), IsEmpty());

  // The receiver's RTP session turns this into an RTCP picture loss indication.
  gst_element_send_event(call.pipeline.element("out"),
                         gst_video_event_new_upstream_force_key_unit(GST_CLOCK_TIME_NONE, FALSE, 0));
  Buffers stream;
  // RTCP goes by the clock, and nothing else brings a key frame.
  const GstClockTime deadline = gst_util_get_timestamp() + kHangTime;
  while (key_frames(stream).empty() && gst_util_get_timestamp() < deadline) stream = call.receive(1);
  ASSERT_THAT(key_frames(stream), ElementsAre(0));
  for (Owned<GstBuffer>& frame : call.receive(4)) stream.push_back(std::move(frame));

  EXPECT_EQ(parse_units(stream).at(0).sps.profile_idc, 66);
  EXPECT_EQ(
      decode(own(gst_caps_from_string("video/x-h264,stream-format=byte-stream,alignment=au")).get(), stream)
          .size(),
      5U);
}

}  // namespace
}  // namespace cudah264::test

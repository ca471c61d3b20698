#include "tests/gst/rig.h"
#include "tests/gst/streams.h"

namespace cudah264::test {
namespace {

// After good frames, a spoilt one is an error with this cause, and the good ones are delivered.
void expect_refusal(const std::string& cause, const std::function<void(GstBuffer*)>& spoil) {
  SCOPED_TRACE(cause);
  Rig rig(kReordered);
  rig.push_scenes(3);
  Owned<GstBuffer> buffer = rig.next_scene();
  spoil(buffer.get());
  EXPECT_EQ(rig.push(std::move(buffer)), GST_FLOW_ERROR);
  EXPECT_THAT(rig.messages.errors(), ElementsAre(HasSubstr(cause)));
  EXPECT_EQ(decode(rig.output_caps().get(), rig.take_output()).size(), 3U);
}

GstVideoMeta* add_video_meta(GstBuffer* buffer) {
  return gst_buffer_add_video_meta(buffer, GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_FORMAT_I420, 64, 48);
}

TEST(Errors, AShortBufferIsNamed) {
  expect_refusal("too short for 64x48 I420", [](GstBuffer* buffer) { gst_buffer_set_size(buffer, 4607); });
  expect_refusal("too short", [](GstBuffer* buffer) { gst_buffer_remove_all_memory(buffer); });
  expect_refusal("too short", [](GstBuffer* buffer) { add_video_meta(buffer)->stride[2] = 33; });
  expect_refusal("too short", [](GstBuffer* buffer) { add_video_meta(buffer)->offset[1] = 100000; });
  expect_refusal("too short", [](GstBuffer* buffer) { add_video_meta(buffer)->stride[0] = -64; });
}

TEST(Errors, MetasThatContradictTheFrameAreNamed) {
  expect_refusal("stride of 10", [](GstBuffer* buffer) { add_video_meta(buffer)->stride[0] = 10; });
  expect_refusal("says 32x48 I420", [](GstBuffer* buffer) { add_video_meta(buffer)->width = 32; });
  expect_refusal("says 64x48 NV12",
                 [](GstBuffer* buffer) { add_video_meta(buffer)->format = GST_VIDEO_FORMAT_NV12; });
  expect_refusal("crop meta", [](GstBuffer* buffer) {
    GstVideoCropMeta* crop = gst_buffer_add_video_crop_meta(buffer);
    crop->x = 2;
    crop->width = 64;
    crop->height = 48;
  });
}

TEST(Errors, UnsupportedCapsAreNamed) {
  Rig rig("", "");
  EXPECT_FALSE(rig.set_caps(raw_caps("v210")));
  EXPECT_THAT(rig.messages.errors(), ElementsAre(HasSubstr("v210")));
}

TEST(Errors, AnOversizedFrameIsRefusedAtNegotiation) {
  EXPECT_TRUE(Rig("", "").set_caps(raw_caps("I420", 8192, 4352)));
  for (const auto& [width, height] : {std::pair{8192, 4354}, std::pair{40000, 16}, std::pair{32000, 32000}}) {
    Rig rig("", "");
    EXPECT_FALSE(rig.set_caps(raw_caps("I420", width, height)));
    EXPECT_THAT(rig.messages.errors(),
                ElementsAre(HasSubstr(std::to_string(width) + "x" + std::to_string(height))));
  }
}

TEST(Errors, ASizeThatDownstreamRefusesIsNamed) {
  Rig rig("output-width=32", "", "video/x-h264,width=100");
  EXPECT_FALSE(rig.set_caps(raw_caps()));
  EXPECT_THAT(rig.messages.errors(), ElementsAre(HasSubstr("32x24")));
}

TEST(Errors, AMissingGpuFailsCudaBeforeReadyAndWarnsAuto) {
  const std::string absent = has_gpu() ? " cuda-device-id=999" : "";
  Pipeline insisting("cudah264enc backend=cuda" + absent + " ! fakesink");
  EXPECT_EQ(gst_element_set_state(insisting.bin.get(), GST_STATE_READY), GST_STATE_CHANGE_FAILURE);
  EXPECT_THAT(insisting.messages.errors().at(0), testing::ContainsRegex("CUDA|GPU|driver"));

  Pipeline yielding("videotestsrc num-buffers=2 ! " + raw_caps() + " ! cudah264enc name=encoder" + absent +
                    " ! fakesink");
  EXPECT_TRUE(yielding.run_to_end());
  EXPECT_THAT(yielding.messages.warnings(), ElementsAre(HasSubstr("on the CPU")));
  EXPECT_EQ(statistic(yielding.element("encoder"), "backend"), "cpu");
}

TEST(Errors, AReconstructionThatCannotBeWrittenIsNamed) {
  for (const std::string path : {"/no/such/folder/file", "/dev/full"}) {
    Pipeline pipeline("videotestsrc ! " + raw_caps() + " ! " + encoder("recon-location=" + path) +
                      " ! fakesink");
    EXPECT_FALSE(pipeline.run_to_end());
    EXPECT_THAT(pipeline.messages.errors().at(0), HasSubstr(path));
  }
}

TEST(Errors, AReconstructionThatCannotBeOpenedFailsTheStart) {
  const Pipeline pipeline(encoder("recon-location=/no/such/folder/file") + " ! fakesink");
  EXPECT_EQ(gst_element_set_state(pipeline.bin.get(), GST_STATE_PAUSED), GST_STATE_CHANGE_FAILURE);
}

TEST(Errors, DownstreamsAnswerReturnsUpstreamAndTheStreamCanGoOn) {
  for (GstFlowReturn answer : {GST_FLOW_ERROR, GST_FLOW_EOS, GST_FLOW_NOT_LINKED, GST_FLOW_NOT_NEGOTIATED}) {
    Rig rig;
    const auto refuse = [](GstPad*, GstPadProbeInfo* probe, gpointer flow) {
      gst_buffer_unref(GST_PAD_PROBE_INFO_BUFFER(probe));
      GST_PAD_PROBE_INFO_FLOW_RETURN(probe) = *static_cast<GstFlowReturn*>(flow);
      return GST_PAD_PROBE_HANDLED;
    };
    const gulong probe =
        gst_pad_add_probe(rig.harness->sinkpad, GST_PAD_PROBE_TYPE_BUFFER, refuse, &answer, nullptr);
    const auto push_and_drain = [&] {
      const GstFlowReturn flow = rig.push(rig.next_scene());
      gst_pad_peer_query(rig.harness->srcpad, own(gst_query_new_drain()).get());
      return flow;
    };
    EXPECT_THAT((std::array{push_and_drain(), push_and_drain()}), Contains(answer));
    gst_pad_remove_probe(rig.harness->sinkpad, probe);
    push_and_drain();
    EXPECT_EQ(push_and_drain(), GST_FLOW_OK);
    EXPECT_EQ(rig.take_output().size(), 2U);
  }
}

}  // namespace
}  // namespace cudah264::test

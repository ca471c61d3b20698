#include "tests/gst/rig.h"
#include "tests/gst/streams.h"

namespace cudah264::test {
namespace {

Owned<GstCaps> sink_caps_of(const Rig& rig) {
  return own(gst_pad_peer_query_caps(rig.harness->srcpad, nullptr));
}

bool offers(const Rig& rig, const std::string& caps) {
  return gst_caps_can_intersect(sink_caps_of(rig).get(), own(gst_caps_from_string(caps.c_str())).get()) !=
         FALSE;
}

// The caps go downstream with the first frame.
std::string agreed(Rig&& rig, const char* name) {
  rig.encode(1);
  return rig.output_field(name);
}

TEST(Negotiation, TheElementIsAMarginalHardwareEncoder) {
  GstElementFactory* factory = gst_element_get_factory(parse("cudah264enc").get());
  EXPECT_EQ(gst_plugin_feature_get_rank(GST_PLUGIN_FEATURE(factory)), static_cast<guint>(GST_RANK_MARGINAL));
  EXPECT_STREQ(gst_element_factory_get_metadata(factory, GST_ELEMENT_METADATA_KLASS),
               "Codec/Encoder/Video/Hardware");
}

TEST(Negotiation, ADownstreamThatTakesAnythingGetsAHighProfileByteStream) {
  Rig rig(kReordered, raw_caps(), "ANY");
  const GstH264SPS sps = parse_units(rig.encode(1)).at(0).sps;
  EXPECT_EQ(rig.output_field("stream-format"), "byte-stream");
  EXPECT_EQ(rig.output_field("alignment"), "au");
  EXPECT_EQ(rig.output_field("profile"), "high");
  EXPECT_EQ(rig.output_field("codec_data"), "");
  EXPECT_EQ(sps.profile_idc, 100);
  EXPECT_DOUBLE_EQ(std::stod(rig.output_field("level")), sps.level_idc / 10.0);
}

TEST(Negotiation, ASourceThatCanMakeAnythingMakesI420) {
  Pipeline pipeline("videotestsrc name=source num-buffers=1 ! video/x-raw,width=16,height=16 ! " + encoder() +
                    " ! fakesink");
  ASSERT_TRUE(pipeline.run_to_end());
  const Owned<GstPad> pad = own(gst_element_get_static_pad(pipeline.element("source"), "src"));
  EXPECT_EQ(field(gst_caps_get_structure(own(gst_pad_get_current_caps(pad.get())).get(), 0), "format"),
            "I420");
}

TEST(Negotiation, AvcDecodesToTheSamePicturesAsAByteStream) {
  Rig avc(kReordered, raw_caps(), "video/x-h264,stream-format=avc");
  Rig annex_b(kReordered);
  const Buffers packets = avc.encode(8);
  const std::vector<Bytes> pictures = decode(avc.output_caps().get(), packets);
  EXPECT_NE(avc.output_field("codec_data"), "");
  EXPECT_EQ(pictures.size(), 8U);
  EXPECT_TRUE(pictures == decode(annex_b.output_caps().get(), annex_b.encode(8)));
}

TEST(Negotiation, ByteStreamPropertyOverrulesDownstreamsOrder) {
  const std::string both = "video/x-h264,stream-format=avc; video/x-h264,stream-format=byte-stream";
  EXPECT_EQ(agreed(Rig("", raw_caps(), both), "stream-format"), "avc");
  EXPECT_EQ(agreed(Rig("byte-stream=true", raw_caps(), both), "stream-format"), "byte-stream");
}

TEST(Negotiation, DownstreamsProfileBoundsTheTools) {
  struct Case {
    std::string profile;
    bool cabac, transform_8x8, b_frames;
  };
  for (const Case& expected : {Case{"constrained-baseline", false, false, false},
                               Case{"baseline", false, false, false}, Case{"main", true, false, true},
                               Case{"constrained-high", true, true, false}, Case{"high", true, true, true}}) {
    SCOPED_TRACE(expected.profile);
    Rig rig(kReordered + " cabac=true dct8x8=true", raw_caps(), "video/x-h264,profile=" + expected.profile);
    const std::vector<ParsedUnit> units = parse_units(rig.encode(8));
    EXPECT_EQ(rig.output_field("profile"), expected.profile);
    EXPECT_EQ(units.at(0).cabac, expected.cabac);
    EXPECT_EQ(units.at(0).transform_8x8, expected.transform_8x8);
    EXPECT_EQ(std::ranges::any_of(units, &ParsedUnit::b_slices), expected.b_frames);
  }
}

TEST(Negotiation, TheCapsNameTheTrueProfileUnlessAWiderOneIsAskedFor) {
  Rig plain("cabac=false dct8x8=false speed-preset=ultrafast");
  const Bytes sps = parse_units(plain.encode(1)).at(0).sps_bytes;
  EXPECT_EQ(plain.output_field("profile"), "constrained-baseline");
  EXPECT_EQ(sps.at(1), 0x42);
  EXPECT_EQ(sps.at(2), 0xE0);
  EXPECT_EQ(agreed(Rig("cabac=false dct8x8=false", raw_caps(), "video/x-h264,profile=high"), "profile"),
            "high");
}

TEST(Negotiation, AHigherLevelIsStatedWithoutAWarning) {
  Rig rig("", raw_caps(), "video/x-h264,level=(string)5.1");
  rig.encode(1);
  EXPECT_EQ(rig.output_field("level"), "5.1");
  EXPECT_THAT(rig.messages.warnings(), IsEmpty());
}

TEST(Negotiation, ABrowsersOfferTakesPicturesAboveItsLevel) {
  for (const std::string size : {"width=320,height=240", "width=1920,height=1080"}) {
    Pipeline pipeline(
        "videotestsrc num-buffers=1 pattern=black ! video/x-raw," + size + " ! " +
        encoder("speed-preset=ultrafast") +
        " ! tee name=t ! queue ! rtph264pay ! application/x-rtp,profile-level-id=(string)42e01f ! fakesink "
        "t. ! queue ! appsink name=out wait-on-eos=false");
    ASSERT_TRUE(pipeline.run_to_end()) << size;
    if (size.ends_with("240")) continue;
    EXPECT_THAT(pipeline.messages.warnings(), ElementsAre(HasSubstr("level")));
    const GstH264SPS sps = parse_units(pipeline.buffers("out")).at(0).sps;
    EXPECT_EQ(sps.profile_idc, 66);
    EXPECT_GE(sps.level_idc, 40);
  }
}

TEST(Negotiation, TheVuiCarriesColourAspectTimingAndReorderDepth) {
  const std::string caps = raw_caps(
      "I420", 64, 48, "framerate=30000/1001,pixel-aspect-ratio=4/3,colorimetry=1:3:5:1,chroma-site=jpeg");
  Rig rig("", caps);
  const GstH264VUIParams vui = parse_units(rig.encode(1)).at(0).sps.vui_parameters;
  EXPECT_EQ(vui.par_n * 3, vui.par_d * 4);
  EXPECT_EQ(uint64_t{vui.time_scale} * 1001, uint64_t{vui.num_units_in_tick} * 2 * 30000);
  EXPECT_THAT((std::vector<int>{vui.video_full_range_flag, vui.colour_primaries, vui.transfer_characteristics,
                                vui.matrix_coefficients, vui.chroma_sample_loc_type_top_field}),
              testing::Each(1));
  EXPECT_TRUE(vui.bitstream_restriction_flag);
  EXPECT_EQ(vui.num_reorder_frames, 0U);
  EXPECT_EQ(rig.output_field("colorimetry"), "1:3:5:1");
  EXPECT_EQ(rig.output_field("pixel-aspect-ratio"), "4/3");
  EXPECT_GT(parse_units(Rig(kReordered).encode(1)).at(0).sps.vui_parameters.num_reorder_frames, 0U);
}

TEST(Negotiation, InterlacedInputBecomesProgressiveFrames) {
  Rig rig("", raw_caps("I420", 64, 48, "interlace-mode=interleaved,field-order=top-field-first"));
  EXPECT_TRUE(parse_units(rig.encode(1)).at(0).sps.frame_mbs_only_flag);
  EXPECT_EQ(rig.output_field("interlace-mode"), "progressive");
  EXPECT_EQ(rig.output_field("field-order"), "");
}

TEST(Negotiation, DownstreamsSizeGoesUpstreamUnlessTheElementScales) {
  const std::string wanted = "video/x-h264,width=32,height=24,framerate=25/1";
  const Rig plain("", "", wanted);
  EXPECT_TRUE(offers(plain, raw_caps("I420", 32, 24)));
  EXPECT_FALSE(offers(plain, raw_caps("I420", 64, 48)));
  const Rig scaling("output-width=32", "", wanted);
  EXPECT_TRUE(offers(scaling, raw_caps("I420", 64, 48)));
  EXPECT_FALSE(offers(scaling, "video/x-raw,framerate=30/1"));
}

TEST(Negotiation, InputMayLeaveOutAFieldThatDownstreamNames) {
  for (const std::string wanted : {"pixel-aspect-ratio=1/1", "colorimetry=bt601"}) {
    EXPECT_EQ(Rig("", raw_caps(), "video/x-h264," + wanted).encode(1).size(), 1U) << wanted;
  }
}

// videoflip sends such caps before it has read its tag, and muxers refuse a change.
TEST(Negotiation, CapsThatNoFrameFollowsDoNotGoDownstream) {
  Rig rig("", raw_caps("I420", 48, 64));
  ASSERT_TRUE(rig.set_caps(raw_caps()));
  rig.encode(1);
  EXPECT_EQ(rig.take_events(GST_EVENT_CAPS).size(), 1U);
  EXPECT_EQ(rig.output_field("width"), "64");
}

TEST(Negotiation, CudaMemoryIsNotOfferedWithoutAGpu) {
  EXPECT_FALSE(offers(Rig("backend=cpu", ""), "video/x-raw(memory:CUDAMemory)"));
}

TEST(Negotiation, TheOutputSizeFollowsTheProperties) {
  const auto shape = [](const std::string& properties) {
    Rig rig(properties, raw_caps("I420", 160, 90));
    rig.encode(1);
    return rig.output_field("width") + "x" + rig.output_field("height") + " " +
           rig.output_field("pixel-aspect-ratio");
  };
  EXPECT_EQ(shape("output-width=64"), "64x36 1/1");
  EXPECT_EQ(shape("output-height=48"), "86x48 1/1");
  EXPECT_EQ(shape("output-width=64 output-height=64"), "64x64 16/9");
  EXPECT_EQ(shape("output-width=319"), "320x180 1/1");
  EXPECT_EQ(shape("output-width=1"), "2x2 1/1");
}

TEST(Negotiation, ANewOutputSizeTakesHoldWhilePlaying) {
  Rig rig;
  rig.push_scenes(3);
  rig.set("output-width", "32");
  const Buffers stream = rig.encode(3);
  EXPECT_THAT(key_frames(stream), ElementsAre(0, 3));
  EXPECT_EQ(parse_units(stream).at(3).sps.width, 32);
  EXPECT_EQ(rig.output_field("width"), "32");
}

TEST(Negotiation, ANewDownstreamIsRenegotiatedOnlyWhereItMustBe) {
  Rig rig;
  rig.push_scenes(1);
  const Owned<GstBuffer> first = rig.pull();
  gst_harness_set_sink_caps_str(rig.harness, "ANY");
  rig.push_scenes(1);
  EXPECT_TRUE(GST_BUFFER_FLAG_IS_SET(rig.pull().get(), GST_BUFFER_FLAG_DELTA_UNIT));
  gst_harness_set_sink_caps_str(rig.harness, "video/x-h264,profile=constrained-baseline");
  EXPECT_EQ(parse_units(rig.encode(1)).at(0).sps.profile_idc, 66);
}

}  // namespace
}  // namespace cudah264::test

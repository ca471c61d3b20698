// When the element codes 4:4:4 or losslessly, and what it says of that. test_lossless.py judges the pixels.
#include "tests/gst/rig.h"
#include "tests/gst/streams.h"

namespace cudah264::test {
namespace {

const std::string kHigh444 = "video/x-h264,profile=high-4:4:4";

// The profile and the chroma format, once the caps have been held against the SPS.
std::string coding(const std::string& properties, const char* format, const std::string& output) {
  Rig rig(properties, raw_caps(format, 32, 16), output);
  const GstH264SPS sps = parse_units(rig.encode(1)).at(0).sps;
  EXPECT_EQ(rig.output_field("chroma-format"), sps.chroma_format_idc == 3 ? "4:4:4" : "4:2:0");
  EXPECT_EQ(rig.output_field("profile") == "high-4:4:4", sps.profile_idc == 244);
  return rig.output_field("chroma-format") +
         (sps.qpprime_y_zero_transform_bypass_flag != 0 ? " lossless" : "");
}

std::string format_that_enters(const std::string& before, const std::string& properties,
                               const std::string& after) {
  Pipeline pipeline("videotestsrc num-buffers=1 ! video/x-raw,width=16,height=16" + before + " ! " +
                    encoder("name=encoder " + properties) + " ! " + after + " ! fakesink");
  EXPECT_TRUE(pipeline.run_to_end());
  const Owned<GstPad> pad = own(gst_element_get_static_pad(pipeline.element("encoder"), "sink"));
  const Owned<GstCaps> caps = own(gst_pad_get_current_caps(pad.get()));
  return caps ? field(gst_caps_get_structure(caps.get(), 0), "format") : "";
}

TEST(High444, ComesOutOnlyWhereDownstreamTakesNothingElse) {
  for (const char* format : {"Y444", "BGRx"}) {
    EXPECT_EQ(coding("", format, kHigh444), "4:4:4");
    EXPECT_EQ(coding("", format, "video/x-h264,chroma-format=4:4:4"), "4:4:4");
    EXPECT_EQ(coding("", format, "ANY"), "4:2:0");
    EXPECT_EQ(coding("", format, "video/x-h264,profile={high-4:4:4,main}"), "4:2:0");
    EXPECT_EQ(coding("", format, kHigh444 + "; video/x-h264,profile=high"), "4:2:0");
  }
}

TEST(High444, CapsThatAskForWhatIsNotCodedDoNotLink) {
  const Owned<GstElement> element = parse("cudah264enc");
  const Owned<GstCaps> ours =
      own(gst_pad_query_caps(own(gst_element_get_static_pad(element.get(), "src")).get(), nullptr));
  for (const std::string asked :
       {"profile=high-10", "profile=high-4:2:2", "profile=high-4:4:4,chroma-format=4:2:2",
        "profile=high-4:4:4,bit-depth-luma=(uint)10", "bit-depth-luma=10", "interlace-mode=interleaved"}) {
    const Owned<GstCaps> caps = own(gst_caps_from_string(("video/x-h264," + asked).c_str()));
    EXPECT_FALSE(gst_caps_can_intersect(ours.get(), caps.get())) << asked;
  }
}

TEST(High444, CapsThatAskForEightBitsLinkWhetherTheNumberIsSignedOrNot) {
  for (const std::string asked :
       {"bit-depth-luma=8", "bit-depth-chroma=8", "bit-depth-luma=(uint)8,bit-depth-chroma=(uint)8",
        "bit-depth-luma=8,bit-depth-chroma=8,chroma-format=4:2:0", "bit-depth-luma=[8,10]",
        "bit-depth-luma={8,10}", "bit-depth-luma=(uint)8,bit-depth-chroma=8",
        "bit-depth-luma=8,bit-depth-chroma=(uint)8"})
    EXPECT_EQ(format_that_enters("", "", "video/x-h264," + asked + " ! h264parse"), "I420") << asked;
  // Where nobody asks, the type is h264parse's.
  Rig rig;
  rig.encode(1);
  const Owned<GstCaps> parsers = own(gst_caps_from_string("video/x-h264,bit-depth-luma=(uint)8"));
  EXPECT_TRUE(gst_caps_is_subset(rig.output_caps().get(), parsers.get()));
}

TEST(High444, UpstreamDoesNotThrowChromaAwayFirst) {
  EXPECT_EQ(format_that_enters("", "", kHigh444), "Y444");
  EXPECT_EQ(format_that_enters(" ! videoconvert", "tune=lossless", "identity"), "Y444");
  for (const std::string format : {"I420", "RGB", "GRAY8"})
    EXPECT_EQ(format_that_enters(",format=" + format + " ! videoconvert", "tune=lossless", "identity"),
              format);
  EXPECT_EQ(format_that_enters(",format=v308 ! videoconvert", "tune=lossless", "identity"), "Y444");
  EXPECT_EQ(format_that_enters("", "tune=lossless", "video/x-h264,profile=high"), "I420");
}

TEST(Lossless, EverySpellingIsLosslessUnlessDownstreamForbidsTheProfile) {
  for (const char* asks : {"tune=lossless", "preset=lossless", "preset=lossless-hp", "pass=quant quantizer=0",
                           "option-string=qp=0"}) {
    SCOPED_TRACE(asks);
    EXPECT_EQ(coding(asks, "I420", "ANY"), "4:2:0 lossless");
    EXPECT_THAT(Rig(asks).messages.warnings(), IsEmpty());
    EXPECT_EQ(coding(asks, "Y444", "video/x-h264,profile=high"), "4:2:0");
    EXPECT_THAT(Rig(asks, raw_caps(), "video/x-h264,profile=high").messages.warnings(),
                ElementsAre(HasSubstr("QP 0")));
  }
  EXPECT_EQ(coding("tune=lossless", "Y444", "video/x-h264,profile=baseline; video/x-h264"), "4:4:4 lossless");
  EXPECT_EQ(coding("tune=lossless", "I420", kHigh444), "4:2:0 lossless");
}

TEST(Lossless, TheCapsFollowANewPixelFormat) {
  Rig rig("tune=lossless+zerolatency", raw_caps("I420", 32, 16), "video/x-h264,stream-format=avc");
  rig.push_scenes(1);
  ASSERT_TRUE(rig.set_caps(raw_caps("RGB", 33, 17)));
  EXPECT_THAT(key_frames(rig.encode(1)), ElementsAre(0, 1));
  EXPECT_EQ(rig.output_field("chroma-format"), "4:4:4");
  EXPECT_EQ(rig.output_field("colorimetry"), "sRGB");
  EXPECT_EQ(rig.output_field("width"), "33");
  EXPECT_EQ(rig.output_field("chroma-site"), "");
  // The record ends with the chroma format, the two bit depths, and no extensions.
  EXPECT_THAT(rig.output_field("codec_data"), testing::EndsWith("fff8f800"));
}

TEST(Lossless, AQuantizerThatIsSetWhilePlayingLosesAndIsToldSo) {
  Rig rig("pass=quant quantizer=0");
  rig.push_scenes(1);
  rig.set("quantizer", "30");
  rig.encode(2);
  EXPECT_THAT(rig.messages.warnings(), ElementsAre(HasSubstr("lossless, so quantizer is ignored")));
}

}  // namespace
}  // namespace cudah264::test

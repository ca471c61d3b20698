#include <set>

#include "tests/gst/rig.h"
#include "tests/gst/streams.h"

namespace cudah264::test {
namespace {

Bytes stream_with(const std::string& properties) {
  Rig rig(properties);
  rig.noise = 6;
  return bytes_of(rig.encode(10));
}

std::vector<GParamSpec*> properties_of(GstElement* element) {
  guint count = 0;
  GParamSpec** list = g_object_class_list_properties(G_OBJECT_GET_CLASS(element), &count);
  std::vector<GParamSpec*> specs(list, list + count);
  g_free(static_cast<gpointer>(list));
  return specs;
}

// The ends of a number's range, or every value of an enum or a set of flags, by name and by number.
std::vector<std::string> telling_values(GParamSpec* spec) {
  const auto ends = [](const auto* range) {
    return std::vector{std::to_string(range->minimum), std::to_string(range->maximum)};
  };
  const auto members = [](const auto* type) {
    std::vector<std::string> texts;
    for (guint index = 0; index < type->n_values; ++index) {
      texts.emplace_back(type->values[index].value_nick);
      texts.push_back(std::to_string(type->values[index].value));
    }
    return texts;
  };
  if (G_IS_PARAM_SPEC_INT(spec)) return ends(G_PARAM_SPEC_INT(spec));
  if (G_IS_PARAM_SPEC_UINT(spec)) return ends(G_PARAM_SPEC_UINT(spec));
  if (G_IS_PARAM_SPEC_FLOAT(spec)) return ends(G_PARAM_SPEC_FLOAT(spec));
  if (G_IS_PARAM_SPEC_DOUBLE(spec)) return ends(G_PARAM_SPEC_DOUBLE(spec));
  if (G_IS_PARAM_SPEC_ENUM(spec)) return members(G_PARAM_SPEC_ENUM(spec)->enum_class);
  if (G_IS_PARAM_SPEC_FLAGS(spec)) return members(G_PARAM_SPEC_FLAGS(spec)->flags_class);
  if (G_IS_PARAM_SPEC_BOOLEAN(spec)) return {"true", "false"};
  if (G_IS_PARAM_SPEC_STRING(spec)) return {"text"};
  return {};
}

// Enums and flags come as numbers.
std::string read_back(GstElement* element, GParamSpec* spec) {
  GValue value = G_VALUE_INIT;
  g_value_init(&value,
               G_IS_PARAM_SPEC_ENUM(spec) || G_IS_PARAM_SPEC_FLAGS(spec) ? G_TYPE_INT64 : spec->value_type);
  g_object_get_property(G_OBJECT(element), spec->name, &value);
  const Owned<gchar> text = own(gst_value_serialize(&value));
  g_value_unset(&value);
  return text.get();
}

TEST(Properties, EachReadsBackWhatWasSet) {
  const Owned<GstElement> element = parse("cudah264enc");
  for (GParamSpec* spec : properties_of(element.get())) {
    if (spec->owner_type != G_OBJECT_TYPE(element.get())) continue;
    for (const std::string& text : telling_values(spec)) {
      GValue set = G_VALUE_INIT;
      GValue got = G_VALUE_INIT;
      ASSERT_TRUE(gst_value_deserialize(g_value_init(&set, spec->value_type), text.c_str()));
      g_object_set_property(G_OBJECT(element.get()), spec->name, &set);
      g_object_get_property(G_OBJECT(element.get()), spec->name, &got);
      EXPECT_EQ(g_param_values_cmp(spec, &set, &got), 0) << spec->name << "=" << text;
      g_value_unset(&set);
      g_value_unset(&got);
    }
  }
}

TEST(Properties, EveryValueOfX264encMeansTheSameNumberHere) {
  if (!has_element("x264enc")) GTEST_SKIP() << "no x264enc";
  const Owned<GstElement> peer = parse("x264enc");
  for (GParamSpec* spec : properties_of(peer.get())) {
    if (spec->owner_type != G_OBJECT_TYPE(peer.get())) continue;
    for (const std::string& text : telling_values(spec)) {
      const std::string setting = std::string(" ") + spec->name + "=" + text;
      EXPECT_EQ(read_back(parse("cudah264enc" + setting).get(), spec),
                read_back(parse("x264enc" + setting).get(), spec))
          << setting;
    }
  }
}

TEST(Properties, ALineWithAllOfNvh264encsPropertiesEncodes) {
  Rig rig(
      "aq-strength=15 aud=false b-adapt=true bframes=2 bitrate=2048000 cabac=true cc-insert=disabled "
      "const-quality=0.0 "
      "emit-frame-stats=false gop-size=-1 i-adapt=true max-bitrate=2048000 multi-pass=disabled nonref-p=true "
      "num-slices=0 preset=p7 qp-const=-1 qp-const-b=51 qp-const-i=51 qp-const-p=-1 qp-max=-1 qp-max-b=51 "
      "qp-max-i=51 "
      "qp-max-p=51 qp-min=-1 qp-min-b=0 qp-min-i=0 qp-min-p=0 rc-lookahead=32 rc-mode=cbr-ld-hq "
      "repeat-sequence-header=true spatial-aq=true strict-gop=true temporal-aq=true tune=ultra-low-latency "
      "vbv-buffer-size=4294967295 weighted-pred=true zerolatency=true");
  const Buffers stream = rig.encode(5);
  EXPECT_EQ(decode(rig.output_caps().get(), stream).size(), 5U);
  EXPECT_THAT(rig.messages.warnings(), IsEmpty());
}

TEST(Properties, TheEndsOfEachRangeEncodeOrAreRefusedWithACause) {
  const Owned<GstElement> element = parse("cudah264enc");
  for (GParamSpec* spec : properties_of(element.get())) {
    const bool numeric = G_IS_PARAM_SPEC_INT(spec) || G_IS_PARAM_SPEC_UINT(spec);
    if (!numeric || std::string_view(spec->name) == "cuda-device-id") continue;
    for (const std::string& text : telling_values(spec)) {
      SCOPED_TRACE(spec->name + ("=" + text));
      Rig rig(spec->name + ("=" + text), "");
      if (!rig.set_caps(raw_caps("I420", 32, 32))) {
        EXPECT_THAT(spec->name, testing::StartsWith("output-"));
        EXPECT_EQ(rig.messages.errors().size(), 1U);
        continue;
      }
      rig.send_segment();
      EXPECT_EQ(rig.encode(2).size(), 2U);
    }
  }
}

TEST(Properties, SpellingsOfOneSettingGiveOneStream) {
  const std::vector<std::vector<std::string>> groups = {
      {"", "rc-mode=crf", "rc-mode=0", "pass=5", "tune=4", "tune=low-latency", "speed-preset=6",
       "speed-preset=0", "preset=p4", "subme=9 sliced-threads=true", "tune=high-quality zerolatency=true",
       "threads=1", "threads=3"},
      {"rc-mode=cqp quantizer=30", "pass=quant quantizer=30", "rc-mode=1 qp-const=30", "qp-const=30",
       "rc-mode=cqp quantizer=30 bitrate=10", "qp-const=10 quantizer=30", "quantizer=30 qp-const=10"},
      {"quantizer=33", "rc-mode=vbr const-quality=33", "pass=qual quantizer=33"},
      {"bitrate=60", "rc-mode=cbr bitrate=60", "pass=0 bitrate=60", "rc-mode=cbr-hq bitrate=60"},
      {"bitrate=60 vbv-buf-capacity=100", "bitrate=60 vbv-buffer-size=6", "vbv-buffer-size=6 bitrate=60"},
      {"key-int-max=4", "gop-size=4", "key-int-max=4 gop-size=7"},
      {"speed-preset=ultrafast", "speed-preset=1"},
      {"speed-preset=ultrafast cabac=true bframes=2", "bframes=2 cabac=true speed-preset=ultrafast"},
  };
  std::set<Bytes> distinct;
  for (const std::vector<std::string>& group : groups) {
    const Bytes first = stream_with(group.front());
    EXPECT_TRUE(distinct.insert(first).second) << group.front() << " changes nothing";
    for (size_t index = 1; index < group.size(); ++index) {
      EXPECT_TRUE(stream_with(group[index]) == first) << group[index] << " differs from " << group.front();
    }
  }
}

TEST(Properties, CodingToolsReachTheStream) {
  const ParsedUnit usual = parse_units(Rig().encode(1)).at(0);
  EXPECT_TRUE(usual.cabac && usual.transform_8x8);
  EXPECT_THAT(usual.nal_types, ElementsAre(GST_H264_NAL_AU_DELIMITER, GST_H264_NAL_SPS, GST_H264_NAL_PPS,
                                           GST_H264_NAL_SLICE_IDR));

  const ParsedUnit plain =
      parse_units(Rig("cabac=false dct8x8=false aud=false num-slices=3 ref=5").encode(1)).at(0);
  EXPECT_FALSE(plain.cabac || plain.transform_8x8);
  EXPECT_EQ(plain.nal_types.front(), GST_H264_NAL_SPS);
  EXPECT_EQ(plain.slices, 3);
  EXPECT_GT(plain.sps.num_ref_frames, parse_units(Rig("ref=1").encode(1)).at(0).sps.num_ref_frames);

  EXPECT_EQ(parse_units(Rig("rc-mode=cqp quantizer=37").encode(2)).at(1).qp, 37);
  EXPECT_GE(parse_units(Rig("quantizer=10 qp-min=40").encode(2)).at(1).qp, 40);
  EXPECT_LE(parse_units(Rig("quantizer=45 qp-max=20").encode(2)).at(1).qp, 20);
}

TEST(Properties, KeyFramesComeEveryTwoSecondsUnlessTold) {
  const std::string tiny = raw_caps("I420", 16, 16);
  EXPECT_THAT(key_frames(Rig("scenecut=false", tiny).encode(110)), ElementsAre(0, 50, 100));
  EXPECT_THAT(key_frames(Rig("scenecut=false gop-size=-1", tiny).encode(110)), ElementsAre(0));
  EXPECT_THAT(key_frames(Rig("gop-size=0", tiny).encode(3)), ElementsAre(0, 1, 2));
  EXPECT_THAT(key_frames(Rig(kReordered + " key-int-max=10", tiny).encode(25)), ElementsAre(0, 10, 20));
  EXPECT_THAT(key_frames(Rig(kReordered, tiny).encode(260)), ElementsAre(0, 250));
}

TEST(Properties, WhatCannotBeHonouredWarnsOnTheBus) {
  EXPECT_THAT(Rig("option-string=deblock=1").messages.warnings(), ElementsAre(HasSubstr("option-string")));
  EXPECT_THAT(Rig("pass=pass1").messages.warnings(), ElementsAre(HasSubstr("multipass")));
  EXPECT_THAT(Rig("multi-pass=two-pass").messages.warnings(), ElementsAre(HasSubstr("multipass")));
  EXPECT_THAT(Rig("subme=7 option-string=\"\"").messages.warnings(), IsEmpty());
}

TEST(Properties, WhatIsIgnoredOrOverruledIsLogged) {
  std::vector<std::string> lines;
  const GstLogFunction keep = [](GstDebugCategory* category, GstDebugLevel, const gchar*, const gchar*, gint,
                                 GObject*, GstDebugMessage* message, gpointer kept) {
    if (std::string_view(gst_debug_category_get_name(category)) != "cudah264enc") return;
    static_cast<std::vector<std::string>*>(kept)->emplace_back(gst_debug_message_get(message));
  };
  gst_debug_set_active(TRUE);
  gst_debug_set_threshold_for_name("cudah264enc", GST_LEVEL_WARNING);
  gst_debug_add_log_function(keep, &lines, nullptr);
  Rig("subme=7 cabac=true", raw_caps(), "video/x-h264,profile=baseline").encode(1);
  gst_debug_remove_log_function_by_data(&lines);
  gst_debug_unset_threshold_for_name("cudah264enc");
  EXPECT_THAT(lines, testing::IsSupersetOf({HasSubstr("subme is ignored"), HasSubstr("cabac")}));
}

TEST(Properties, StatsCountTheStreamAndOutlastIt) {
  Rig rig("rc-mode=cqp quantizer=30");
  const Bytes stream = bytes_of(rig.encode(12));
  gst_element_set_state(rig.element.get(), GST_STATE_READY);
  GstElement* element = rig.element.get();
  EXPECT_EQ(statistic(element, "backend"), has_gpu() ? "cuda" : "cpu");
  EXPECT_THAT(statistic(element, "device"), HasSubstr(has_gpu() ? "NVIDIA" : "CPU"));
  EXPECT_EQ(statistic(element, "frames"), "12");
  EXPECT_EQ(statistic(element, "bytes"), std::to_string(stream.size()));
  EXPECT_NEAR(std::stod(statistic(element, "mean-qp")), 30, 1);
  EXPECT_THAT(statistic(element, "stage-times"), HasSubstr("double"));
  gst_element_set_state(rig.element.get(), GST_STATE_PLAYING);
  EXPECT_EQ(statistic(element, "frames"), "0");
}

TEST(Properties, FrameStatsDescribeEachFrame) {
  Rig rig("frame-stats=true rc-mode=cqp quantizer=30");
  const Buffers stream = rig.encode(3);
  const std::vector<Bytes> pictures = decode(rig.output_caps().get(), stream);
  const std::vector<GstMessage*> messages = rig.messages.of_type(GST_MESSAGE_ELEMENT);
  ASSERT_EQ(messages.size(), 3U);
  for (int index = 0; index < 3; ++index) {
    const GstStructure* stats = gst_message_get_structure(messages[index]);
    EXPECT_EQ(field(stats, "type"), index == 0 ? "I" : "P");
    EXPECT_EQ(field(stats, "running-time"), std::to_string(index * kFrameTime));
    EXPECT_EQ(field(stats, "size"), std::to_string(gst_buffer_get_size(stream[index].get())));
    EXPECT_NEAR(std::stod(field(stats, "qp")), 30, 3);
    Bytes source = bytes_of(scene(raw_caps(), index).get());
    Bytes decoded = pictures.at(index);
    source.resize(size_t{64} * 48);
    decoded.resize(source.size());
    EXPECT_NEAR(std::stod(field(stats, "psnr-y")), psnr(source, decoded), 0.01);
  }
}

TEST(Properties, ABitrateSetInMidStreamOutlastsAFlushAndLeavesTheModeAlone) {
  Rig rig("", raw_caps(), "video/x-h264,stream-format=byte-stream");
  const auto key_frame = [&] {
    rig.flush();
    rig.push(scene(raw_caps(), 0, 0));
    return gst_buffer_get_size(rig.pull().get());
  };
  const size_t at_constant_quality = key_frame();
  rig.set("bitrate", "50000");  // As a cap it is never met, but as a constant rate it would be.
  EXPECT_NEAR(key_frame(), at_constant_quality, 1);
  EXPECT_NEAR(key_frame(), at_constant_quality, 1);
  rig.set("bitrate", "2");
  EXPECT_LT(key_frame(), at_constant_quality / 2);
  EXPECT_LT(key_frame(), at_constant_quality / 2);
}

TEST(Properties, TheReconstructionIsWhatADecoderShows) {
  for (const std::string& properties : {std::string(), kReordered}) {
    const ScratchFile file;
    Rig rig(properties + " recon-location=" + file.path, raw_caps("I420", 70, 38));
    const Buffers stream = rig.encode(14);
    const std::vector<Bytes> pictures = decode(rig.output_caps().get(), stream);
    EXPECT_EQ(pictures.size(), 14U);
    EXPECT_TRUE(joined(pictures) == file.read()) << properties;
  }
}

}  // namespace
}  // namespace cudah264::test

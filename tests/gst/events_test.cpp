#include "tests/gst/rig.h"
#include "tests/gst/streams.h"

namespace cudah264::test {
namespace {

GstEvent* upstream_request(GstClockTime running_time = GST_CLOCK_TIME_NONE) {
  return gst_video_event_new_upstream_force_key_unit(running_time, TRUE, 7);
}

GstEvent* downstream_request(GstClockTime running_time = GST_CLOCK_TIME_NONE) {
  return gst_video_event_new_downstream_force_key_unit(GST_CLOCK_TIME_NONE, GST_CLOCK_TIME_NONE, running_time,
                                                       FALSE, 7);
}

bool is_idr_with_headers(const ParsedUnit& unit) {
  return unit.idr_pic_id >= 0 && !unit.sps_bytes.empty() &&
         std::ranges::count(unit.nal_types, GST_H264_NAL_PPS) == 1;
}

class Events : public testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(, Events,
                         testing::Values("scenecut=false", kReordered, "scenecut=false intra-refresh=true"),
                         [](const auto& test) {
                           return (std::array{"Live", "Reordered", "IntraRefresh"}).at(test.index);
                         });

TEST_P(Events, ARequestFromEitherSideGivesAnIdrOnTheFrameThatItNames) {
  Rig rig(GetParam());
  rig.send_upstream(upstream_request(14 * kFrameTime));
  rig.send(downstream_request(10 * kFrameTime - 1));
  rig.push_scenes(3);
  rig.send_upstream(upstream_request());
  rig.push_scenes(1);
  rig.send(downstream_request());
  const Buffers stream = rig.encode(16);

  EXPECT_THAT(key_frames(stream), ElementsAre(0, 3, 4, 10, 14));
  const std::vector<ParsedUnit> units = parse_units(stream);
  for (const int index : {0, 3, 4, 10, 14}) EXPECT_TRUE(is_idr_with_headers(units.at(index))) << index;

  std::vector<GstClockTime> announced;
  for (const Owned<GstEvent>& event : rig.take_events(GST_EVENT_CUSTOM_DOWNSTREAM)) {
    guint count = 0;
    gst_video_event_parse_downstream_force_key_unit(event.get(), nullptr, nullptr, &announced.emplace_back(),
                                                    nullptr, &count);
    EXPECT_EQ(count, 7U);
  }
  EXPECT_THAT(announced, ElementsAre(3 * kFrameTime, 4 * kFrameTime, 10 * kFrameTime, 14 * kFrameTime));
}

TEST_P(Events, RequestsWaitForTheLeastInterval) {
  Rig rig(GetParam() + " min-force-key-unit-interval=" + std::to_string(5 * kFrameTime));
  for (int index = 0; index < 12; ++index) {
    rig.send_upstream(upstream_request());
    rig.push_scenes(1);
  }
  EXPECT_THAT(key_frames(rig.finish()), ElementsAre(0, 5, 10));
}

TEST_P(Events, NewCapsDrainAndThenStartWithAnotherIdr) {
  Rig rig(GetParam());
  rig.push_scenes(1);
  ASSERT_TRUE(rig.set_caps(raw_caps("NV12")));
  EXPECT_EQ(gst_harness_buffers_received(rig.harness), 1U);
  rig.push_scenes(6);
  ASSERT_TRUE(rig.set_caps(raw_caps("BGRx", 48, 32)));
  EXPECT_EQ(gst_harness_buffers_received(rig.harness), 7U);
  const Buffers stream = rig.encode(5);

  EXPECT_THAT(key_frames(stream), ElementsAre(0, 1, 7));
  const std::vector<ParsedUnit> units = parse_units(stream);
  EXPECT_NE(units.at(0).idr_pic_id, units.at(1).idr_pic_id);
  EXPECT_EQ(units.at(7).sps.width, 48);
  EXPECT_EQ(decode(rig.output_caps().get(), stream).size(), 12U);
}

TEST_P(Events, AFlushDropsWhatIsInFlightAndStartsWithAnIdr) {
  Rig rig(GetParam());
  rig.push_scenes(3);
  rig.send_upstream(upstream_request(5 * kFrameTime));
  rig.flush();
  EXPECT_LE(rig.take_output().size(), GetParam() == kReordered ? 0U : 3U);
  const Buffers stream = rig.encode(6);
  ASSERT_EQ(stream.size(), 6U);
  EXPECT_THAT(key_frames(stream), ElementsAre(0));
  EXPECT_TRUE(GST_BUFFER_IS_DISCONT(stream[0].get()));
  EXPECT_GT(psnr(decode(rig.output_caps().get(), stream).at(0), bytes_of(scene(raw_caps(), 3).get())), 30);
}

TEST_P(Events, AFlushAfterEosStartsAgain) {
  Rig rig(GetParam());
  EXPECT_EQ(rig.encode(5).size(), 5U);
  rig.flush();
  EXPECT_EQ(rig.encode(4).size(), 4U);
}

TEST_P(Events, ANewStreamAfterEosStartsWithAnIdrAndItsOwnTimes) {
  Rig rig(GetParam());
  rig.encode(5);
  rig.send(gst_event_new_stream_start("second"));
  rig.send_segment();
  for (int index = 0; index < 4; ++index) ASSERT_EQ(rig.push(scene(raw_caps(), index)), GST_FLOW_OK);
  const Buffers stream = rig.finish();
  ASSERT_THAT(key_frames(stream), ElementsAre(0));
  EXPECT_EQ(decode(rig.output_caps().get(), stream).size(), 4U);
  for (const Owned<GstBuffer>& packet : stream) EXPECT_LE(packet->dts, packet->pts);
}

TEST_P(Events, DrainAndAllocationQueriesSendOnEveryFrame) {
  Rig rig(GetParam());
  rig.push_scenes(3);
  gst_pad_peer_query(rig.harness->srcpad, own(gst_query_new_drain()).get());
  EXPECT_EQ(gst_harness_buffers_received(rig.harness), 3U);
  rig.push_scenes(2);
  const Owned<GstQuery> query =
      own(gst_query_new_allocation(own(gst_caps_from_string(raw_caps().c_str())).get(), TRUE));
  EXPECT_TRUE(gst_pad_peer_query(rig.harness->srcpad, query.get()));
  EXPECT_EQ(gst_harness_buffers_received(rig.harness), 5U);
  EXPECT_THAT(key_frames(rig.encode(2)), ElementsAre(0));
}

TEST_P(Events, FlagsAreThoseOfX264enc) {
  const Buffers stream = Rig(GetParam()).encode(6);
  for (size_t index = 0; index < 6; ++index) {
    GstBuffer* packet = stream.at(index).get();
    EXPECT_EQ(GST_BUFFER_IS_DISCONT(packet), index == 0);
    EXPECT_EQ(GST_BUFFER_FLAG_IS_SET(packet, GST_BUFFER_FLAG_DELTA_UNIT), index != 0);
    EXPECT_TRUE(GST_BUFFER_FLAG_IS_SET(packet, GST_BUFFER_FLAG_MARKER));
  }
}

TEST_P(Events, CaptionsAndMetasStayWithTheirOwnFrame) {
  const auto caption = [](GstClockTime index) {
    return Bytes{0xFC, 0xC1, static_cast<uint8_t>(0x80 + index)};
  };
  Rig rig(GetParam());
  for (int index = 0; index < 8; ++index) {
    Owned<GstBuffer> buffer = rig.next_scene();
    gst_buffer_add_video_caption_meta(buffer.get(), GST_VIDEO_CAPTION_TYPE_CEA708_RAW, caption(index).data(),
                                      3);
    gst_buffer_add_reference_timestamp_meta(
        buffer.get(), own(gst_caps_new_empty_simple("timestamp/x-test")).get(), index, 0);
    ASSERT_EQ(rig.push(std::move(buffer)), GST_FLOW_OK);
  }
  const Buffers stream = rig.finish();
  ASSERT_EQ(stream.size(), 8U);
  for (const Owned<GstBuffer>& packet : stream) {
    const GstClockTime index = (packet->pts - stream[0]->pts) / kFrameTime;
    EXPECT_TRUE(contains(packet.get(), {'G', 'A', '9', '4'}) && contains(packet.get(), caption(index)))
        << index;
    const GstReferenceTimestampMeta* meta = gst_buffer_get_reference_timestamp_meta(packet.get(), nullptr);
    ASSERT_NE(meta, nullptr);
    EXPECT_EQ(meta->timestamp, index);
  }
}

#if GST_CHECK_VERSION(1, 22, 0)
// Each buffer's temporal layer, with "r" after it where it repairs a loss, or "-" where it has no such meta.
std::string frame_metas(const Buffers& stream) {
  std::string text;
  for (const Owned<GstBuffer>& buffer : stream) {
    GstCustomMeta* meta = gst_buffer_get_custom_meta(buffer.get(), "GstCudaH264FrameMeta");
    if (meta == nullptr) {
      text += "-";
      continue;
    }
    int layer = -1;
    gboolean repairs = FALSE;
    EXPECT_TRUE(gst_structure_get(gst_custom_meta_get_structure(meta), "temporal-layer", G_TYPE_INT, &layer,
                                  "repairs", G_TYPE_BOOLEAN, &repairs, nullptr));
    text += std::to_string(layer) + (repairs != FALSE ? "r" : "");
  }
  return text;
}

TEST(Metas, EachBufferSaysItsTemporalLayerAndWhetherItRepairsALoss) {
  for (const auto& [layers, expected] :
       {std::pair{"1", "-----0r---"}, {"2", "010100r101"}, {"3", "021200r212"}}) {
    Rig rig(std::string("recovery-window=500 temporal-layers=") + layers);
    rig.push_scenes(5);
    g_signal_emit_by_name(rig.element.get(), "invalidate", guint64{3 * kFrameTime});
    EXPECT_EQ(frame_metas(rig.encode(4)), expected);
  }
}

TEST(Metas, TheTemporalLayerReachesEveryRtpPacket) {
  if (!has_element("rtph264pay")) GTEST_SKIP() << "no rtph264pay";
  Pipeline pipeline(
      "videotestsrc num-buffers=4 pattern=snow ! video/x-raw,format=I420,width=64,height=48 ! " +
      encoder("temporal-layers=3") + " ! rtph264pay mtu=200 ! appsink name=out sync=false wait-on-eos=false");
  ASSERT_TRUE(pipeline.run_to_end());
  std::string layers = frame_metas(pipeline.buffers("out"));
  EXPECT_GT(layers.size(), 8U);
  layers.erase(std::ranges::unique(layers).begin(), layers.end());
  EXPECT_EQ(layers, "0212");
}

TEST(Metas, UserDataBecomesSeiButX264sBannerDoesNot) {
  Bytes uuid(16, 0xAB);
  Rig rig;
  Owned<GstBuffer> buffer = rig.next_scene();
  for (const std::string_view text : {"hello", "x264 - core 164"}) {
    Bytes data(text.begin(), text.end());
    gst_buffer_add_video_sei_user_data_unregistered_meta(buffer.get(), uuid.data(), data.data(), data.size());
  }
  ASSERT_EQ(rig.push(std::move(buffer)), GST_FLOW_OK);
  const Owned<GstBuffer> packet = rig.pull();
  EXPECT_TRUE(contains(packet.get(), {0xAB, 0xAB, 'h', 'e', 'l', 'l', 'o'}));
  EXPECT_FALSE(contains(packet.get(), {'x', '2', '6', '4'}));
}
#endif

TEST(Metas, CcInsertChoosesBetweenSeiAndTheMeta) {
  const auto outcome = [](const std::string& mode) {
    Rig rig("cc-insert=" + mode);
    Owned<GstBuffer> buffer = rig.next_scene();
    gst_buffer_add_video_caption_meta(buffer.get(), GST_VIDEO_CAPTION_TYPE_CEA708_RAW,
                                      Bytes{0xFC, 0xC1, 0xC2}.data(), 3);
    rig.push(std::move(buffer));
    const Owned<GstBuffer> packet = rig.pull();
    return std::pair{contains(packet.get(), {'G', 'A', '9', '4'}),
                     gst_buffer_get_video_caption_meta(packet.get()) != nullptr};
  };
  EXPECT_EQ(outcome("insert"), std::pair(true, true));
  EXPECT_EQ(outcome("insert-and-drop"), std::pair(true, false));
  EXPECT_EQ(outcome("disabled"), std::pair(false, true));
}

TEST(Metas, ARegionIsScaledWithThePicture) {
  Rig rig("output-width=32");
  Owned<GstBuffer> buffer = rig.next_scene();
  gst_buffer_add_video_region_of_interest_meta(buffer.get(), "face", 16, 8, 32, 24);
  ASSERT_EQ(rig.push(std::move(buffer)), GST_FLOW_OK);
  const Owned<GstBuffer> packet = rig.pull();
  const auto* meta = gst_buffer_get_video_region_of_interest_meta(packet.get());
  ASSERT_NE(meta, nullptr);
  EXPECT_THAT((std::array{meta->x, meta->y, meta->w, meta->h}), ElementsAre(8, 4, 16, 12));
}

TEST(Metas, UpstreamsTagsTravelOnBesideOurs) {
  Rig rig("bitrate=500");
  rig.send(gst_event_new_tag(gst_tag_list_new(GST_TAG_TITLE, "Title", GST_TAG_ENCODER, "another", nullptr)));
  rig.encode(1);
  const std::vector<Owned<GstEvent>> events = rig.take_events(GST_EVENT_TAG);
  ASSERT_FALSE(events.empty());
  GstTagList* tags = nullptr;
  gst_event_parse_tag(events.back().get(), &tags);
  const std::string text = own(gst_tag_list_to_string(tags)).get();
  EXPECT_THAT(text, testing::AllOf(HasSubstr("Title"), HasSubstr("cudah264enc"), HasSubstr("500000"),
                                   testing::Not(HasSubstr("another"))));
}

}  // namespace
}  // namespace cudah264::test

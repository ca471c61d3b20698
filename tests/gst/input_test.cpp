#include "tests/gst/rig.h"
#include "tests/gst/streams.h"

namespace cudah264::test {
namespace {

const std::string kFine = "rc-mode=cqp quantizer=4";

Bytes first_picture(Rig& rig, Owned<GstBuffer> buffer) {
  EXPECT_EQ(rig.push(std::move(buffer)), GST_FLOW_OK) << testing::PrintToString(rig.messages.errors());
  const Buffers stream = rig.finish();
  return decode(rig.output_caps().get(), stream).at(0);
}

Bytes first_picture(const std::string& caps, Owned<GstBuffer> buffer) {
  Rig rig(kFine, caps);
  return first_picture(rig, std::move(buffer));
}

std::vector<std::string> template_formats() {
  const Owned<GstPad> pad = own(gst_element_get_static_pad(parse("cudah264enc").get(), "sink"));
  const Owned<GstCaps> caps = own(gst_pad_get_pad_template_caps(pad.get()));
  const GValue* list = gst_structure_get_value(gst_caps_get_structure(caps.get(), 0), "format");
  std::vector<std::string> formats(gst_value_list_get_size(list));
  for (guint index = 0; index < formats.size(); ++index) {
    formats[index] = g_value_get_string(gst_value_list_get_value(list, index));
  }
  return formats;
}

// The frame inside a larger one, with a video meta that says so and a crop meta that says where.
Owned<GstBuffer> framed(const std::string& caps, guint left, guint top) {
  const GstVideoInfo info = info_of(caps);
  const GstVideoFormat format = GST_VIDEO_INFO_FORMAT(&info);
  GstVideoInfo large =
      info_of(raw_caps(gst_video_format_to_string(format), info.width + 30, info.height + 20));
  Owned<GstBuffer> buffer = own(gst_buffer_new_allocate(nullptr, large.size, nullptr));
  gst_buffer_memset(buffer.get(), 0, 0, large.size);
  const Bytes inner = bytes_of(scene(caps, 0).get());
  for (guint component = 0; component < GST_VIDEO_INFO_N_PLANES(&info); ++component) {
    const int plane = GST_VIDEO_INFO_COMP_PLANE(&info, component);
    const size_t column = size_t{left >> info.finfo->w_sub[component]} * info.finfo->pixel_stride[component];
    for (size_t row = 0; std::cmp_less(row, GST_VIDEO_INFO_COMP_HEIGHT(&info, component)); ++row) {
      gst_buffer_fill(
          buffer.get(),
          large.offset[plane] + (row + (top >> info.finfo->h_sub[component])) * large.stride[plane] + column,
          &inner[info.offset[plane] + row * info.stride[plane]], info.stride[plane]);
    }
  }
  gst_buffer_add_video_meta(buffer.get(), GST_VIDEO_FRAME_FLAG_NONE, format, large.width, large.height);
  GstVideoCropMeta* crop = gst_buffer_add_video_crop_meta(buffer.get());
  crop->x = left;
  crop->y = top;
  crop->width = info.width;
  crop->height = info.height;
  GST_BUFFER_PTS(buffer.get()) = 0;
  return buffer;
}

TEST(Input, EveryFormatComesBackAsGStreamerWouldConvertIt) {
  const std::vector<std::string> formats = template_formats();
  EXPECT_THAT(formats,
              testing::IsSupersetOf({"I420", "YV12",  "NV12",      "YUY2",      "UYVY",      "Y42B",
                                     "Y444", "GRAY8", "P010_10LE", "P016_LE",   "Y444_16LE", "RGB",
                                     "BGR",  "RGBx",  "BGRx",      "xRGB",      "xBGR",      "RGBA",
                                     "BGRA", "ARGB",  "ABGR",      "I420_10LE", "I422_10LE", "Y444_10LE"}));
  for (const std::string& format : formats) {
    const std::string caps = raw_caps(format, 70, 38);
    Rig rig(kFine, caps);
    const Bytes picture = first_picture(rig, scene(caps, 0));
    const GstVideoInfo coded =
        info_of(raw_caps("I420", 70, 38, "colorimetry=" + rig.output_field("colorimetry")));
    EXPECT_GT(psnr(picture, packed(convert(scene(caps, 0).get(), info_of(caps), coded).get(), coded)), 42)
        << format;
  }
}

TEST(Input, RgbTakesTheColoursThatDownstreamAsksFor) {
  struct Case {
    std::string colorimetry;
    int matrix;
    bool full_range;
    std::array<int, 3> red;  // Y, Cb and Cr, from the recommendations' equations.
  };
  for (const Case& expected :
       {Case{"bt601", 6, false, {81, 90, 240}}, Case{"bt709", 1, false, {63, 102, 240}},
        Case{"1:4:16:4", 6, true, {76, 85, 255}}, Case{"1:3:5:1", 1, true, {54, 99, 255}}}) {
    SCOPED_TRACE(expected.colorimetry);
    Pipeline pipeline("videotestsrc num-buffers=1 pattern=red ! " + raw_caps("BGRx", 16, 16) + " ! " +
                      encoder(kFine) + " ! video/x-h264,colorimetry=" + expected.colorimetry +
                      " ! appsink name=out wait-on-eos=false");
    ASSERT_TRUE(pipeline.run_to_end());
    const Buffers stream = pipeline.buffers("out");
    const GstH264VUIParams vui = parse_units(stream).at(0).sps.vui_parameters;
    EXPECT_EQ(vui.matrix_coefficients, expected.matrix);
    EXPECT_EQ(vui.video_full_range_flag != 0, expected.full_range);
    const Bytes picture =
        decode(own(gst_caps_from_string("video/x-h264,stream-format=byte-stream,alignment=au")).get(), stream)
            .at(0);
    EXPECT_NEAR(picture.at(0), expected.red[0], 1);
    EXPECT_NEAR(picture.at(256), expected.red[1], 1);
    EXPECT_NEAR(picture.at(320), expected.red[2], 1);
  }
}

TEST(Input, AnOddSizeGrowsByARepeatedLine) {
  for (const auto& [width, height] : {std::pair{1, 1}, std::pair{33, 17}, std::pair{32, 17}}) {
    const std::string caps = raw_caps("I420", width, height);
    Rig rig(kFine, caps);
    const Bytes picture = first_picture(rig, scene(caps, 0));
    const int coded_width = width + width % 2;
    EXPECT_EQ(rig.output_field("width"), std::to_string(coded_width));
    EXPECT_EQ(rig.output_field("height"), std::to_string(height + 1));
    const Bytes source = packed(scene(caps, 0).get(), info_of(caps));
    for (int at = 0; at < coded_width * (height + 1); ++at) {
      const int from = std::min(at / coded_width, height - 1) * width + std::min(at % coded_width, width - 1);
      ASSERT_NEAR(picture.at(at), source.at(from), 3) << width << "x" << height << " at " << at;
    }
  }
}

TEST(Input, StridesOffsetsAndCropsAreHonoured) {
  for (const char* format : {"I420", "YV12", "NV12", "YUY2", "Y444", "P010_10LE", "RGB", "I420_10LE"}) {
    const std::string caps = raw_caps(format);
    EXPECT_TRUE(first_picture(caps, framed(caps, 6, 4)) == first_picture(caps, scene(caps, 0))) << format;
  }
}

TEST(Input, PlanesMayLieInSeparateMemories) {
  const GstVideoInfo info = info_of(raw_caps());
  const Bytes bytes = bytes_of(scene(raw_caps(), 0).get());
  Owned<GstBuffer> buffer = own(gst_buffer_new());
  for (int plane = 0; plane < 3; ++plane) {
    const size_t end = plane < 2 ? info.offset[plane + 1] : info.size;
    buffer = own(gst_buffer_append(
        buffer.release(), gst_buffer_new_memdup(&bytes[info.offset[plane]], end - info.offset[plane])));
  }
  gst_buffer_add_video_meta(buffer.get(), GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_FORMAT_I420, info.width,
                            info.height);
  EXPECT_TRUE(first_picture(raw_caps(), std::move(buffer)) ==
              first_picture(raw_caps(), scene(raw_caps(), 0)));
}

TEST(Input, ANegativeStrideTurnsThePictureOver) {
  const std::string caps = raw_caps("GRAY8");
  Owned<GstBuffer> buffer = scene(caps, 0);
  const Bytes source = bytes_of(buffer.get());
  GstVideoMeta* meta =
      gst_buffer_add_video_meta(buffer.get(), GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_FORMAT_GRAY8, 64, 48);
  meta->offset[0] = size_t{64} * 47;
  meta->stride[0] = -64;
  const Bytes picture = first_picture(caps, std::move(buffer));
  for (int at = 0; at < 64 * 48; ++at)
    ASSERT_NEAR(picture.at(at), source.at((47 - at / 64) * 64 + at % 64), 3);
}

TEST(Input, ScaledPicturesResembleGStreamersOwn) {
  const std::string caps = raw_caps("NV12", 96, 64);
  Rig rig(kFine + " output-width=72", caps);
  const GstVideoInfo small = info_of(raw_caps("I420", 72, 48));
  EXPECT_GT(psnr(first_picture(rig, scene(caps, 0)),
                 packed(convert(scene(caps, 0).get(), info_of(caps), small).get(), small)),
            38);
}

TEST(Input, FramesFromTheOfferedPoolAreReadInPlaceAndGiveTheSameBytes) {
  const std::string source = "videotestsrc num-buffers=12 pattern=ball ! " + raw_caps() + " ! ";
  const std::string rest = encoder("name=encoder") + " ! appsink name=out sync=false wait-on-eos=false";
  Pipeline pinned(source + rest);
  Pipeline pageable(source + "identity drop-allocation=true ! " + rest);
  ASSERT_TRUE(pinned.run_to_end());
  ASSERT_TRUE(pageable.run_to_end());
  EXPECT_EQ(statistic(pinned.element("encoder"), "pinned-frames"), "12");
  EXPECT_EQ(statistic(pageable.element("encoder"), "pageable-frames"), "12");
  EXPECT_TRUE(bytes_of(pinned.buffers("out")) == bytes_of(pageable.buffers("out")));
}

TEST(Input, ThePoolPinsNoMoreThanItsBudgetAndStillGrows) {
  const std::string caps = raw_caps("BGRx", 1024, 1000);  // Six fit in 24 MiB.
  Rig rig("output-width=16", caps);
  const Owned<GstQuery> query =
      own(gst_query_new_allocation(own(gst_caps_from_string(caps.c_str())).get(), TRUE));
  ASSERT_TRUE(gst_pad_peer_query(rig.harness->srcpad, query.get()));
  GstBufferPool* offered = nullptr;
  gst_query_parse_nth_allocation_pool(query.get(), 0, &offered, nullptr, nullptr, nullptr);
  const Owned<GstBufferPool> pool = own(offered);
  ASSERT_TRUE(gst_buffer_pool_set_active(offered, TRUE));
  Buffers held;
  while (held.size() < 8) {
    GstBuffer* buffer = nullptr;
    ASSERT_EQ(gst_buffer_pool_acquire_buffer(offered, &buffer, nullptr), GST_FLOW_OK);
    gst_buffer_memset(buffer, 0, 128, gst_buffer_get_size(buffer));
    held.push_back(own(buffer));
  }
  for (Owned<GstBuffer>& buffer : held) ASSERT_EQ(rig.push(std::move(buffer)), GST_FLOW_OK);
  EXPECT_EQ(rig.finish().size(), 8U);
  EXPECT_EQ(statistic(rig.element.get(), "pinned-frames"), "6");
  gst_buffer_pool_set_active(offered, FALSE);
}

TEST(Input, UpstreamHasItsBufferBackWhileTheFrameWaitsForLookahead) {
  Rig rig(kReordered);
  const Owned<GstBuffer> buffer = rig.next_scene();
  ASSERT_EQ(rig.push(own(gst_buffer_ref(buffer.get()))), GST_FLOW_OK);
  EXPECT_TRUE(gst_buffer_is_writable(buffer.get()));
  EXPECT_THAT(rig.take_output(), IsEmpty());
}

TEST(Input, DenoiseBringsNoisyFramesNearerToTheCleanOnes) {
  const auto quality = [](const std::string& properties) {
    Rig rig(kFine + properties);
    rig.noise = 8;
    const Buffers stream = rig.encode(6);
    return psnr(decode(rig.output_caps().get(), stream).at(5), bytes_of(scene(raw_caps(), 5).get()));
  };
  EXPECT_GT(quality(" denoise=50"), quality("") + 2);
}

// The PSNR of the left and the right 48 columns, with a region of interest over the left half.
std::pair<double, double> quality_by_side(const std::string& properties, int delta_qp) {
  constexpr int kWidth = 192;
  constexpr int kHeight = 48;
  const std::string caps = raw_caps("I420", kWidth, kHeight);
  Rig rig(properties, caps);
  Owned<GstBuffer> buffer = scene(caps, 0, 10);
  const Bytes source = bytes_of(buffer.get());
  GstVideoRegionOfInterestMeta* meta =
      gst_buffer_add_video_region_of_interest_meta(buffer.get(), "face", 0, 0, kWidth / 2, 1000);
  gst_video_region_of_interest_meta_add_param(
      meta, gst_structure_new("roi/cudah264", "delta-qp", G_TYPE_INT, delta_qp, nullptr));
  const Bytes picture = first_picture(rig, std::move(buffer));
  const auto columns = [](const Bytes& plane, int from) {
    Bytes part;
    for (int at = 0; at < 48 * kHeight; ++at) part.push_back(plane.at(at / 48 * kWidth + from + at % 48));
    return part;
  };
  return {psnr(columns(picture, 0), columns(source, 0)),
          psnr(columns(picture, kWidth - 48), columns(source, kWidth - 48))};
}

TEST(Input, ARegionsDeltaQpSteersQuality) {
  for (const char* mode : {"rc-mode=cqp quantizer=30", "rc-mode=crf quantizer=30"}) {
    const auto [inside, outside] = quality_by_side(mode, -16);
    EXPECT_GT(inside, outside + 4) << mode;
  }
}

TEST(Input, BackgroundBlurSoftensOnlyWhatLiesOutsideTheRegions) {
  const auto [inside, outside] = quality_by_side(kFine + " background-blur=100", 0);
  EXPECT_GT(inside, 50);
  EXPECT_LT(outside, 36);
}

}  // namespace
}  // namespace cudah264::test

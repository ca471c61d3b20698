#include "tests/gst/streams.h"

#include <gst/app/gstappsrc.h>

#include <algorithm>
#include <memory>

#include "tests/gst/rig.h"

namespace cudah264::test {
namespace {

void parse_nal(GstH264NalParser* parser, GstH264NalUnit& nal, ParsedUnit& unit) {
  unit.nal_types.push_back(nal.type);
  if (nal.type == GST_H264_NAL_SPS) {
    unit.sps_bytes.assign(nal.data + nal.offset, nal.data + nal.offset + nal.size);
    ASSERT_EQ(gst_h264_parser_parse_sps(parser, &nal, &unit.sps), GST_H264_PARSER_OK);
  } else if (nal.type == GST_H264_NAL_PPS) {
    GstH264PPS pps{};
    ASSERT_EQ(gst_h264_parser_parse_pps(parser, &nal, &pps), GST_H264_PARSER_OK);
  } else if (nal.type == GST_H264_NAL_SLICE || nal.type == GST_H264_NAL_SLICE_IDR) {
    GstH264SliceHdr header{};
    ASSERT_EQ(gst_h264_parser_parse_slice_hdr(parser, &nal, &header, TRUE, TRUE), GST_H264_PARSER_OK);
    ++unit.slices;
    unit.cabac = header.pps->entropy_coding_mode_flag != 0;
    unit.transform_8x8 = header.pps->transform_8x8_mode_flag != 0;
    unit.b_slices = GST_H264_IS_B_SLICE(&header);
    unit.qp = 26 + header.pps->pic_init_qp_minus26 + header.slice_qp_delta;
    if (nal.idr_pic_flag != 0) unit.idr_pic_id = header.idr_pic_id;
  }
}

}  // namespace

std::vector<Bytes> decode(const GstCaps* caps, const Buffers& stream) {
  Pipeline pipeline(
      "appsrc name=in format=time max-bytes=0 ! avdec_h264 max-threads=1 ! appsink name=out sync=false "
      "wait-on-eos=false");
  GstAppSrc* source = GST_APP_SRC(pipeline.element("in"));
  gst_app_src_set_caps(source, caps);
  pipeline.set_state(GST_STATE_PLAYING);
  for (const Owned<GstBuffer>& buffer : stream) gst_app_src_push_buffer(source, gst_buffer_ref(buffer.get()));
  gst_app_src_end_of_stream(source);
  EXPECT_TRUE(pipeline.run_to_end());

  std::vector<Bytes> pictures;
  for (const Owned<GstSample>& sample : pipeline.samples("out")) {
    GstVideoInfo info;
    gst_video_info_from_caps(&info, gst_sample_get_caps(sample.get()));
    pictures.push_back(packed(gst_sample_get_buffer(sample.get()), info));
  }
  return pictures;
}

Bytes joined(const std::vector<Bytes>& pictures) {
  Bytes all;
  for (const Bytes& picture : pictures) all.insert(all.end(), picture.begin(), picture.end());
  return all;
}

std::vector<ParsedUnit> parse_units(const Buffers& stream) {
  const std::unique_ptr<GstH264NalParser, void (*)(GstH264NalParser*)> parser(gst_h264_nal_parser_new(),
                                                                              gst_h264_nal_parser_free);
  std::vector<ParsedUnit> units;
  for (const Owned<GstBuffer>& buffer : stream) {
    const Bytes bytes = bytes_of(buffer.get());
    ParsedUnit& unit = units.emplace_back();
    GstH264NalUnit nal{};
    for (GstH264ParserResult found = GST_H264_PARSER_OK; found == GST_H264_PARSER_OK;) {
      found = gst_h264_parser_identify_nalu(parser.get(), bytes.data(), nal.offset + nal.size, bytes.size(),
                                            &nal);
      if (found == GST_H264_PARSER_OK || found == GST_H264_PARSER_NO_NAL_END)
        parse_nal(parser.get(), nal, unit);
    }
  }
  return units;
}

std::vector<int> key_frames(const Buffers& stream) {
  std::vector<int> positions;
  for (const Owned<GstBuffer>& buffer : stream) {
    if (GST_BUFFER_FLAG_IS_SET(buffer.get(), GST_BUFFER_FLAG_DELTA_UNIT)) continue;
    positions.push_back(static_cast<int>((buffer->pts - stream.front()->pts) / kFrameTime));
  }
  return positions;
}

bool contains(GstBuffer* buffer, const Bytes& wanted) {
  const Bytes bytes = bytes_of(buffer);
  return !std::ranges::search(bytes, wanted).empty();
}

}  // namespace cudah264::test

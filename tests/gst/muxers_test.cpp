#include "tests/gst/rig.h"

namespace cudah264::test {
namespace {

struct Container {
  const char* muxer;
  const char* demuxer;
};

constexpr Container kContainers[] = {{"mp4mux", "qtdemux"},
                                     {"matroskamux", "matroskademux"},
                                     {"mpegtsmux", "tsdemux"},
                                     {"flvmux", "flvdemux"}};
constexpr int kFrames = 25;

const std::string kSource =
    "videotestsrc pattern=ball num-buffers=" + std::to_string(kFrames) + " ! " + raw_caps() + " ! ";
const char* const kDecoder = " ! h264parse ! avdec_h264 ! appsink name=video sync=false wait-on-eos=false ";

double milliseconds(GstSample* sample) {
  const GstClockTime pts = gst_sample_get_buffer(sample)->pts;
  return static_cast<double>(
             gst_segment_to_running_time(gst_sample_get_segment(sample), GST_FORMAT_TIME, pts)) /
         GST_MSECOND;
}

// The decoded frames are the reconstruction, a frame's time apart from `start` on.
void expect_pictures(const std::vector<Owned<GstSample>>& video, const ScratchFile& reconstruction,
                     double start) {
  ASSERT_EQ(std::ssize(video), kFrames);
  Bytes decoded;
  for (int index = 0; index < kFrames; ++index) {
    EXPECT_NEAR(milliseconds(video[index].get()) - start, 40 * index, 1.5) << index;
    const Bytes picture = packed(gst_sample_get_buffer(video[index].get()), info_of(raw_caps()));
    decoded.insert(decoded.end(), picture.begin(), picture.end());
  }
  EXPECT_TRUE(decoded == reconstruction.read());
}

class Muxers : public testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(, Muxers, testing::Values("", kReordered),
                         [](const auto& test) { return test.index == 0 ? "Live" : "Reordered"; });

TEST_P(Muxers, EachLinksWithNoParserAndKeepsAudioInSync) {
  if (!has_element("audiotestsrc")) GTEST_SKIP() << "no audiotestsrc";
  for (const Container& container : kContainers) {
    SCOPED_TRACE(container.muxer);
    const ScratchFile file;
    const ScratchFile reconstruction;
    ASSERT_TRUE(Pipeline(kSource + encoder(GetParam() + " recon-location=" + reconstruction.path) +
                         " ! queue ! " + container.muxer + " name=mux ! filesink location=" + file.path +
                         " audiotestsrc num-buffers=40 ! audio/x-raw,rate=44100 ! lamemp3enc ! "
                         "mpegaudioparse ! queue ! mux.")
                    .run_to_end());
    Pipeline player("filesrc location=" + file.path + " ! " + container.demuxer +
                    " name=demux ! video/x-h264 ! queue" + kDecoder +
                    "demux. ! audio/mpeg ! queue ! appsink name=audio sync=false wait-on-eos=false");
    ASSERT_TRUE(player.run_to_end());
    expect_pictures(player.samples("video"), reconstruction,
                    milliseconds(player.samples("audio").at(0).get()));
  }
}

TEST_P(Muxers, RtpPacketsCarryTheStreamWithNoParser) {
  for (const char* format : {"avc", "byte-stream"}) {
    SCOPED_TRACE(format);
    const ScratchFile reconstruction;
    Pipeline pipeline(kSource + encoder(GetParam() + " recon-location=" + reconstruction.path) +
                      " ! video/x-h264,stream-format=" + format + " ! rtph264pay mtu=100 ! rtph264depay" +
                      kDecoder);
    ASSERT_TRUE(pipeline.run_to_end());
    expect_pictures(pipeline.samples("video"), reconstruction, 0);
  }
}

}  // namespace
}  // namespace cudah264::test

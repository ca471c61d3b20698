// What only a GPU can show. Frames reach its memory through GStreamer's own nvcodec elements.
#include "tests/gst/rig.h"
#include "tests/gst/streams.h"

namespace cudah264::test {
namespace {

const std::string kOut = " ! appsink name=out sync=false wait-on-eos=false";
const std::string kUpload = " ! cudaupload ! video/x-raw(memory:CUDAMemory)";

std::string source(int frames, const std::string& caps) {
  return "videotestsrc horizontal-speed=3 num-buffers=" + std::to_string(frames) + " ! " + caps;
}

struct Outcome {
  Bytes stream;
  std::string device_frames;
};

Outcome encode(const std::string& upstream, const std::string& properties = "") {
  Pipeline pipeline(upstream + " ! " + encoder("name=encoder " + properties) + kOut);
  EXPECT_TRUE(pipeline.run_to_end()) << upstream;
  EXPECT_THAT(pipeline.messages.warnings(), IsEmpty());
  return {bytes_of(pipeline.buffers("out")), statistic(pipeline.element("encoder"), "device-frames")};
}

// Frames in the context of a pipeline of their own.
class Uploaded {
 public:
  Uploaded(int frames, const std::string& caps) : pipeline_(source(frames, caps) + kUpload + kOut) {
    EXPECT_TRUE(pipeline_.run_to_end());
    frames_ = pipeline_.buffers("out");
  }

  void push_into(const Rig& rig, int first, int count) const {
    for (int index = first; index < first + count; ++index) {
      ASSERT_EQ(rig.push(own(gst_buffer_ref(frames_.at(index).get()))), GST_FLOW_OK);
    }
  }

 private:
  Pipeline pipeline_;
  Buffers frames_;
};

std::string on_device(std::string caps) { return caps.insert(caps.find(','), "(memory:CUDAMemory)"); }

TEST(Gpu, BothBackendsGiveTheSameBytes) {
  if (!has_gpu()) GTEST_SKIP() << "no GPU";
  const std::string upstream = source(20, raw_caps("BGRx", 322, 182));
  for (const std::string& properties :
       {std::string("bitrate=300"), kReordered, std::string("output-width=200 denoise=50")}) {
    EXPECT_TRUE(encode(upstream, properties).stream == encode(upstream, properties + " backend=cpu").stream)
        << properties;
  }
}

class CudaMemory : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_gpu() || !has_element("cudaupload")) GTEST_SKIP() << "no GPU, or no nvcodec plugin";
    const Owned<GstPad> pad = own(gst_element_get_static_pad(parse("cudah264enc").get(), "sink"));
    if (gst_caps_get_size(own(gst_pad_get_pad_template_caps(pad.get())).get()) == 1)
      GTEST_SKIP() << "built without gstreamer-cuda";
  }

  const std::string caps_ = raw_caps("NV12", 320, 180);
};

TEST_F(CudaMemory, NvdecsFramesStayOnTheGpuAndGiveTheSameBytes) {
  if (!has_element("nvh264dec")) GTEST_SKIP() << "no NVDEC";
  const ScratchFile file;
  ASSERT_TRUE(
      Pipeline(source(60, caps_) + " ! " + encoder(kReordered) + " ! mp4mux ! filesink location=" + file.path)
          .run_to_end());
  const std::string decoder = "filesrc location=" + file.path + " ! qtdemux ! h264parse ! nvh264dec";
  for (const std::string& properties : {std::string(), kReordered}) {
    const Outcome direct = encode(decoder, properties);
    const Outcome copied = encode(decoder + " ! video/x-raw", properties);
    EXPECT_EQ(direct.device_frames, "60");
    EXPECT_TRUE(direct.stream == copied.stream) << properties;
  }
}

TEST_F(CudaMemory, NvdecShowsTheReconstructionOfBFrames) {
  if (!has_element("nvh264dec")) GTEST_SKIP() << "no NVDEC";
  const ScratchFile file;
  Pipeline pipeline(source(40, caps_) + " ! " + encoder("tune=high-quality recon-location=" + file.path) +
                    " ! h264parse ! nvh264dec ! video/x-raw ! videoconvert ! video/x-raw,format=I420" + kOut);
  ASSERT_TRUE(pipeline.run_to_end());
  std::vector<Bytes> pictures;
  for (const Owned<GstBuffer>& buffer : pipeline.buffers("out"))
    pictures.push_back(packed(buffer.get(), info_of(raw_caps("I420", 320, 180))));
  EXPECT_EQ(pictures.size(), 40U);
  EXPECT_TRUE(joined(pictures) == file.read());
}

TEST_F(CudaMemory, EachFormatGivesTheSameBytesAsFromSystemMemory) {
  for (const char* format :
       {"I420", "YV12", "NV12", "P010_10LE", "P016_LE", "Y444", "Y444_16LE", "BGRx", "RGBA"}) {
    const std::string upstream = source(5, raw_caps(format, 322, 182));
    const Outcome uploaded = encode(upstream + kUpload);
    EXPECT_EQ(uploaded.device_frames, "5") << format;
    EXPECT_TRUE(uploaded.stream == encode(upstream).stream) << format;
  }
}

TEST_F(CudaMemory, FormatSizeAndKindOfMemoryMayChangeInMidStream) {
  const std::string other_caps = raw_caps("BGRx", 160, 96);
  const Uploaded first(8, caps_);
  const Uploaded second(16, other_caps);
  Rig rig("", caps_);
  rig.push_scenes(4);
  ASSERT_TRUE(rig.set_caps(on_device(caps_)));
  first.push_into(rig, 4, 4);
  ASSERT_TRUE(rig.set_caps(on_device(other_caps)));
  second.push_into(rig, 8, 4);
  ASSERT_TRUE(rig.set_caps(other_caps));
  for (int index = 12; index < 16; ++index) ASSERT_EQ(rig.push(scene(other_caps, index)), GST_FLOW_OK);
  const Buffers stream = rig.finish();
  EXPECT_EQ(decode(rig.output_caps().get(), stream).size(), 16U);
  EXPECT_EQ(statistic(rig.element.get(), "device-frames"), "8");
  EXPECT_THAT(rig.messages.warnings(), IsEmpty());
}

TEST_F(CudaMemory, FramesFromAnotherContextAreCopiedWithAWarning) {
  const Uploaded ours(6, caps_);
  const Uploaded foreign(6, caps_);
  Rig mixed("", on_device(caps_));
  ours.push_into(mixed, 0, 3);
  foreign.push_into(mixed, 3, 3);
  Rig pure("", on_device(caps_));
  ours.push_into(pure, 0, 6);
  EXPECT_TRUE(bytes_of(mixed.finish()) == bytes_of(pure.finish()));
  EXPECT_EQ(statistic(mixed.element.get(), "device-frames"), "3");
  EXPECT_THAT(mixed.messages.warnings(), ElementsAre(HasSubstr("another device or context")));
}

TEST_F(CudaMemory, ALadderSharesOneUpload) {
  Pipeline pipeline(source(10, caps_) + kUpload + " ! tee name=t ! queue ! " + encoder("name=large") +
                    " ! fakesink t. ! queue ! " + encoder("name=small output-height=90") + " ! fakesink");
  ASSERT_TRUE(pipeline.run_to_end());
  EXPECT_EQ(statistic(pipeline.element("large"), "device-frames"), "10");
  EXPECT_EQ(statistic(pipeline.element("small"), "device-frames"), "10");
}

}  // namespace
}  // namespace cudah264::test

// A GPU with little memory to spare.
#include <gmock/gmock.h>

#include <optional>

#include "common/api/calls.h"
#include "common/support/error.h"
#include "tests/api/client.h"
#include "tests/conformance/encoding.h"
#include "tests/conformance/random.h"
#include "tests/conformance/simulated_gpu.h"

namespace cudah264::conformance {
namespace {

// Gives the least memory with which the stream opens, to within a step.
size_t expect_same_bytes_or_refusal_at_the_start(const Case& test, size_t step) {
  const auto roomy = std::make_shared<SimulatedGpu>();
  const Encoded expected = encode(test, roomy);
  for (size_t bytes = roomy->counts().most_device_bytes + kDriverBytes;; bytes -= step) {
    const auto gpu = std::make_shared<SimulatedGpu>(bytes);
    try {
      make_backend(gpu, resolve(test.options));
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), Error::Kind::OutOfMemory);
      return bytes + step - kDriverBytes;
    }
    EXPECT_EQ(encode(test, gpu).stream.access_units, expected.stream.access_units) << bytes;
  }
}

TEST(ShortMemory, FewerPicturesAreCodedAtATimeWithTheSameBytes) {
  Case test = case_of(Preset::Veryfast, false, 32, 32, 60);
  const auto roomy = std::make_shared<SimulatedGpu>();
  encode(test, roomy);
  const size_t usual = roomy->counts().most_device_bytes;
  EXPECT_LT(expect_same_bytes_or_refusal_at_the_start(test, usual / 6), usual * 3 / 4);
}

TEST(ShortMemory, AStreamTakesNoDeviceMemoryOnceItsFirstFramesAreIn) {
  for (const bool live : {false, true}) {
    for (const RateMode mode : {RateMode::ConstantQuality, RateMode::ConstantBitrate}) {
      const auto gpu = std::make_shared<SimulatedGpu>();
      Case test = case_of(Preset::Medium, live, 32, 16, 150);
      test.options.rate = {.mode = mode, .bitrate_kbps = mode == RateMode::ConstantBitrate ? 50 : 0};
      int early = 0;
      test.edit = [&](Frame& frame) {
        if (frame.id == 8) early = gpu->counts().device_allocations;
      };
      encode(test, gpu);
      EXPECT_EQ(gpu->counts().device_allocations, early) << test.name;
    }
  }
}

// The uploads come on top, as does what the driver adds to each allocation and takes for the kernels.
TEST(ShortMemory, A1080pStreamTakesWhatTheManualSays) {
  const auto mebibytes = [](Preset preset, bool live) {
    const auto gpu = std::make_shared<SimulatedGpu>();
    const Settings settings = resolve({.format = {.width = 1920, .height = 1080, .frame_rate = {30, 1}},
                                       .preset = preset,
                                       .zero_latency = live});
    const auto backend = make_backend(gpu, settings);
    EXPECT_LE(gpu->counts().device_allocations, 4);
    return gpu->counts().device_bytes >> 20;
  };
  EXPECT_LE(mebibytes(Preset::Medium, false), 384U);
  EXPECT_LE(mebibytes(Preset::Veryfast, false), 384U);
  EXPECT_LE(mebibytes(Preset::Veryfast, true), 68U);
}

// Cuts and key frames end windows early, and the frames after them are then estimated again in other windows.
Case restless_case(uint32_t seed) {
  Random random(seed);
  Case test = case_of(Preset::Superfast, false, 32, 32, 90);
  Options& options = test.options;
  options.bframes = random.one_of({0, 1, 3, 7, 7, 11, 15});
  options.lookahead = random.one_of({0, 5, 16});
  options.references = random.between(1, 4);
  options.scenecut = random.one_in(2);
  if (random.one_in(3)) options.search = SearchMethod::Fast;
  if (options.bframes == 0) options.temporal_layers = random.between(1, 3);
  if (random.one_in(2))
    options.rate = {.mode = RateMode::ConstantBitrate, .bitrate_kbps = 60, .buffer_ms = 200};
  const int scene = random.between(2, 9);
  for (size_t index = 1; index < test.clip.size(); ++index) {
    test.clip[index] = random.one_in(scene) ? make_clip(Content::Noise, options.format, 1, index).front()
                                            : test.clip[index - 1];
  }
  test.edit = [seed](Frame& frame) {
    frame.force_idr = (frame.id + seed) % 37 == 0;
    frame.time.follows_long_pause = (frame.id + seed) % 61 == 0;
  };
  return test;
}

TEST(ShortMemory, NoRunOfCutsKeyFramesAndPausesTakesMoreThanTheFirstFrameDid) {
  for (uint32_t seed = 0; seed < soak(40); ++seed) {
    const auto gpu = std::make_shared<SimulatedGpu>();
    Case test = restless_case(seed);
    int early = 0;
    test.edit = [&, edit = test.edit](Frame& frame) {
      edit(frame);
      if (frame.id == 1) early = gpu->counts().device_allocations;
    };
    encode(test, gpu);
    EXPECT_EQ(gpu->counts().device_allocations, early) << "seed " << seed;
  }
}

// Frames that take much memory on their way in, beside what is coded of them.
struct HeavyInput {
  const char* name;
  const char* options;
  cudah264_pixel_format pixels = CUDAH264_I420;
  int transfer = 0;
};

constexpr HeavyInput kHeavyInputs[] = {
    {"Scaled", "output-width=32"},
    {"Denoised", "denoise=30"},
    {"Blurred", "background-blur=50"},
    {"Deinterlaced", "deinterlace=true"},
    {"ToneMapped", "tone-map=true", CUDAH264_P010, kPqTransfer},
    {"Rgb", "output-width=32", CUDAH264_BGRX},
    {"Floats", "", CUDAH264_RGB_FLOAT32},
    {"FullChromaFrom420", "profile=high-4:4:4"},
    {"LosslessRgb", "tune=lossless+high-quality deinterlace=true", CUDAH264_RGB},
    {"Live", "tune=zerolatency bframes=0 rc-lookahead=0 output-width=32 denoise=30 deinterlace=true"},
    {"Everything",
     "profile=high-4:4:4 output-width=32 tone-map=true deinterlace=true denoise=30 background-blur=50",
     CUDAH264_I422_10, kHlgTransfer},
};

// A client of the C API, on a GPU that has so much memory beside the driver's.
class CrampedClient : public test::Client {
 public:
  static constexpr int kFrames = 10;  // More than there are inlets.

  CrampedClient(const HeavyInput& input, size_t bytes)
      : Client(std::string("speed-preset=ultrafast tune=high-quality bframes=1 rc-lookahead=1 ") +
               input.options),
        gpu(std::make_shared<SimulatedGpu>(bytes + kDriverBytes)) {
    const cudah264_device device{gpu};
    EXPECT_EQ(cudah264_use_device(encoder, &device), CUDAH264_OK);
    format.pixels = input.pixels;
    format.colour.transfer = input.transfer;
    format.height = 32;
  }

  bool opens() { return is_no_refusal(cudah264_open(encoder, &format, &info)); }

  // Nothing where the first frame is refused. Fields and regions come only with later frames.
  std::optional<Bytes> code(int times_the_size = 1) {
    static const Bytes noise = make_clip(Content::Noise, {512, 512}, 1, 1).front();
    const cudah264_region region{8, 8, 16, 16, 0};
    int allocations = 0;
    for (int index = 0; index < kFrames; ++index) {
      auto frame = CUDAH264_INIT(cudah264_frame);
      frame.width = times_the_size * format.width;
      frame.height = times_the_size * format.height;
      for (int plane = 0; plane < 3; ++plane) {
        frame.planes[plane] = &noise.at(size_t{1024} * (index + plane));
        frame.strides[plane] = ptrdiff_t{4} * frame.width;
      }
      frame.pts = CUDAH264_NO_TIME;
      frame.flags = index >= kFrames - 2 ? CUDAH264_FRAME_TOP_FIELD_FIRST : 0;
      frame.regions = &region;
      frame.region_count = index > 2 ? 1 : 0;
      if (index > 0) {
        send(frame);
      } else if (is_no_refusal(cudah264_send(encoder, &frame, CUDAH264_WAIT))) {
        allocations = gpu->counts().device_allocations;
      } else {
        return std::nullopt;
      }
    }
    Bytes bytes = finish();
    EXPECT_EQ(std::ssize(packets), kFrames);
    EXPECT_EQ(gpu->counts().device_allocations, allocations) << "after the first frame";
    return bytes;
  }

  const std::shared_ptr<SimulatedGpu> gpu;

 private:
  static bool is_no_refusal(cudah264_status status) {
    if (status == CUDAH264_OK) return true;
    EXPECT_TRUE(test::fails(status, CUDAH264_ERROR_MEMORY, "out of memory"));
    return false;
  }
};

constexpr size_t kPlentyOfBytes = size_t{1} << 30;

class ShortMemoryFor : public testing::TestWithParam<HeavyInput> {};
INSTANTIATE_TEST_SUITE_P(, ShortMemoryFor, testing::ValuesIn(kHeavyInputs),
                         [](const auto& test) { return test.param.name; });

TEST_P(ShortMemoryFor, AStreamThatOpensHasItsUsualBytesAndOneByteLessIsRefused) {
  CrampedClient roomy(GetParam(), kPlentyOfBytes);
  ASSERT_TRUE(roomy.opens());
  const std::optional<Bytes> expected = roomy.code();
  ASSERT_TRUE(expected);
  const size_t usual = roomy.gpu->counts().most_device_bytes;

  size_t refused = 0;
  size_t least = usual;
  while (least - refused > 1) {
    const size_t bytes = (refused + least) / 2;
    (CrampedClient(GetParam(), bytes).opens() ? least : refused) = bytes;
  }
  EXPECT_LT(least, usual);
  for (const size_t bytes : {usual - 1, (least + usual) / 2, least}) {
    CrampedClient client(GetParam(), bytes);
    ASSERT_TRUE(client.opens()) << bytes;
    EXPECT_EQ(client.code(), expected) << bytes;
    if (bytes == least) {
      EXPECT_EQ(client.gpu->counts().most_device_bytes, least) << "opening asks for more than is used";
    }
  }
}

TEST(ShortMemory, FramesThatAreLargerThanTheFormatSaidFitOrTheFirstIsRefused) {
  const HeavyInput plain{"", ""};
  CrampedClient roomy(plain, kPlentyOfBytes);
  ASSERT_TRUE(roomy.opens());
  const size_t opened = roomy.gpu->counts().device_bytes;
  const std::optional<Bytes> expected = roomy.code(3);
  ASSERT_TRUE(expected);
  const size_t added = roomy.gpu->counts().most_device_bytes - opened;

  CrampedClient fitting(plain, opened + added / 4);
  ASSERT_TRUE(fitting.opens());
  EXPECT_EQ(fitting.code(3), expected);
  CrampedClient refused(plain, opened + added / 12);
  ASSERT_TRUE(refused.opens());
  EXPECT_EQ(refused.code(3), std::nullopt);
}

}  // namespace
}  // namespace cudah264::conformance

#include "tests/conformance/encoding.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "tests/conformance/random.h"
#include "tests/cuda/on_each_backend.h"

namespace cudah264::conformance {
namespace {

constexpr int kFramesPerSecond = 30;

Frame frame_of(const Case& test, int index, Timeline& timeline) {
  const h264::VideoFormat& format = test.options.format;
  const uint8_t* luma = test.clip[index].data();
  Frame frame;
  const uint8_t* cb = luma + format.plane_samples(0);
  frame.image = {.format = format.full_chroma() ? PixelFormat::Y444 : PixelFormat::I420,
                 .width = format.width,
                 .height = format.height,
                 .planes = {luma, cb, cb + format.plane_samples(1)},
                 .strides = {format.width, format.plane_width(1), format.plane_width(2)}};
  frame.id = index;
  frame.time = timeline.place({kSecondNs * index / kFramesPerSecond});
  frame.rate = test.options.rate;
  test.edit(frame);
  return frame;
}

// No coefficient is further from the truth than a quantiser's step, and most are much nearer.
double least_psnr(int qp) {
  const double step = std::exp2((qp - 4) / 6.0);
  return 10 * std::log10(255 * 255 / (1 + step * step * 0.6));
}

void expect_close_to_source(const Case& test, const Encoded& encoded) {
  if (test.options.lossless) {
    EXPECT_TRUE(same_pictures(test.options.format, test.clip, encoded.reconstruction)) << "beside the source";
    return;
  }
  if (test.options.rate.mode != RateMode::ConstantQp) return;
  for (const Packet& packet : encoded.packets) {
    const int qp = test.options.rate.quantizer + (packet.type == h264::SliceType::B ? 2 : 0);
    const int64_t frame = packet.display_index;
    ASSERT_GE(psnr(test.clip[frame], encoded.reconstruction[frame]), least_psnr(qp)) << "frame " << frame;
  }
}

bool needs_high_444(Mode mode) { return mode.lossless || mode.chroma == h264::Chroma::Yuv444; }

void draw_tools(Options& options, Random& random) {
  options.preset = static_cast<Preset>(random.between(0, static_cast<int>(Preset::Placebo)));
  options.profile = random.one_in(2) ? h264::Profile::High : static_cast<h264::Profile>(random.between(0, 2));
  options.zero_latency = random.one_in(2);
  options.fast_decode = random.one_in(12);
  options.psy_tune = static_cast<PsyTune>(random.between(0, 5));
  options.key_interval = random.one_of({0, 0, -1, 1, 2, 5});
  options.intra_refresh = random.one_in(8);
  options.delimiters = random.one_in(2);
  if (random.one_in(3)) options.slices = random.between(2, 5);
  if (random.one_in(3)) options.bframes = random.between(0, 8);
  if (random.one_in(3)) options.references = random.between(1, 6);
  if (random.one_in(4)) options.lookahead = random.between(0, 6);
  if (random.one_in(4)) options.cabac = random.one_in(2);
  if (random.one_in(4)) options.transform_8x8 = random.one_in(2);
  if (random.one_in(4)) options.scenecut = random.one_in(2);
  if (random.one_in(2)) options.search = static_cast<SearchMethod>(random.between(0, 2));
  if (random.one_in(4)) options.search_range = random.between(16, 48);
}

}  // namespace

Case make_case(std::string name, Content content, int width, int height, int frames, int qp, Mode mode) {
  Case test{.name = std::move(name)};
  test.options.format = {
      .width = width, .height = height, .frame_rate = {kFramesPerSecond, 1}, .chroma = mode.chroma};
  test.options.lossless = mode.lossless;
  if (needs_high_444(mode)) test.options.profile = h264::Profile::High444;
  test.options.rate = {.mode = RateMode::ConstantQp, .quantizer = qp};
  test.clip = make_clip(content, test.options.format, frames, width + height + qp);
  return test;
}

Case case_of(Preset preset, bool live, int width, int height, int frames) {
  Case test =
      make_case(std::to_string(width) + (live ? " live" : " file"), Content::Moving, width, height, frames);
  test.options.preset = preset;
  test.options.zero_latency = live;
  test.options.rate.mode = RateMode::ConstantQuality;
  return test;
}

Case random_case(uint32_t seed, Mode mode) {
  Random random(seed);
  const int longest = random.one_of({8, 24, 56, 56, 80});
  const auto side = [&] {
    return mode.chroma == h264::Chroma::Yuv444 ? random.between(1, 2 * longest)
                                               : 2 * random.between(1, longest);
  };
  const int width = side();
  const int height = side();
  const auto content = static_cast<Content>(random.between(0, kContents - 1));
  const int frames = random.between(2, 14);
  Case test =
      make_case("seed " + std::to_string(seed), content, width, height, frames, random.between(0, 51), mode);
  draw_tools(test.options, random);
  if (needs_high_444(mode)) test.options.profile = h264::Profile::High444;
  RateTargets& rate = test.options.rate;
  if (random.one_in(2)) rate.mode = static_cast<RateMode>(random.between(1, 3));
  if (rate.mode != RateMode::ConstantQuality || random.one_in(3)) {
    rate.bitrate_kbps = 10 + width * height / random.one_of({2, 20, 200});
    rate.max_bitrate_kbps = rate.bitrate_kbps * random.between(0, 2);
    rate.buffer_ms = random.one_of({0, 34, 200, 600});
  }
  return test;
}

Case random_high_444_case(uint32_t seed) {
  constexpr Mode kModes[] = {k444, kLossless420, k444, kLossless444};
  return random_case(seed, kModes[seed % std::size(kModes)]);
}

uint32_t soak(uint32_t usual) {
  const char* factor = std::getenv("CUDAH264_SOAK");  // NOLINT(concurrency-mt-unsafe): nothing sets it.
  return factor != nullptr ? usual * std::max(std::stoi(factor), 1) : usual;
}

int Encoded::count(h264::SliceType type) const { return std::ranges::count(packets, type, &Packet::type); }

int64_t Encoded::bytes() const {
  int64_t sum = 0;
  for (const Bytes& unit : stream.access_units) sum += std::ssize(unit);
  return sum;
}

Encoded encode(const Case& test, const std::shared_ptr<DeviceContext>& context, Pace pace) {
  Options options = test.options;
  options.keep_reconstruction = true;
  const StreamInfo info = resolve(options).stream;
  const Settings settings = resolve(options);
  Encoder encoder(settings, make_backend(context, settings));
  Timeline timeline(settings.stream.sequence);
  Encoded encoded{.stream = {options.format, {}}, .reconstruction = Pictures(test.clip.size())};
  const auto receive_up_to = [&](int count) {
    while (std::ssize(encoded.packets) < count) {
      Packet packet = encoder.receive().value_or(Packet{});
      encoded.stream.access_units.push_back(std::move(packet.data));
      encoded.reconstruction.at(packet.display_index) = std::move(packet.reconstruction);
      encoded.packets.push_back(std::move(packet));
    }
  };
  const int inside = pace == Pace::InStep ? info.held_frames : info.max_frames_in_flight - 1;
  for (int index = 0; index < std::ssize(test.clip); ++index) {
    receive_up_to(index - inside);
    encoder.submit(frame_of(test, index, timeline));
  }
  encoder.release_held_frames();
  receive_up_to(std::ssize(test.clip));
  return encoded;
}

std::vector<Encoded> expect_conformance(const std::vector<Case>& cases) {
  const std::shared_ptr<DeviceContext> context = usable_gpus() > 0 ? test_gpu() : use_cpu();
  std::vector<Encoded> results;
  std::vector<Stream> streams;
  for (const Case& test : cases) {
    results.push_back(encode(test, context));
    streams.push_back(results.back().stream);
  }
  const std::vector<Pictures> decoded = decode_with_ffmpeg(streams);
  for (size_t i = 0; i < cases.size(); ++i) {
    SCOPED_TRACE(cases[i].name);
    const Encoded& encoded = results[i];
    const h264::VideoFormat& format = encoded.stream.format;
    EXPECT_TRUE(same_pictures(format, encoded.reconstruction, decoded[i])) << "in FFmpeg";
    const h264::Sequence sequence = resolve(cases[i].options).stream.sequence;
    if (sequence.max_num_reorder_frames == 0 && sequence.profile != h264::Profile::High444) {
      EXPECT_TRUE(same_pictures(format, encoded.reconstruction, decode_with_openh264(encoded.stream)))
          << "in OpenH264";
    }
    expect_close_to_source(cases[i], encoded);
  }
  return results;
}

void expect_random_conformance(uint32_t batch, const std::function<Case(uint32_t seed)>& draw,
                               const std::function<void(const Case&, const Encoded&)>& look) {
  for (uint32_t first = 0; first < soak(2 * batch); first += batch) {
    std::vector<Case> cases;
    for (uint32_t seed = first; seed < first + batch; ++seed) cases.push_back(draw(seed));
    const std::vector<Encoded> results = expect_conformance(cases);
    for (size_t i = 0; i < cases.size(); ++i) look(cases[i], results[i]);
  }
}

}  // namespace cudah264::conformance

#include "common/api/formats.h"

#include <algorithm>
#include <climits>
#include <numeric>
#include <span>

#include "common/api/calls.h"
#include "common/api/lossless.h"
#include "common/h264/headers/nal.h"
#include "common/h264/headers/parameter_sets.h"
#include "common/h264/tables/levels.h"

namespace cudah264::api {
namespace {

// Code points of Tables E-3 to E-5.
constexpr int kUnspecified = 2;
constexpr int kBt709 = 1;
constexpr int kBt601 = 6;
constexpr int kSrgbTransfer = 13;

constexpr int kMostSdLines = 576;
constexpr size_t kUuidBytes = 16;

static_assert(static_cast<int>(PixelFormat::RgbFloat32) == CUDAH264_RGB_FLOAT32);
static_assert(static_cast<int>(MemoryKind::Device) == CUDAH264_MEMORY_DEVICE);

PixelFormat pixels_of(const cudah264_format& format) {
  return static_cast<PixelFormat>(known(format.pixels, CUDAH264_RGB_FLOAT32, "format->pixels"));
}

h264::Fraction fraction_of(cudah264_fraction fraction, h264::Fraction if_zero, const char* name) {
  if (fraction.numerator == 0) return if_zero;
  if (fraction.numerator < 0 || fraction.denominator <= 0) {
    refuse_argument(std::string(name) + " is " + std::to_string(fraction.numerator) + "/" +
                    std::to_string(fraction.denominator) + ", which is not above 0");
  }
  return {fraction.numerator, fraction.denominator};
}

// Decoders take grey for full-range, so that is how masks come back as they were.
bool is_usually_full_range(PixelFormat pixels, const Wishes& wishes) {
  return is_rgb(pixels) || (pixels == PixelFormat::Gray8 && wishes.options.lossless);
}

h264::Colour input_colour(const cudah264_format& format, const Wishes& wishes) {
  const cudah264_colour& colour = format.colour;
  const auto code_point = [](int code, const char* name) {
    if (code < 0 || code > 255) refuse_argument(std::string(name) + " is not from 0 to 255");
    return code == 0 ? kUnspecified : code;
  };
  if (colour.chroma_location < 0 || colour.chroma_location > 5)
    refuse_argument("format->colour.chroma_location is not from 0 to 5");
  const int range = known(colour.range, CUDAH264_RANGE_FULL, "format->colour.range");
  return {.primaries = code_point(colour.primaries, "format->colour.primaries"),
          .transfer = code_point(colour.transfer, "format->colour.transfer"),
          .matrix = code_point(colour.matrix, "format->colour.matrix"),
          .full_range = range == CUDAH264_RANGE_USUAL ? is_usually_full_range(pixels_of(format), wishes)
                                                      : range == CUDAH264_RANGE_FULL,
          .chroma_location = colour.chroma_location};
}

// A peak below SDR's is a writer's mistake, as where a phone states 1,000 nits in the wrong unit.
int peak_nits(const cudah264_format& format) {
  constexpr int kLeast = 100;
  constexpr int kMost = 10000;
  std::optional<int> peak;
  for (const int stated : {format.content_peak_nits, format.mastering_peak_nits}) {
    if (stated >= kLeast && stated <= kMost) peak = std::min(stated, peak.value_or(kMost));
  }
  return peak.value_or(kUsualPeakNits);
}

FieldOrder field_order_of(const cudah264_frame& frame) {
  const bool top = (frame.flags & CUDAH264_FRAME_TOP_FIELD_FIRST) != 0;
  const bool bottom = (frame.flags & CUDAH264_FRAME_BOTTOM_FIELD_FIRST) != 0;
  if (top && bottom) refuse_argument("frame->flags says that both fields are the first");
  return top ? FieldOrder::TopFirst : bottom ? FieldOrder::BottomFirst : FieldOrder::Progressive;
}

h264::Colour coded_colour(const cudah264_format& format, const Wishes& wishes,
                          const h264::VideoFormat& coded) {
  const PixelFormat pixels = pixels_of(format);
  h264::Colour colour = input_colour(format, wishes);
  // The tone mapper gives RGB.
  const bool mapped = wishes.filters.tone_map && can_tone_map(pixels, colour);
  if (mapped) colour = {.primaries = kBt709, .transfer = kBt709, .full_range = true};
  if (mapped || is_rgb(pixels)) {
    // RGB that says nothing of itself is sRGB.
    if (colour.primaries == kUnspecified) colour.primaries = kBt709;
    if (colour.transfer == kUnspecified) colour.transfer = kSrgbTransfer;
    // These are what players assume where they ignore the VUI.
    const int usual = mapped || coded.height > kMostSdLines ? kBt709 : kBt601;
    const bool exact = !mapped && wishes.options.lossless;
    const bool gbr = exact && coded.full_chroma() && !is_grey(format);
    colour.matrix = wishes.colour_matrix.value_or(gbr ? kGbrMatrix : usual);
    if (colour.matrix != kGbrMatrix) {
      if (!exact || !is_grey(format)) colour.full_range = false;  // Any matrix makes grey its own luma.
    } else if (!coded.full_chroma()) {
      throw Error(Error::Kind::Settings, "colour-matrix=rgb needs 4:4:4, which profile=high-4:4:4 gives");
    }
  }
  colour.full_range = wishes.full_range.value_or(colour.full_range);
  if (!is_420(pixels) || coded.full_chroma()) colour.chroma_location = 0;
  return colour;
}

h264::Chroma coded_chroma(const cudah264_format& format, const Wishes& wishes) {
  using enum h264::Chroma;
  if (wishes.chroma) return *wishes.chroma;
  if (!wishes.options.lossless) return wishes.options.profile == h264::Profile::High444 ? Yuv444 : Yuv420;
  // Grey is exact in either, but only 4:4:4 can have an odd side.
  const bool odd = format.width % 2 != 0 || format.height % 2 != 0;
  return has_more_chroma_than_420(format) || (is_grey(format) && odd) ? Yuv444 : Yuv420;
}

// The even number nearest to given * other / along.
int in_proportion(int64_t given, int64_t other, int64_t along) {
  return 2 * static_cast<int>(std::clamp<int64_t>((given * other + along) / (2 * along), 1, INT_MAX / 4));
}

h264::VideoFormat coded_format(const cudah264_format& format, const Wishes& wishes) {
  pixels_of(format);  // It checks them.
  h264::check_picture_size(format.width, format.height);
  const bool scales = wishes.output_width != 0 || wishes.output_height != 0;
  const h264::Chroma chroma = coded_chroma(format, wishes);
  const int step = chroma == h264::Chroma::Yuv444 ? 1 : 2;
  const int width = round_up(scales ? wishes.output_width : format.width, step);
  const int height = round_up(scales ? wishes.output_height : format.height, step);
  h264::VideoFormat coded{.width = width != 0 ? width : in_proportion(height, format.width, format.height),
                          .height = height != 0 ? height : in_proportion(width, format.height, format.width),
                          .frame_rate = fraction_of(format.frame_rate, {}, "format->frame_rate"),
                          .pixel_aspect = fraction_of(format.pixel_aspect, {1, 1}, "format->pixel_aspect"),
                          .chroma = chroma};
  h264::check_picture_size(coded.width, coded.height);
  coded.colour = coded_colour(format, wishes, coded);

  if (wishes.output_width == 0 || wishes.output_height == 0) return coded;
  // The picture keeps its shape on the screen, so the pixels change theirs.
  const int64_t wide = int64_t{coded.pixel_aspect.numerator} * format.width * coded.height;
  const int64_t tall = int64_t{coded.pixel_aspect.denominator} * format.height * coded.width;
  const int64_t divisor = std::gcd(wide, tall);
  if (std::max(wide, tall) / divisor <= INT_MAX)
    coded.pixel_aspect = {static_cast<int>(wide / divisor), static_cast<int>(tall / divisor)};
  return coded;
}

template <class T>
std::span<const T> array_of(const T* first, int count, const char* name) {
  if (count < 0) refuse_argument(std::string("the count of ") + name + " is below 0");
  return count > 0 ? std::span(&required(first, name), count) : std::span<const T>();
}

h264::Sei sei_of(const cudah264_frame& frame) {
  h264::Sei sei;
  for (const cudah264_sei& message : array_of(frame.sei, frame.sei_count, "frame->sei")) {
    const bool captions =
        known(message.kind, CUDAH264_SEI_CAPTIONS, "an SEI's kind") == CUDAH264_SEI_CAPTIONS;
    if (!captions && message.data_size < kUuidBytes) {
      throw Error(Error::Kind::Input, "User data of " + std::to_string(message.data_size) +
                                          " bytes is too short to begin with a UUID");
    }
    if (message.data_size == 0) continue;
    const uint8_t* data = &required(message.data, "an SEI's data");
    (captions ? sei.captions : sei.user_data).emplace_back(data, data + message.data_size);
  }
  return sei;
}

uint32_t copy_bytes(const std::vector<uint8_t>& bytes, std::span<uint8_t> to) {
  if (bytes.size() > to.size()) throw std::length_error("the parameter sets are too long");
  std::ranges::copy(bytes, to.begin());
  return bytes.size();
}

}  // namespace

Settings settings_for(const cudah264_format& format, const Wishes& wishes) {
  Options options = wishes.options;
  options.format = coded_format(format, wishes);
  Settings settings = resolve(options);
  if (wishes.colour_matrix && *wishes.colour_matrix != options.format.colour.matrix)
    settings.stream.overruled.emplace_back("colour-matrix is ignored: only RGB is given a matrix");
  if (options.lossless) {
    for (std::string& text : lossless_warnings(format, input_colour(format, wishes), options.format, wishes))
      settings.stream.warnings.push_back(std::move(text));
  }
  if (wishes.filters.tone_map && is_hdr(options.format.colour)) {
    settings.stream.warnings.emplace_back(
        "The stream stays HDR: tone-map takes neither floats nor the matrices of ICtCp, YCgCo and constant "
        "luminance");
  }
  return settings;
}

ExpectedInput expected_input(const cudah264_format& format, const Wishes& wishes) {
  return {pixels_of(format), format.width, format.height, input_colour(format, wishes), wishes.filters};
}

cudah264_stream_info stream_info_of(const Settings& settings) {
  const StreamInfo& stream = settings.stream;
  const h264::VideoFormat& format = stream.sequence.format;
  const h264::Colour& colour = format.colour;
  const std::vector<uint8_t> sps = h264::sps_nal(stream.sequence);
  const RateLimits limits(settings.options.rate, settings.ceiling, {});
  cudah264_stream_info info{
      .size = sizeof info,
      .width = format.width,
      .height = format.height,
      .pixel_aspect = {format.pixel_aspect.numerator, format.pixel_aspect.denominator},
      .colour = {colour.primaries, colour.transfer, colour.matrix,
                 colour.full_range ? CUDAH264_RANGE_FULL : CUDAH264_RANGE_LIMITED, colour.chroma_location},
      .profile_idc = sps.at(1),
      .constraint_flags = sps.at(2),
      .level_idc = sps.at(3),
      .exceeds_level = stream.exceeds_level,
      .zero_latency = settings.options.zero_latency,
      .reorder_depth = stream.sequence.max_num_reorder_frames,
      .held_frames = stream.held_frames,
      .most_in_flight = stream.max_frames_in_flight,
      .average_kbps = limits.average_kbps,
      .peak_kbps = limits.peak_kbps,
      .temporal_layers = settings.temporal_layers,
      .chroma_format_idc = static_cast<int>(format.chroma),
      .lossless = stream.sequence.lossless};
  std::vector<uint8_t> sets;
  h264::append_framed_bytes(sps, h264::NalFormat::ByteStream, sets);
  h264::append_framed_bytes(h264::pps_nal(stream.sequence), h264::NalFormat::ByteStream, sets);
  info.parameter_sets_size = copy_bytes(sets, info.parameter_sets);
  info.avc_record_size = copy_bytes(h264::avc_configuration(stream.sequence), info.avc_record);
  return info;
}

Frame frame_of(const cudah264_frame& frame, const cudah264_format& format, const Wishes& wishes) {
  constexpr uint32_t kFlags = CUDAH264_FRAME_KEY | CUDAH264_FRAME_DISCONTINUITY | CUDAH264_FRAME_READ_LATER |
                              CUDAH264_FRAME_TOP_FIELD_FIRST | CUDAH264_FRAME_BOTTOM_FIELD_FIRST;
  if ((frame.flags & ~kFlags) != 0) refuse_argument("frame->flags has a bit that means nothing");
  Frame result{.id = frame.id, .force_idr = (frame.flags & CUDAH264_FRAME_KEY) != 0, .sei = sei_of(frame)};
  Image& image = result.image;
  image.format = pixels_of(format);
  image.width = frame.width != 0 ? frame.width : format.width;
  image.height = frame.height != 0 ? frame.height : format.height;
  for (int plane = 0; plane < 3; ++plane) {
    image.planes[plane] = static_cast<const uint8_t*>(frame.planes[plane]);
    image.strides[plane] = frame.strides[plane];
    image.sample_steps[plane] = frame.sample_steps[plane];
  }
  if (frame.black != 0 || frame.white != 0) {
    image.black = frame.black;
    image.white = frame.white;
  }
  image.colour = input_colour(format, wishes);
  image.peak_nits = peak_nits(format);
  image.field_order = field_order_of(frame);
  image.memory = static_cast<MemoryKind>(known(frame.memory, CUDAH264_MEMORY_DEVICE, "frame->memory"));
  image.producer_stream = frame.cuda_stream;
  for (const cudah264_region& region : array_of(frame.regions, frame.region_count, "frame->regions"))
    image.regions.push_back({region.x, region.y, region.width, region.height, region.delta_qp});
  return result;
}

StatedTime time_of(const cudah264_frame& frame) {
  return {.pts_ns = frame.pts != CUDAH264_NO_TIME ? std::optional(frame.pts) : std::nullopt,
          .duration_ns = frame.duration,
          .discontinuity = (frame.flags & CUDAH264_FRAME_DISCONTINUITY) != 0};
}

}  // namespace cudah264::api

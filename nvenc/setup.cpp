#include "nvenc/setup.h"

#include <climits>
#include <cstdlib>
#include <numeric>
#include <sstream>

#include "nvenc/catalogue.h"
#include "nvenc/checks.h"

namespace cudah264::nvenc {
namespace {

using std::to_string;

constexpr int kLongestLookahead = 120;
constexpr int64_t kLongestRecoveryMs = 10'000;
constexpr cudah264_fraction kAssumedFrameRate{30, 1};
constexpr uint32_t kLevel1b = 9;

bool has_full_chroma(const H264Config& h264) { return h264.chroma_format_idc == 3; }

void refuse_what_we_lack(const Initialisation& initialisation, const Config& config) {
  const H264Config& h264 = config.h264;
  const auto asks = [&](uint32_t flags) { return (initialisation.flags & flags) != 0; };
  const auto uses = [&](uint32_t flags) { return (h264.flags & flags) != 0; };
  require_h264(initialisation.codec);
  refuse_if(initialisation.asynchronous != 0, "completion events, which NVENC too has only on Windows");
  refuse_if(asks(Initialisation::kSliceOffsets | Initialisation::kPartialOutput), "output slice by slice");
  refuse_if(asks(Initialisation::kMotionOnly), "motion estimation without encoding");
  refuse_if(asks(Initialisation::other_outputs(layout_of(&initialisation))),
            "output in GPU memory, or output of the reconstruction or of block statistics");
  refuse_if((h264.chroma_format_idc > 1 && !has_full_chroma(h264)) || config.monochrome != 0,
            "4:2:2 or monochrome output: it codes 4:2:0 and 4:4:4");
  refuse_if(h264.output_bits > 8, "10-bit output");
  refuse_if(config.field_mode > Config::kProgressive, "interlaced coding");
  refuse_if(uses(H264Config::kStereo | H264Config::kFramePacking), "stereo video");
  refuse_if(uses(H264Config::kLongTermReferences), "long-term references that the client marks");
  refuse_if(uses(H264Config::kConstrainedSlices | H264Config::kConstrainedIntra), "constrained prediction");
  refuse_if(h264.slice_mode == H264Config::kBytesPerSlice && h264.slice_value != 0,
            "slices of a limited size in bytes");
  refuse_if(h264.sps_id != 0 || h264.pps_id != 0, "parameter sets with an id other than 0");
  refuse_if(config.rate.qp_map_mode != 0, "maps of QPs");
  refuse_if(config.anchor_distance > kMostBframes + 1, "more than 15 B-frames in a row");
}

std::string thousands(uint32_t count) {
  return to_string(std::max<uint32_t>(count / 1000, count > 0 ? 1 : 0));
}

void translate_rate(const Config& config, Options& options) {
  using enum RateMode;
  const RateConfig& rate = config.rate;
  if (rate.mode == ConstantQp) {
    options["rc-mode"] = "cqp";
    options["quantizer"] = to_string(rate.constant_qp.p);
    return;
  }
  const bool constant = rate.mode == Cbr || rate.mode == CbrLowDelay || rate.mode == CbrHq;
  require(constant || rate.mode == Vbr || rate.mode == VbrMinQp || rate.mode == VbrHq,
          Status::InvalidParameter, "the mode of rate control is unknown");
  if (!constant && (rate.quality != 0 || rate.average_bps == 0)) {
    options["rc-mode"] = "crf";
    if (rate.quality != 0) options["quantizer"] = to_string(rate.quality + rate.quality_fraction / 128);
  } else {
    options["rc-mode"] = constant ? "cbr" : "vbr";
    options["bitrate"] = thousands(rate.average_bps);
  }
  if ((rate.flags & RateConfig::kLeastQp) != 0) options["qp-min"] = to_string(rate.least_qp.p);
  if ((rate.flags & RateConfig::kMostQp) != 0) options["qp-max"] = to_string(rate.most_qp.p);

  if (!constant && rate.peak_bps == 0) {
    options["vbv-buf-capacity"] = "0";  // Nothing caps the rate, whatever buffer is named.
    return;
  }
  if (!constant) options["max-bitrate"] = thousands(rate.peak_bps);
  options["vbv-buffer-size"] = thousands(rate.buffer_bits);
  if (constant && (config.h264.flags & H264Config::kFiller) != 0) {
    options["nal-hrd"] = "cbr";
  } else if ((config.h264.flags & H264Config::kBufferingPeriod) != 0) {
    options["nal-hrd"] = "vbr";
  }
}

void translate_key_frames(const Config& config, bool client_chooses_types, Options& options) {
  const H264Config& h264 = config.h264;
  uint32_t period = h264.idr_period != 0 ? h264.idr_period : config.gop_length;
  if (client_chooses_types) period = kEndless;
  if ((h264.flags & H264Config::kIntraRefresh) != 0) {
    options["intra-refresh"] = "true";
    period = h264.refresh_period;
  }
  if (period != 0) options["gop-size"] = period > INT_MAX ? "-1" : to_string(period);
  // Segments and ladders count on NVENC's IDRs being evenly spaced. A cut is still coded as a cut.
  options["scenecut"] = "false";
}

uint64_t count_slices(const Initialisation& initialisation, const H264Config& h264) {
  if (h264.slice_value == 0) return 1;
  const uint64_t rows = (initialisation.height + 15) / 16;
  const uint64_t units =
      h264.slice_mode == H264Config::kRowsPerSlice ? rows : rows * ((initialisation.width + 15) / 16);
  return std::min<uint64_t>(rows, h264.slice_mode == H264Config::kSliceCount
                                      ? h264.slice_value
                                      : (units + h264.slice_value - 1) / h264.slice_value);
}

// Clients leave their usual profile in place when they ask for 4:4:4 or lossless coding, so those two win.
void translate_profile(const Config& config, bool lossless, Options& options) {
  const bool full_chroma = has_full_chroma(config.h264);
  const Profile& profile = find_profile(config.profile);
  options["profile"] = lossless || full_chroma ? "high-4:4:4" : profile.name;
  options["chroma-format"] = full_chroma ? "4:4:4" : "4:2:0";
  if (lossless) options["tune"] += "+lossless";
}

void translate_tools(const Initialisation& initialisation, const Config& config, Options& options) {
  const H264Config& h264 = config.h264;
  if (const uint32_t level = h264.level_idc; level != 0) {
    options["level"] = level == kLevel1b
                           ? "1b"
                           : to_string(level / 10) + (level % 10 != 0 ? "." + to_string(level % 10) : "");
  }
  if (h264.entropy_coder != 0) options["cabac"] = h264.entropy_coder == H264Config::kCabac ? "true" : "false";
  if (h264.transform != 0) options["dct8x8"] = h264.transform == H264Config::kTransform8x8 ? "true" : "false";
  if (h264.disable_deblocking_filter_idc == 1) options["tune"] += "+fastdecode";
  if (const uint32_t count = h264.references != 0 ? h264.references : h264.stored_references; count != 0) {
    options["ref"] = to_string(count);
  }
  options["aud"] = (h264.flags & H264Config::kDelimiters) != 0 ? "true" : "false";
  options["num-slices"] = to_string(count_slices(initialisation, h264));
}

cudah264_fraction reduced(uint64_t numerator, uint64_t denominator) {
  if (numerator == 0 || denominator == 0) return {};
  const uint64_t divisor = std::gcd(numerator, denominator);
  const uint64_t scale = divisor * (std::max(numerator, denominator) / divisor / INT_MAX + 1);
  return {static_cast<int32_t>(numerator / scale),
          static_cast<int32_t>(std::max<uint64_t>(denominator / scale, 1))};
}

// The VUI describes the coded pictures. So for RGB it does not describe the input, but chooses the
// conversion.
void translate_colour(const H264Config& h264, Setup& setup) {
  const Vui& vui = h264.vui;
  cudah264_format& format = setup.format;
  cudah264_colour& colour = format.colour;
  Options& options = setup.options;
  const bool full_range = vui.has_signal_type != 0 && vui.full_range != 0;
  const bool has_colour = vui.has_signal_type != 0 && vui.has_colour != 0;
  const uint32_t matrix = has_colour ? vui.matrix : 0;
  const bool gbr = has_colour && matrix == 0 && has_full_chroma(h264);
  setup.gbr_planes = gbr && (format.pixels == CUDAH264_Y444 || format.pixels == CUDAH264_Y444_16);
  if (setup.gbr_planes)
    format.pixels = format.pixels == CUDAH264_Y444 ? CUDAH264_RGB_PLANAR : CUDAH264_RGB_PLANAR_16;
  if (gbr) options["colour-matrix"] = "rgb";
  if (has_colour) {
    colour.primaries = static_cast<int32_t>(vui.primaries);
    colour.transfer = static_cast<int32_t>(vui.transfer);
  }
  // FFmpeg leaves the flag of full range clear for RGB whose range is not stated, so GBR is always full.
  if (!setup.gbr_planes && format.pixels != CUDAH264_BGRX && format.pixels != CUDAH264_RGBX) {
    colour.matrix = static_cast<int32_t>(matrix);
    colour.range = full_range ? CUDAH264_RANGE_FULL : CUDAH264_RANGE_LIMITED;
    if (vui.has_chroma_location != 0) colour.chroma_location = static_cast<int32_t>(vui.chroma_location);
  } else if (matrix != 0 && matrix != 2) {  // Neither RGB itself nor unspecified.
    options["colour-matrix"] = to_string(matrix);
    options["colour-range"] = full_range ? "full" : "limited";
  }
}

// A client that means to invalidate references asks us to store more of them than a frame may use.
void translate_resilience(const Config& config, Setup& setup) {
  const H264Config& h264 = config.h264;
  if ((h264.flags & (H264Config::kTemporalLayers | H264Config::kHierarchicalP)) != 0 &&
      h264.temporal_layers > 1) {
    refuse_if(h264.temporal_layers > kMostTemporalLayers, "more than 3 temporal layers");
    setup.options["temporal-layers"] = to_string(h264.temporal_layers);
  }
  const bool holds_frames = config.anchor_distance > 1 || (config.rate.flags & RateConfig::kLookahead) != 0;
  if (!holds_frames && h264.stored_references > std::max(h264.references, 1U)) {
    const int64_t window_ms = std::min(h264.stored_references, 16U) * (setup.frame_ns / 1'000'000 + 1);
    setup.options["recovery-window"] = to_string(std::min(window_ms, kLongestRecoveryMs));
  }
}

cudah264_stream_info describe(const Setup& setup) {
  auto info = CUDAH264_INIT(cudah264_stream_info);
  check(cudah264_describe(make_encoder(setup.options).get(), &setup.format, &info));
  return info;
}

// A client has buffers for its lookahead and one run of B-frames, and the library may hold no more frames.
void fit_to_buffers(const Config& config, Setup& setup) {
  const bool delays = (config.rate.flags & RateConfig::kNoReordering) == 0 && !setup.client_chooses_types;
  const int bframes = delays ? std::max(config.anchor_distance, 1) - 1 : 0;
  const int allowed = delays && (config.rate.flags & RateConfig::kLookahead) != 0 ? config.rate.lookahead : 0;
  int lookahead = std::min(allowed, kLongestLookahead);
  setup.options["bframes"] = to_string(bframes);
  setup.options["rc-lookahead"] = to_string(lookahead);
  const int excess = describe(setup).held_frames - (allowed + bframes);
  lookahead = std::clamp(lookahead - excess, 0, lookahead);
  setup.options["rc-lookahead"] = to_string(lookahead);
  setup.looks_ahead = lookahead > 0;
}

}  // namespace

Encoder make_encoder(const Options& options) {
  cudah264_encoder* made = nullptr;
  check(cudah264_create(&made));
  Encoder encoder(made, cudah264_close);
  for (const auto& [name, value] : options) check(cudah264_set_option(made, name.c_str(), value.c_str()));
  return encoder;
}

Options users_options() {
  const char* text =
      std::getenv("CUDAH264_NVENC_OPTIONS");  // NOLINT(concurrency-mt-unsafe): we never write it.
  std::istringstream words(text != nullptr ? text : "");
  Options options;
  for (std::string word; words >> word;) {
    const size_t equals = word.find('=');
    require(equals != std::string::npos, Status::InvalidParameter,
            "CUDAH264_NVENC_OPTIONS takes words of the form OPTION=VALUE");
    options[word.substr(0, equals)] = word.substr(equals + 1);
  }
  return options;
}

Setup translate(const Initialisation& initialisation, const Config& config, cudah264_pixel_format pixels) {
  refuse_what_we_lack(initialisation, config);
  const uint64_t width = initialisation.width;
  const uint64_t height = initialisation.height;
  require(std::max(width, height) <= kLongestSide, Status::InvalidParameter,
          "a side of the picture is longer than 16384 pixels");
  Setup setup{
      .format = {.size = sizeof(cudah264_format),
                 .pixels = pixels,
                 .width = static_cast<int32_t>(width),
                 .height = static_cast<int32_t>(height),
                 .frame_rate = reduced(initialisation.rate_numerator, initialisation.rate_denominator),
                 .pixel_aspect =
                     reduced(initialisation.display_width * height, initialisation.display_height * width)},
      .omits_parameter_sets = (config.h264.flags & H264Config::kNoParameterSets) != 0,
      .client_chooses_types = initialisation.encoder_chooses_types == 0};
  const cudah264_fraction rate =
      setup.format.frame_rate.numerator > 0 ? setup.format.frame_rate : kAssumedFrameRate;
  setup.frame_ns = int64_t{1'000'000'000} * rate.denominator / rate.numerator;
  const Preset& preset = find_preset(initialisation.preset);
  setup.options["preset"] = preset.name;
  setup.options["tune"] = is_live(preset, initialisation.tuning) ? "zerolatency" : "high-quality";
  translate_rate(config, setup.options);
  translate_key_frames(config, setup.client_chooses_types, setup.options);
  translate_profile(
      config, is_lossless(preset, initialisation.tuning) || (config.h264.flags & H264Config::kLossless) != 0,
      setup.options);
  translate_tools(initialisation, config, setup.options);
  translate_colour(config.h264, setup);
  translate_resilience(config, setup);
  fit_to_buffers(config, setup);
  for (const auto& [name, value] : users_options()) setup.options[name] = value;
  setup.stream = describe(setup);
  return setup;
}

}  // namespace cudah264::nvenc

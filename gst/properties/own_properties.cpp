// The element's own properties. Where x264enc or nvh264enc has the same name, the type and the numbers of its
// values are theirs, since applications set them by number.
#include <algorithm>
#include <array>

#include "gst/properties/properties.h"

namespace cudah264::gst {
namespace {

constexpr int kMostKbps = 2048000;
constexpr int kMostQp = 51;

enum Tune : unsigned { kStillImage = 1, kFastDecode = 2, kZeroLatency = 4, kHighQuality = 8, kLossless = 16 };

std::vector<Property> device_properties() {
  return {
      {choice("backend", "Where the kernels run. Read when the element leaves NULL", "GstCudaH264EncBackend",
              0,
              {{0, "The GPU, or the CPU with a warning", "auto"},
               {1, "The GPU, or an error", "cuda"},
               {2, "The same kernels on the CPU: the same bytes, slowly", "cpu"}}),
       [](Settings& s, const Value& v) { s.backend = static_cast<BackendChoice>(v.number); }},
      {integer("cuda-device-id",
               "The GPU to use; -1 follows CUDAMemory input, else takes the first. Read when the element "
               "leaves NULL",
               {-1, G_MAXINT, -1}),
       [](Settings& s, const Value& v) { s.device_id = v.number; }},
      {natural("threads", "CPU threads; 0 follows the CPUs that the process may use", {0, G_MAXINT, 0}),
       [](Settings& s, const Value& v) { s.options.threads = v.number; }},
  };
}

void apply_rate_mode(Settings& settings, const Value& value) {
  using enum RateMode;
  constexpr std::array kModes{ConstantQp,      ConstantBitrate, VariableBitrate,
                              VariableBitrate, ConstantBitrate, ConstantBitrate,
                              VariableBitrate, ConstantQp,      ConstantQuality};
  if (value.number != 0) settings.rate_mode = kModes.at(value.number - 1);
}

std::vector<Property> rate_properties() {
  const RateTargets initial;
  return {
      {choice("rc-mode", "Rate control", "GstCudaH264EncRcMode", 0,
              {{0, "cbr where a bitrate is given, else crf", "default"},
               {1, "As cqp", "constqp"},
               {2, "Constant bitrate", "cbr"},
               {3, "Variable bitrate", "vbr"},
               {4, "As vbr", "vbr-minqp"},
               {5, "As cbr", "cbr-ld-hq"},
               {6, "As cbr", "cbr-hq"},
               {7, "As vbr", "vbr-hq"},
               {8, "Constant QP", "cqp"},
               {9, "Constant quality", "crf"}}),
       apply_rate_mode},
      {natural("quantizer", "The QP of P frames in cqp; the quality in crf, on x264's scale",
               {0, kMostQp, initial.quantizer}, kWhilePlaying),
       [](Settings& s, const Value& v) { s.options.rate.quantizer = v.number; }},
      {natural("bitrate", "In kbit/s: the target of cbr and vbr (0 is 2048), a cap on crf", {0, kMostKbps, 0},
               kWhilePlaying),
       [](Settings& s, const Value& v) { s.options.rate.bitrate_kbps = v.number; }},
      {natural("max-bitrate", "In kbit/s: the peak of vbr, a cap on crf; 0 follows bitrate",
               {0, kMostKbps, 0}, kWhilePlaying),
       [](Settings& s, const Value& v) { s.options.rate.max_bitrate_kbps = v.number; }},
      {natural("vbv-buf-capacity", "The decoder's buffer in milliseconds; 0 removes the cap",
               {0, 10000, initial.buffer_ms}, kWhilePlaying),
       [](Settings& s, const Value& v) {
         s.options.rate.buffer_ms = v.number;
         s.buffer_kbit = 0;
       }},
      {integer("qp-min", "The lowest QP; -1 is 0, and above 51 is 51", {-1, 63, initial.qp_min},
               kWhilePlaying),
       [](Settings& s, const Value& v) { s.options.rate.qp_min = std::clamp(v.number, 0, kMostQp); }},
      {integer("qp-max", "The highest QP; -1 and above 51 are 51", {-1, 63, initial.qp_max}, kWhilePlaying),
       [](Settings& s, const Value& v) {
         s.options.rate.qp_max = v.number < 0 ? kMostQp : std::min(v.number, kMostQp);
       }},
  };
}

void apply_tune(Settings& settings, const Value& value) {
  const auto flags = static_cast<unsigned>(value.number);
  settings.options.still_image = (flags & kStillImage) != 0;
  settings.options.fast_decode = (flags & kFastDecode) != 0;
  settings.options.zero_latency = (flags & kZeroLatency) != 0;
  settings.lossless = settings.lossless || (flags & kLossless) != 0;
}

void apply_psy_tune(Settings& settings, const Value& value) {
  using enum PsyTune;
  settings.options.psy_tune = std::array{None, None, None, None, Psnr, Ssim}.at(value.number);
}

std::vector<Property> preset_properties() {
  return {
      {choice("speed-preset", "Trades speed for compression", "GstCudaH264EncSpeedPreset", 6,
              {{0, "As medium", "None"},
               {1, "ultrafast", "ultrafast"},
               {2, "superfast", "superfast"},
               {3, "veryfast", "veryfast"},
               {4, "faster", "faster"},
               {5, "fast", "fast"},
               {6, "medium", "medium"},
               {7, "slow", "slow"},
               {8, "slower", "slower"},
               {9, "veryslow", "veryslow"},
               {10, "placebo", "placebo"}}),
       [](Settings& s, const Value& v) {
         if (v.number != 0) s.options.preset = static_cast<Preset>(v.number - 1);
       }},
      {flag_set("tune", "What the stream is for. Without zerolatency it has B-frames and lookahead",
                "GstCudaH264EncTune", kZeroLatency,
                {{kStillImage, "Pictures that hardly change", "stillimage"},
                 {kFastDecode, "Cheap to decode", "fastdecode"},
                 {kZeroLatency, "Never wait for a later frame", "zerolatency"},
                 {kHighQuality, "The smallest files", "high-quality"},
                 {kZeroLatency, "As zerolatency", "default"},
                 {kZeroLatency, "As zerolatency", "low-latency"},
                 {kZeroLatency, "As zerolatency", "ultra-low-latency"},
                 {kLossless, "QP 0, with a warning", "lossless"}}),
       apply_tune},
      {choice("psy-tune", "What quality means", "GstCudaH264EncPsyTune", 0,
              {{0, "Best for the eye", "none"},
               {1, "As none", "film"},
               {2, "As none", "animation"},
               {3, "As none", "grain"},
               {4, "For measuring PSNR", "psnr"},
               {5, "For measuring SSIM", "ssim"}}),
       apply_psy_tune},
  };
}

void apply_search(Settings& settings, const Value& value) {
  using enum SearchMethod;
  constexpr std::array kMethods{Fast, Fast, Adaptive, Full, Full, Full, Fast, Adaptive};
  if (value.number < std::ssize(kMethods)) settings.options.search = kMethods.at(value.number);
}

std::vector<Property> coding_properties() {
  return {
      {natural("key-int-max",
               "The most frames between key frames; 0 is two seconds with zerolatency, else 250",
               {0, G_MAXINT, 0}),
       [](Settings& s, const Value& v) { s.options.key_interval = v.number; }},
      {boolean("scenecut", "Key frames at cuts; off gives fixed GOPs. Unset, it follows the tune", false),
       [](Settings& s, const Value& v) { s.options.scenecut = v.number != 0; }},
      {natural("bframes", "The most B-frames in a row. Unset, it follows the preset and the tune",
               {0, 16, 0}),
       [](Settings& s, const Value& v) { s.options.bframes = v.number; }},
      {natural("ref", "Reference frames. Unset, it follows the preset", {1, 16, 3}),
       [](Settings& s, const Value& v) { s.options.references = v.number; }},
      {integer("rc-lookahead", "Frames to look ahead. Unset, it follows the preset and the tune",
               {0, 250, 0}),
       [](Settings& s, const Value& v) { s.options.lookahead = v.number; }},
      {boolean("cabac", "CABAC entropy coding. Unset, it follows the preset, the tune and the profile", true),
       [](Settings& s, const Value& v) { s.options.cabac = v.number != 0; }},
      {boolean("dct8x8", "The 8x8 transform. Unset, it follows the preset and the profile", true),
       [](Settings& s, const Value& v) { s.options.transform_8x8 = v.number != 0; }},
      {choice("me", "The search for whole-pixel motion", "GstCudaH264EncMe", 8,
              {{0, "As fast", "dia"},
               {1, "As fast", "hex"},
               {2, "As adaptive", "umh"},
               {3, "As full", "esa"},
               {4, "As full", "tesa"},
               {5, "Every position in the range", "full"},
               {6, "A pattern search from the predictors", "fast"},
               {7, "Regions matched coarse to fine, then iterated", "adaptive"},
               {8, "As adaptive", "auto"}}),
       apply_search},
      {natural("me-range", "How far the search reaches, in pixels; 0 is 512, or 32 for a full search",
               {0, 512, 0}),
       [](Settings& s, const Value& v) {
         if (v.number != 0) s.options.search_range = v.number;
       }},
      {natural("num-slices", "Slices in each frame; 0 is 1", {0, G_MAXINT, 1}),
       [](Settings& s, const Value& v) { s.options.slices = std::max(v.number, 1); }},
      {boolean("intra-refresh", "A rolling intra refresh in place of periodic key frames", false),
       [](Settings& s, const Value& v) { s.options.intra_refresh = v.number != 0; }},
      {boolean("aud", "Begin each frame with an access unit delimiter", true),
       [](Settings& s, const Value& v) { s.options.delimiters = v.number != 0; }},
  };
}

std::vector<Property> picture_properties() {
  constexpr Range kSide{0, 65535, 0};
  constexpr Range kStrength{0, 100, 0};
  return {
      {natural("output-width", "Scale to this width; alone, it keeps the aspect ratio. 0 is off", kSide,
               kWhilePlaying),
       [](Settings& s, const Value& v) { s.output_width = v.number; }},
      {natural("output-height", "Scale to this height; alone, it keeps the aspect ratio. 0 is off", kSide,
               kWhilePlaying),
       [](Settings& s, const Value& v) { s.output_height = v.number; }},
      {natural("denoise", "Strength of the noise filter in space and time", kStrength, kWhilePlaying),
       [](Settings& s, const Value& v) { s.filters.denoise = v.number; }},
      {natural("background-blur", "Strength of the blur outside the regions of interest", kStrength,
               kWhilePlaying),
       [](Settings& s, const Value& v) { s.filters.background_blur = v.number; }},
      {boolean("frame-stats", "Post an element message for each frame: type, size, QP and PSNR", false),
       [](Settings& s, const Value& v) { s.options.measure_psnr = v.number != 0; }},
      {text("recon-location", "A file for the reconstruction: raw I420, in display order", nullptr),
       [](Settings& s, const Value& v) { s.recon_location = v.text; }},
  };
}

}  // namespace

std::vector<Property> own_properties() {
  std::vector<Property> table;
  for (const auto& group : {device_properties(), rate_properties(), preset_properties(), coding_properties(),
                            picture_properties()}) {
    table.insert(table.end(), group.begin(), group.end());
  }
  return table;
}

}  // namespace cudah264::gst

// Our own options. Where x264enc or nvh264enc has the same name, the type and the numbers of its
// values are theirs, since applications set them by number.
#include <algorithm>
#include <array>
#include <climits>

#include "common/api/options/option_table.h"
#include "common/api/options/words.h"
#include "common/h264/tables/levels.h"
#include "common/support/error.h"

namespace cudah264::api {
namespace {

constexpr int kMostKbps = 2048000;
constexpr int kMostQp = 51;
constexpr int kNoMatrix = 256;  // Its code point is 0, which stands for auto.

enum Tune : unsigned { kStillImage = 1, kFastDecode = 2, kZeroLatency = 4, kHighQuality = 8, kLossless = 16 };

std::vector<Option> device_options() {
  return {
      {choice("backend", "Where the kernels run. Read when the element leaves NULL", 0,
              {{0, "auto", "The GPU, or the CPU with a warning"},
               {1, "cuda", "The GPU, or an error"},
               {2, "cpu", "The same kernels on the CPU: the same bytes, slowly"}}),
       [](Wishes& w, const Value& v) { w.backend = static_cast<BackendChoice>(v.number); }},
      {integer("cuda-device-id",
               "The GPU to use; -1 follows CUDAMemory input, else takes the first. Read when the element "
               "leaves NULL",
               {-1, INT_MAX, -1}),
       [](Wishes& w, const Value& v) { w.device_id = v.number; }},
      {natural("threads", "CPU threads; 0 follows the CPUs that the process may use", {0, INT_MAX, 0}),
       [](Wishes& w, const Value& v) { w.options.threads = v.number; }},
  };
}

void apply_rate_mode(Wishes& wishes, const Value& value) {
  using enum RateMode;
  constexpr std::array kModes{ConstantQp,      ConstantBitrate, VariableBitrate,
                              VariableBitrate, ConstantBitrate, ConstantBitrate,
                              VariableBitrate, ConstantQp,      ConstantQuality};
  if (value.number != 0) wishes.rate_mode = kModes.at(value.number - 1);
}

std::vector<Option> rate_options() {
  constexpr RateTargets initial;
  return {
      {choice("rc-mode", "Rate control", 0,
              {{0, "default", "cbr where a bitrate is given, else crf"},
               {1, "constqp", "As cqp"},
               {2, "cbr", "Constant bitrate"},
               {3, "vbr", "Variable bitrate"},
               {4, "vbr-minqp", "As vbr"},
               {5, "cbr-ld-hq", "As cbr"},
               {6, "cbr-hq", "As cbr"},
               {7, "vbr-hq", "As vbr"},
               {8, "cqp", "Constant QP"},
               {9, "crf", "Constant quality"}}),
       apply_rate_mode},
      {natural("quantizer", "The QP of P frames in cqp; the quality in crf, on x264's scale",
               {0, kMostQp, initial.quantizer})
           .live(),
       [](Wishes& w, const Value& v) {
         w.options.rate.quantizer = v.number;
         w.has_quantizer = true;
       }},
      {natural("bitrate", "In kbit/s: the target of cbr and vbr (0 is 2048), a cap on crf", {0, kMostKbps, 0})
           .live(),
       [](Wishes& w, const Value& v) { w.options.rate.bitrate_kbps = v.number; }},
      {natural("max-bitrate", "In kbit/s: the peak of vbr, a cap on crf; 0 follows bitrate",
               {0, kMostKbps, 0})
           .live(),
       [](Wishes& w, const Value& v) { w.options.rate.max_bitrate_kbps = v.number; }},
      {natural("vbv-buf-capacity", "The decoder's buffer in milliseconds; 0 removes the cap",
               {0, 10000, initial.buffer_ms})
           .live(),
       [](Wishes& w, const Value& v) {
         w.options.rate.buffer_ms = v.number;
         w.buffer_kbit = 0;
       }},
      {choice("nal-hrd", "HRD parameters and timing SEI", 0,
              {{0, "none", "none"},
               {1, "vbr", "Without filler"},
               {2, "cbr", "With filler, for a constant rate"}}),
       [](Wishes& w, const Value& v) { w.options.rate.nal_hrd = static_cast<NalHrd>(v.number); }},
      {integer("qp-min", "The lowest QP; -1 is 0, and above 51 is 51", {-1, 63, initial.qp_min}).live(),
       [](Wishes& w, const Value& v) { w.options.rate.qp_min = std::clamp(v.number, 0, kMostQp); }},
      {integer("qp-max", "The highest QP; -1 and above 51 are 51", {-1, 63, initial.qp_max}).live(),
       [](Wishes& w, const Value& v) {
         w.options.rate.qp_max = v.number < 0 ? kMostQp : std::min(v.number, kMostQp);
       }},
  };
}

void apply_tune(Wishes& wishes, const Value& value) {
  const auto flags = static_cast<unsigned>(value.number);
  wishes.options.still_image = (flags & kStillImage) != 0;
  wishes.options.fast_decode = (flags & kFastDecode) != 0;
  wishes.options.zero_latency = (flags & kZeroLatency) != 0;
  wishes.lossless = wishes.lossless || (flags & kLossless) != 0;
}

void apply_psy_tune(Wishes& wishes, const Value& value) {
  wishes.options.psy_tune = static_cast<PsyTune>(value.number);
}

std::vector<Option> preset_options() {
  return {
      {choice("speed-preset", "Trades speed for compression", 6,
              {{0, "None", "As medium"},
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
       [](Wishes& w, const Value& v) {
         if (v.number != 0) w.options.preset = static_cast<Preset>(v.number - 1);
       }},
      {flag_set(
           "tune", "What the stream is for. Without zerolatency or lossless it has B-frames and lookahead",
           kZeroLatency,
           {{kStillImage, "stillimage", "Pictures that hardly change"},
            {kFastDecode, "fastdecode", "Cheap to decode"},
            {kZeroLatency, "zerolatency", "Never wait for a later frame"},
            {kHighQuality, "high-quality", "The smallest files"},
            {kZeroLatency, "default", "As zerolatency"},
            {kZeroLatency, "low-latency", "As zerolatency"},
            {kZeroLatency, "ultra-low-latency", "As zerolatency"},
            {kLossless, "lossless", "Decodes to the input, bit for bit. It needs the profile high-4:4:4"}}),
       apply_tune},
      {choice("psy-tune", "What quality means", 0,
              {{0, "none", "Best for the eye"},
               {1, "film", "Keeps more fine detail"},
               {2, "animation", "Smoother, for flat colours"},
               {3, "grain", "Keeps grain and noise, at a cost in bits"},
               {4, "psnr", "For measuring PSNR"},
               {5, "ssim", "For measuring SSIM"}}),
       apply_psy_tune},
  };
}

void apply_search(Wishes& wishes, const Value& value) {
  using enum SearchMethod;
  constexpr std::array kMethods{Fast, Fast, Adaptive, Full, Full, Full, Fast, Adaptive};
  if (value.number < std::ssize(kMethods)) wishes.options.search = kMethods.at(value.number);
}

std::vector<Option> coding_options() {
  return {
      {natural("key-int-max",
               "The most frames between key frames; 0 is two seconds with zerolatency, else 250",
               {0, INT_MAX, 0}),
       [](Wishes& w, const Value& v) { w.options.key_interval = v.number; }},
      {boolean("scenecut", "Key frames at cuts; off gives fixed GOPs. Unset, it follows the tune", false),
       [](Wishes& w, const Value& v) { w.options.scenecut = v.number != 0; }},
      {natural("bframes",
               "The most B-frames in a row; above 15 is 15. Unset, it follows the preset and the tune",
               {0, 16, 0}),
       [](Wishes& w, const Value& v) { w.options.bframes = v.number; }},
      {natural("ref", "Reference frames; above 6 is 6. Unset, it follows the preset", {1, 16, 3}),
       [](Wishes& w, const Value& v) { w.options.references = v.number; }},
      {integer("rc-lookahead",
               "Frames to look ahead; above 120 is 120. Unset, it follows the preset and the tune",
               {0, 250, 0}),
       [](Wishes& w, const Value& v) { w.options.lookahead = v.number; }},
      {boolean("cabac", "CABAC entropy coding. Unset, it follows the preset, the tune and the profile", true),
       [](Wishes& w, const Value& v) { w.options.cabac = v.number != 0; }},
      {boolean("dct8x8", "The 8x8 transform. Unset, it follows the preset and the profile", true),
       [](Wishes& w, const Value& v) { w.options.transform_8x8 = v.number != 0; }},
      {choice("me", "The search for whole-pixel motion", 8,
              {{0, "dia", "As fast"},
               {1, "hex", "As fast"},
               {2, "umh", "As adaptive"},
               {3, "esa", "As full"},
               {4, "tesa", "As full"},
               {5, "full", "Every position in the range"},
               {6, "fast", "A pattern search from the predictors"},
               {7, "adaptive", "Regions matched coarse to fine, then iterated"},
               {8, "auto", "As adaptive"}}),
       apply_search},
      {natural("me-range",
               "How far the search reaches, in pixels, from 16; 0 is 512, or 32 for a full search",
               {0, 512, 0}),
       [](Wishes& w, const Value& v) {
         if (v.number != 0) w.options.search_range = v.number;
       }},
      {natural("num-slices", "Slices in each frame; 0 is 1", {0, INT_MAX, 1}),
       [](Wishes& w, const Value& v) { w.options.slices = std::max(v.number, 1); }},
      {boolean("intra-refresh", "A rolling intra refresh in place of periodic key frames", false),
       [](Wishes& w, const Value& v) { w.options.intra_refresh = v.number != 0; }},
      {natural("temporal-layers",
               "With 2 or 3, WebRTC's L1T2 or L1T3: every second, or fourth, frame decodes alone", {1, 3, 1}),
       [](Wishes& w, const Value& v) { w.options.temporal_layers = v.number; }},
      {natural("recovery-window",
               "Milliseconds for which an old reference is kept, so that invalidate needs no key frame",
               {0, 10000, 0}),
       [](Wishes& w, const Value& v) { w.options.recovery_window_ms = v.number; }},
      {boolean("aud", "Begin each frame with an access unit delimiter", true),
       [](Wishes& w, const Value& v) { w.options.delimiters = v.number != 0; }},
  };
}

std::vector<Option> picture_options() {
  constexpr Range kSide{0, 65535, 0};
  constexpr Range kStrength{0, 100, 0};
  return {
      {natural("output-width", "Scale to this width; alone, it keeps the aspect ratio. 0 is off", kSide),
       [](Wishes& w, const Value& v) { w.output_width = v.number; }},
      {natural("output-height", "Scale to this height; alone, it keeps the aspect ratio. 0 is off", kSide),
       [](Wishes& w, const Value& v) { w.output_height = v.number; }},
      {boolean("deinterlace", "Make one progressive frame of each interlaced one, with no delay", false)
           .live(),
       [](Wishes& w, const Value& v) { w.filters.deinterlace = v.number != 0; }},
      {choice("field-order", "Which frames deinterlace takes for interlaced, and in which order", 0,
              {{0, "auto", "As each frame says"},
               {1, "top-first", "All, with the top field first"},
               {2, "bottom-first", "All, with the bottom field first"}})
           .live(),
       [](Wishes& w, const Value& v) {
         if (v.number != 0) w.field_order = static_cast<FieldOrder>(v.number);
       }},
      {boolean("tone-map", "Turn HDR input, in PQ or HLG, into BT.709", false),
       [](Wishes& w, const Value& v) { w.filters.tone_map = v.number != 0; }},
      {natural("denoise", "Strength of the noise filter in space and time", kStrength).live(),
       [](Wishes& w, const Value& v) { w.filters.denoise = v.number; }},
      {natural("background-blur", "Strength of the blur outside the regions of interest", kStrength).live(),
       [](Wishes& w, const Value& v) { w.filters.background_blur = v.number; }},
      {boolean("frame-stats",
               "Measure each frame's PSNR. The element posts it in a message, with the type, size and QP",
               false),
       [](Wishes& w, const Value& v) { w.options.measure_psnr = v.number != 0; }},
      {text("recon-location", "A file for the reconstruction: the coded planes, raw, in display order",
            nullptr),
       [](Wishes& w, const Value& v) { w.recon_location = v.text; }},
  };
}

// A level is spelt as "3.1", "4", "4.0" or "1b", or by its level_idc.
void apply_levels(Wishes& wishes, const Value& value) {
  for (const std::string_view word : split(value.text, ",")) {
    const std::optional<double> number = parse_number(word);
    const std::span<const h264::Level> levels = h264::all_levels();
    const auto level = std::ranges::find_if(levels, [&](const h264::Level& known) {
      const std::string name = h264::level_name(known);
      return word == name || (number && (number == parse_number(name) || number == known.level_idc));
    });
    if (level == levels.end())
      throw Error(Error::Kind::Settings, "level cannot be " + quoted(word) + ". It takes 1b, or 1 to 6.2");
    wishes.options.levels.push_back(level->level_idc);
  }
}

// What a GStreamer pipeline says through caps, or through the base class.
std::vector<Option> receiver_options() {
  constexpr auto number_of = [](h264::Profile profile) { return static_cast<int>(profile); };
  using enum h264::Profile;
  return {
      {choice("profile",
              "The most that the receiver takes. The SPS names the least that holds the tools in use. Unset, "
              "it is high, or high-4:4:4 for lossless coding",
              number_of(High),
              {{number_of(ConstrainedBaseline), "constrained-baseline", "No B-frames, CABAC or weights"},
               {number_of(ConstrainedBaseline), "baseline", "As constrained-baseline"},
               {number_of(Main), "main", "No 8x8 transform"},
               {number_of(ConstrainedHigh), "constrained-high", "No B-frames"},
               {number_of(High), "high", "All tools"},
               {number_of(ProgressiveHigh), "progressive-high", "All tools"},
               {number_of(High444), "high-4:4:4", "4:4:4, or lossless coding"}})
           .stated_by_gstreamer(),
       [](Wishes& w, const Value& v) { w.profile = static_cast<h264::Profile>(v.number); }},
      {choice("chroma-format", "The chroma of the stream, whatever the frames have", 0,
              {{0, "auto",
                "What the input needs for lossless coding; else 4:4:4 with that profile, and 4:2:0 without"},
               {1, "4:2:0", "Half the width and height"},
               {3, "4:4:4", "Full. It needs the profile high-4:4:4"}})
           .stated_by_gstreamer(),
       [](Wishes& w, const Value& v) {
         if (v.number != 0) w.chroma = static_cast<h264::Chroma>(v.number);
       }},
      {text("level",
            "The level to code at, such as 3.1, or several that the receiver takes, with commas. Unset, it "
            "follows the stream",
            nullptr)
           .stated_by_gstreamer(),
       apply_levels},
      {choice("stream-format", "How NAL units are framed", 0,
              {{0, "byte-stream", "With start codes, as Annex B says"},
               {1, "avc", "With lengths of four bytes, as MP4 and Matroska store them"}})
           .stated_by_gstreamer(),
       [](Wishes& w, const Value& v) { w.options.nal_format = static_cast<h264::NalFormat>(v.number); }},
      {choice("colour-matrix", "The matrix that turns RGB into YUV", 0,
              {{0, "auto", "bt709, or bt601 up to 576 lines; rgb for lossless coding"},
               {1, "bt709", "BT.709"},
               {4, "fcc", "FCC Title 47"},
               {5, "bt470bg", "BT.601, as 625-line video names it"},
               {6, "bt601", "BT.601"},
               {7, "smpte240m", "SMPTE 240M"},
               {9, "bt2020", "BT.2020"},
               {kNoMatrix, "rgb", "None: the planes are G, B and R. It needs 4:4:4"}})
           .stated_by_gstreamer(),
       [](Wishes& w, const Value& v) {
         if (v.number != 0) w.colour_matrix = v.number == kNoMatrix ? kGbrMatrix : v.number;
       }},
      {choice("colour-range", "The range of the coded samples", CUDAH264_RANGE_USUAL,
              {{CUDAH264_RANGE_USUAL, "auto", "Limited for RGB that becomes YUV, and else the input's"},
               {CUDAH264_RANGE_LIMITED, "limited", "Luma from 16 to 235"},
               {CUDAH264_RANGE_FULL, "full", "From 0 to 255"}})
           .stated_by_gstreamer(),
       [](Wishes& w, const Value& v) {
         if (v.number != CUDAH264_RANGE_USUAL) w.full_range = v.number == CUDAH264_RANGE_FULL;
       }},
      {natural("min-force-key-unit-interval",
               "Requests for a key frame wait until so many nanoseconds after the last one", {0, 1e18, 0})
           .live()
           .stated_by_gstreamer(),
       [](Wishes& w, const Value& v) { w.least_key_interval_ns = static_cast<int64_t>(v.exact); }},
  };
}

}  // namespace

std::vector<Option> own_options() {
  std::vector<Option> table;
  for (const auto& group : {device_options(), rate_options(), preset_options(), coding_options(),
                            picture_options(), receiver_options()}) {
    table.insert(table.end(), group.begin(), group.end());
  }
  return table;
}

}  // namespace cudah264::api

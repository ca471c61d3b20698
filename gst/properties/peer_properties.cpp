// The properties of x264enc and nvh264enc that are not ours too. An unknown property is a parse error, so all
// of them exist. The blurb starts with the peer's name.
#include <array>

#include "gst/properties/properties.h"

namespace cudah264::gst {
namespace {

constexpr const char* kX264Ignored = "x264enc: ignored";
constexpr const char* kNvIgnored = "nvh264enc: ignored";
constexpr Range kOptionalQp{-1, 51, -1};

void apply_pass(Settings& settings, const Value& value) {
  settings.x264_pass = true;
  switch (value.number) {
    case 0:
      settings.rate_mode = RateMode::ConstantBitrate;
      break;
    case 4:
      settings.rate_mode = RateMode::ConstantQp;
      break;
    case 5:
      settings.rate_mode = RateMode::ConstantQuality;
      break;
    default:
      settings.rate_mode = RateMode::VariableBitrate;
      settings.warnings.emplace_back("There is no multipass mode: coding in one pass of vbr");
  }
}

std::vector<Property> x264_properties() {
  return {
      {choice("pass", "x264enc: sets rc-mode", "GstCudaH264EncPass", 0,
              {{0, "cbr", "cbr"},
               {4, "cqp", "quant"},
               {5, "crf", "qual"},
               {17, "vbr, with a warning", "pass1"},
               {18, "vbr, with a warning", "pass2"},
               {19, "vbr, with a warning", "pass3"}}),
       apply_pass},
      {boolean("byte-stream", "x264enc: choose byte-stream wherever downstream takes it", false),
       [](Settings& s, const Value& v) { s.prefer_byte_stream = v.number != 0; }},
      {text("option-string", "x264enc: ignored, with a warning", ""),
       [](Settings& s, const Value& v) {
         if (!v.text.empty()) s.warnings.push_back("option-string is ignored: " + v.text);
       }},
      {flag_set("analyse", kX264Ignored, "GstCudaH264EncAnalyse", 0,
                {{0x1, "i4x4", "i4x4"},
                 {0x2, "i8x8", "i8x8"},
                 {0x10, "p8x8", "p8x8"},
                 {0x20, "p4x4", "p4x4"},
                 {0x100, "b8x8", "b8x8"}})},
      {boolean("b-adapt", kX264Ignored, true)},
      {boolean("b-pyramid", kX264Ignored, false)},
      {choice("frame-packing", kX264Ignored, "GstCudaH264EncFramePacking", -1,
              {{-1, "auto", "auto"},
               {0, "checkerboard", "checkerboard"},
               {1, "column-interleaved", "column-interleaved"},
               {2, "row-interleaved", "row-interleaved"},
               {3, "side-by-side", "side-by-side"},
               {4, "top-bottom", "top-bottom"},
               {5, "frame-interleaved", "frame-interleaved"}})},
      {boolean("insert-vui", kX264Ignored, true)},
      {boolean("interlaced", kX264Ignored, false)},
      {g_param_spec_float("ip-factor", "ip-factor", kX264Ignored, 0, 2, 1.4F, kUntilReady)},
      {boolean("mb-tree", kX264Ignored, true)},
      {text("multipass-cache-file", kX264Ignored, "x264.log")},
      {choice("nal-hrd", kX264Ignored, "GstCudaH264EncNalHrd", 0,
              {{0, "none", "none"}, {1, "vbr", "vbr"}, {2, "cbr", "cbr"}})},
      {natural("noise-reduction", kX264Ignored, {0, 100000, 0})},
      {g_param_spec_float("pb-factor", "pb-factor", kX264Ignored, 0, 2, 1.3F, kUntilReady)},
      {natural("qp-step", kX264Ignored, {0, 63, 4})},
      {boolean("sliced-threads", kX264Ignored, false)},
      {natural("sps-id", kX264Ignored, {0, 31, 0})},
      {natural("subme", kX264Ignored, {1, 10, 1})},
      {integer("sync-lookahead", kX264Ignored, {-1, 250, -1})},
      {boolean("trellis", kX264Ignored, true)},
      {boolean("weightb", kX264Ignored, false)},
  };
}

void apply_nv_preset(Settings& settings, const Value& value) {
  using enum Preset;
  constexpr std::array kPresets{Medium,    Veryfast, Slow,   Fast,   Medium, Veryfast, Medium,  Veryfast,
                                Superfast, Veryfast, Faster, Medium, Slow,   Slower,   Veryslow};
  settings.options.preset = kPresets.at(value.number);
  if (value.number >= 3 && value.number <= 5) settings.never_reorder = true;
  if (value.number == 6 || value.number == 7) settings.lossless = true;
}

void apply_constant_qp(Settings& settings, const Value& value) {
  if (value.number < 0) return;
  settings.options.rate.quantizer = value.number;
  settings.mode_without_bitrate = RateMode::ConstantQp;
}

void apply_constant_quality(Settings& settings, const Value& value) {
  if (value.number == 0) return;
  settings.options.rate.quantizer = value.number;
  settings.quality_target = true;
}

std::vector<Property> nv_properties() {
  return {
      {choice("preset", "nvh264enc: sets speed-preset", "GstCudaH264EncPreset", 0,
              {{0, "medium", "default"},
               {1, "veryfast", "hp"},
               {2, "slow", "hq"},
               {3, "fast, with zerolatency", "low-latency"},
               {4, "medium, with zerolatency", "low-latency-hq"},
               {5, "veryfast, with zerolatency", "low-latency-hp"},
               {6, "medium at QP 0, with a warning", "lossless"},
               {7, "veryfast at QP 0, with a warning", "lossless-hp"},
               {8, "superfast", "p1"},
               {9, "veryfast", "p2"},
               {10, "faster", "p3"},
               {11, "medium", "p4"},
               {12, "slow", "p5"},
               {13, "slower", "p6"},
               {14, "veryslow", "p7"}}),
       apply_nv_preset},
      {integer("gop-size", "nvh264enc: sets key-int-max; -1 is endless, and 0 is key frames only",
               {-1, G_MAXINT, 75}),
       [](Settings& s, const Value& v) { s.options.key_interval = v.number == 0 ? 1 : v.number; }},
      {natural("b-frames", "nvh264enc: sets bframes", {0, 16, 0}),
       [](Settings& s, const Value& v) { s.options.bframes = v.number; }},
      {boolean("i-adapt", "nvh264enc: sets scenecut", false),
       [](Settings& s, const Value& v) { s.options.scenecut = v.number != 0; }},
      {boolean("zerolatency", "nvh264enc: adds zerolatency to the tune", false),
       [](Settings& s, const Value& v) { s.never_reorder = s.never_reorder || v.number != 0; }},
      {integer("qp-const-p", "nvh264enc: as qp-const", kOptionalQp, kWhilePlaying), apply_constant_qp},
      {integer("qp-const", "nvh264enc: sets quantizer, and cqp where no mode or bitrate is given",
               kOptionalQp, kWhilePlaying),
       apply_constant_qp},
      {g_param_spec_double("const-quality", "const-quality",
                           "nvh264enc: sets quantizer, and crf where the mode is vbr or not given; 0 is off",
                           0, 51, 0, kWhilePlaying),
       apply_constant_quality},
      {integer("qp-min-p", "nvh264enc: sets qp-min", kOptionalQp, kWhilePlaying),
       [](Settings& s, const Value& v) {
         if (v.number >= 0) s.options.rate.qp_min = v.number;
       }},
      {integer("qp-max-p", "nvh264enc: sets qp-max", kOptionalQp, kWhilePlaying),
       [](Settings& s, const Value& v) {
         if (v.number >= 0) s.options.rate.qp_max = v.number;
       }},
      {g_param_spec_uint("vbv-buffer-size", "vbv-buffer-size",
                         "nvh264enc: sets vbv-buf-capacity, in kbit; 0 is off", 0, G_MAXUINT, 0,
                         kWhilePlaying),
       [](Settings& s, const Value& v) { s.buffer_kbit = v.number; }},
      {choice("cc-insert", "nvh264enc: what becomes of caption metas", "GstCudaH264EncCcInsert", 0,
              {{0, "SEI, and the meta travels on", "insert"},
               {1, "SEI, and the meta is dropped", "insert-and-drop"},
               {2, "No SEI", "disabled"}}),
       [](Settings& s, const Value& v) { s.captions = static_cast<CaptionMode>(v.number); }},
      {choice("multi-pass", "nvh264enc: ignored; two passes warn", "GstCudaH264EncMultiPass", 0,
              {{0, "default", "default"},
               {1, "disabled", "disabled"},
               {2, "two-pass-quarter", "two-pass-quarter"},
               {3, "two-pass", "two-pass"}}),
       [](Settings& s, const Value& v) {
         if (v.number >= 2) s.warnings.emplace_back("There is no multipass mode: multi-pass is ignored");
       }},
      {natural("aq-strength", kNvIgnored, {0, 15, 0})},
      {boolean("emit-frame-stats", kNvIgnored, false)},
      {g_param_spec_object("extern-cuda-bufferpool", "extern-cuda-bufferpool", kNvIgnored, GST_TYPE_OBJECT,
                           kUntilReady)},
      {boolean("nonref-p", kNvIgnored, false)},
      {integer("qp-const-b", kNvIgnored, kOptionalQp)},
      {integer("qp-const-i", kNvIgnored, kOptionalQp)},
      {integer("qp-max-b", kNvIgnored, kOptionalQp)},
      {integer("qp-max-i", kNvIgnored, kOptionalQp)},
      {integer("qp-min-b", kNvIgnored, kOptionalQp)},
      {integer("qp-min-i", kNvIgnored, kOptionalQp)},
      {boolean("repeat-sequence-header", kNvIgnored, false)},
      {boolean("spatial-aq", kNvIgnored, false)},
      {boolean("strict-gop", kNvIgnored, false)},
      {boolean("temporal-aq", kNvIgnored, false)},
      {boolean("weighted-pred", kNvIgnored, false)},
  };
}

}  // namespace

std::vector<Property> peer_properties() {
  std::vector<Property> table = x264_properties();
  for (const Property& row : nv_properties()) table.push_back(row);
  return table;
}

}  // namespace cudah264::gst

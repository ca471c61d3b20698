// The options of x264enc and nvh264enc that are not ours too. An unknown option is a parse error, so all
// of them exist. The description starts with the peer's name.
#include <array>
#include <climits>

#include "common/api/options/option_string.h"
#include "common/api/options/option_table.h"

namespace cudah264::api {
namespace {

constexpr const char* kX264Ignored = "x264enc: ignored";
constexpr const char* kNvIgnored = "nvh264enc: ignored";
constexpr Range kOptionalQp{-1, 51, -1};

void apply_pass(Wishes& wishes, const Value& value) {
  wishes.x264_pass = true;
  switch (value.number) {
    case 0:
      wishes.rate_mode = RateMode::ConstantBitrate;
      break;
    case 4:
      wishes.rate_mode = RateMode::ConstantQp;
      break;
    case 5:
      wishes.rate_mode = RateMode::ConstantQuality;
      break;
    default:
      wishes.rate_mode = RateMode::VariableBitrate;
      wishes.warnings.emplace_back("There is no multipass mode: coding in one pass of vbr");
  }
}

std::vector<Option> x264_options() {
  return {
      // GStreamer takes a choice's description for its value too, so these have to stay as they are.
      {choice("pass", "x264enc: sets rc-mode. With quantizer=0, quant and qual are lossless", 0,
              {{0, "cbr", "cbr"},
               {4, "quant", "cqp"},
               {5, "qual", "crf"},
               {17, "pass1", "vbr, with a warning"},
               {18, "pass2", "vbr, with a warning"},
               {19, "pass3", "vbr, with a warning"}}),
       apply_pass},
      {text("option-string",
            "x264enc: x264's options, joined by colons. Properties override them, and a warning names those "
            "that are ignored",
            ""),
       apply_option_string},
      {flag_set("analyse", kX264Ignored, 0,
                {{0x1, "i4x4", "i4x4"},
                 {0x2, "i8x8", "i8x8"},
                 {0x10, "p8x8", "p8x8"},
                 {0x20, "p4x4", "p4x4"},
                 {0x100, "b8x8", "b8x8"}})},
      {boolean("b-adapt", kX264Ignored, true)},
      {boolean("b-pyramid", kX264Ignored, false)},
      {choice("frame-packing", kX264Ignored, -1,
              {{-1, "auto", "auto"},
               {0, "checkerboard", "checkerboard"},
               {1, "column-interleaved", "column-interleaved"},
               {2, "row-interleaved", "row-interleaved"},
               {3, "side-by-side", "side-by-side"},
               {4, "top-bottom", "top-bottom"},
               {5, "frame-interleaved", "frame-interleaved"}})},
      {boolean("insert-vui", kX264Ignored, true)},
      {boolean("interlaced", kX264Ignored, false)},
      {number("ip-factor", kX264Ignored, CUDAH264_OPTION_FLOAT, {0, 2, 1.4})},
      {boolean("mb-tree", kX264Ignored, true)},
      {text("multipass-cache-file", kX264Ignored, "x264.log")},
      {natural("noise-reduction", kX264Ignored, {0, 100000, 0})},
      {number("pb-factor", kX264Ignored, CUDAH264_OPTION_FLOAT, {0, 2, 1.3})},
      {natural("qp-step", kX264Ignored, {0, 63, 4})},
      {boolean("sliced-threads", kX264Ignored, false)},
      {natural("sps-id", kX264Ignored, {0, 31, 0})},
      {natural("subme", kX264Ignored, {1, 10, 1})},
      {integer("sync-lookahead", kX264Ignored, {-1, 250, -1})},
      {boolean("trellis", kX264Ignored, true)},
      {boolean("weightb", kX264Ignored, false)},
  };
}

void apply_nv_preset(Wishes& wishes, const Value& value) {
  using enum Preset;
  constexpr std::array kPresets{Medium,    Veryfast, Slow,   Fast,   Medium, Veryfast, Medium,  Veryfast,
                                Superfast, Veryfast, Faster, Medium, Slow,   Slower,   Veryslow};
  wishes.options.preset = kPresets.at(value.number);
  if (value.number >= 3 && value.number <= 5) wishes.never_reorder = true;
  if (value.number == 6 || value.number == 7) wishes.lossless = true;
}

void apply_constant_qp(Wishes& wishes, const Value& value) {
  if (value.number < 0) return;
  wishes.options.rate.quantizer = value.number;
  wishes.has_quantizer = true;
  wishes.mode_without_bitrate = RateMode::ConstantQp;
}

void apply_constant_quality(Wishes& wishes, const Value& value) {
  if (value.number == 0) return;
  wishes.options.rate.quantizer = value.number;
  wishes.has_quantizer = wishes.quality_target = true;
}

std::vector<Option> nv_options() {
  return {
      {choice("preset", "nvh264enc: sets speed-preset", 0,
              {{0, "default", "medium"},
               {1, "hp", "veryfast"},
               {2, "hq", "slow"},
               {3, "low-latency", "fast, with zerolatency"},
               {4, "low-latency-hq", "medium, with zerolatency"},
               {5, "low-latency-hp", "veryfast, with zerolatency"},
               {6, "lossless", "medium, and lossless"},
               {7, "lossless-hp", "veryfast, and lossless"},
               {8, "p1", "superfast"},
               {9, "p2", "veryfast"},
               {10, "p3", "faster"},
               {11, "p4", "medium"},
               {12, "p5", "slow"},
               {13, "p6", "slower"},
               {14, "p7", "veryslow"}}),
       apply_nv_preset},
      {integer("gop-size", "nvh264enc: sets key-int-max; -1 is endless, and 0 is key frames only",
               {-1, INT_MAX, 75}),
       [](Wishes& w, const Value& v) { w.options.key_interval = v.number == 0 ? 1 : v.number; }},
      {natural("b-frames", "nvh264enc: sets bframes", {0, 16, 0}),
       [](Wishes& w, const Value& v) { w.options.bframes = v.number; }},
      {boolean("i-adapt", "nvh264enc: sets scenecut", false),
       [](Wishes& w, const Value& v) { w.options.scenecut = v.number != 0; }},
      {boolean("zerolatency", "nvh264enc: adds zerolatency to the tune", false),
       [](Wishes& w, const Value& v) { w.never_reorder = w.never_reorder || v.number != 0; }},
      {integer("qp-const-p", "nvh264enc: as qp-const", kOptionalQp).live(), apply_constant_qp},
      {integer("qp-const", "nvh264enc: sets quantizer, and cqp where no mode or bitrate is given",
               kOptionalQp)
           .live(),
       apply_constant_qp},
      {number("const-quality",
              "nvh264enc: sets quantizer, and crf where the mode is vbr or not given; 0 is off",
              CUDAH264_OPTION_DOUBLE, {0, 51, 0})
           .live(),
       apply_constant_quality},
      {integer("qp-min-p", "nvh264enc: sets qp-min", kOptionalQp).live(),
       [](Wishes& w, const Value& v) {
         if (v.number >= 0) w.options.rate.qp_min = v.number;
       }},
      {integer("qp-max-p", "nvh264enc: sets qp-max", kOptionalQp).live(),
       [](Wishes& w, const Value& v) {
         if (v.number >= 0) w.options.rate.qp_max = v.number;
       }},
      {natural("vbv-buffer-size", "nvh264enc: sets vbv-buf-capacity, in kbit; 0 is off", {0, UINT_MAX, 0})
           .live(),
       [](Wishes& w, const Value& v) { w.buffer_kbit = v.number; }},
      {choice("multi-pass", "nvh264enc: ignored; two passes warn", 0,
              {{0, "default", "default"},
               {1, "disabled", "disabled"},
               {2, "two-pass-quarter", "two-pass-quarter"},
               {3, "two-pass", "two-pass"}}),
       [](Wishes& w, const Value& v) {
         if (v.number >= 2) w.warnings.emplace_back("There is no multipass mode: multi-pass is ignored");
       }},
      {natural("aq-strength", kNvIgnored, {0, 15, 0})},
      {boolean("emit-frame-stats", kNvIgnored, false)},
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

std::vector<Option> peer_options() {
  std::vector<Option> table = x264_options();
  for (const Option& row : nv_options()) table.push_back(row);
  return table;
}

}  // namespace cudah264::api

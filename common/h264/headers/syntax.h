// The values that parameter sets and slice headers carry. What is not here is fixed: frames only,
// 8 bits, one SPS and one PPS, spatial direct prediction, direct_8x8_inference_flag 1, flat scaling lists,
// constrained_intra_pred_flag 0, and deblocking that crosses slices.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/h264/macroblock.h"

namespace cudah264::h264 {

enum class Profile { ConstrainedBaseline, Main, ConstrainedHigh, High, ProgressiveHigh, High444 };

constexpr bool is_high(Profile profile) { return profile >= Profile::ConstrainedHigh; }

// The High profiles' level_idc for level 1b. The others spell it as 1.1 with constraint_set3_flag.
inline constexpr int kLevel1b = 9;

enum class NalFormat { ByteStream, Avc };  // Start codes, or four-byte lengths.

struct Fraction {
  int numerator = 0;
  int denominator = 1;
  bool operator==(const Fraction&) const = default;
};

// Code points of Tables E-3 to E-5, where 2 is "unspecified".
struct Colour {
  int primaries = 2;
  int transfer = 2;
  int matrix = 2;
  bool full_range = false;
  int chroma_location = 0;  // chroma_sample_loc_type, Figure E-1.
  bool operator==(const Colour&) const = default;
};

enum class Chroma { Yuv420 = 1, Yuv444 = 3 };  // chroma_format_idc. With matrix 0, the planes are G, B and R.

struct VideoFormat {
  int width = 0;        // Even in 4:2:0,
  int height = 0;       // as is this.
  Fraction frame_rate;  // 0/1 where it is not known.
  Fraction pixel_aspect{1, 1};
  Colour colour;
  Chroma chroma = Chroma::Yuv420;

  [[nodiscard]] bool full_chroma() const { return chroma == Chroma::Yuv444; }
  // How far a plane's width and height are shifted down from luma's.
  [[nodiscard]] int plane_shift(int plane) const { return plane == 0 || full_chroma() ? 0 : 1; }
  [[nodiscard]] int plane_width(int plane) const { return width >> plane_shift(plane); }
  [[nodiscard]] int plane_height(int plane) const { return height >> plane_shift(plane); }
  [[nodiscard]] int plane_samples(int plane) const { return plane_width(plane) * plane_height(plane); }
  [[nodiscard]] int samples() const { return plane_samples(0) + 2 * plane_samples(1); }

  [[nodiscard]] Fraction frame_rate_or_usual() const {
    return frame_rate.numerator > 0 && frame_rate.denominator > 0 ? frame_rate : Fraction{30, 1};
  }
  [[nodiscard]] int width_in_mbs() const { return divide_up(width, 16); }
  [[nodiscard]] int height_in_mbs() const { return divide_up(height, 16); }
};

// The one schedule of a NAL HRD (E.1.2). hrd.h makes values that the syntax can carry.
struct Hrd {
  int64_t bit_rate = 0;  // In bits a second.
  int64_t cpb_size = 0;  // In bits.
  bool cbr = false;
  bool operator==(const Hrd&) const = default;
};

struct Sequence {
  VideoFormat format;
  Profile profile = Profile::ConstrainedBaseline;
  int level_idc = 0;
  int max_num_ref_frames = 1;  // Also max_dec_frame_buffering.
  int max_num_reorder_frames = 0;
  bool frame_num_gaps = false;  // A receiver may be without some of the reference pictures.
  bool states_order = false;    // pic_order_cnt_type is 0, as it is with reordering; otherwise 2.
  std::optional<Hrd> hrd;
  bool lossless = false;  // qpprime_y_zero_transform_bypass_flag. Every macroblock then has QP 0.
  bool cabac = false;
  bool transform_8x8 = false;
  bool weighted_pred = false;    // Explicit weights in P slices, and in B slices unless theirs are implicit.
  bool implicit_bipred = false;  // weighted_bipred_idc 2.
  int default_active_refs[2] = {1, 1};
  int chroma_qp_offset = 0;
  int deblock_offset = 0;  // slice_alpha_c0_offset_div2 and slice_beta_offset_div2 of every slice.
};

inline constexpr int kLog2MaxFrameNum = 8;
inline constexpr int kLog2MaxPicOrderCntLsb = 9;
inline constexpr int kLog2WeightDenominator = 6;

// 8.4.2.3, for Y, Cb and Cr.
struct Weights {
  int16_t scale[3] = {64, 64, 64};  // At most 127.
  int16_t offset[3] = {0, 0, 0};
  bool operator==(const Weights&) const = default;
};

// A picture of a sequence whose references are all long-term ones.
struct LongTerm {
  std::vector<int> list;  // LongTermFrameIdx of each entry of list 0.
  int index = 0;          // The LongTermFrameIdx that a reference picture takes.
  int indices = 0;        // Unless 0, how many of those there are from now on.
};

// What all slices of a picture share. Counters are given unwrapped; the writer wraps them.
struct SliceHeader {
  struct List {
    int active = 0;
    // Empty for the initial order of 8.2.4.2. Otherwise CurrPicNum - PicNum of each active entry.
    std::vector<int> reordered;
    std::vector<Weights>
        weights;  // By entry, where the slice has explicit ones. A B slice's scales are even.
  };

  SliceType type = SliceType::I;
  bool idr = false;
  int nal_ref_idc = 0;
  int64_t frame_num = 0;
  int64_t pic_order_cnt = 0;
  int idr_pic_id = 0;
  int qp = 26;
  List lists[2];
  std::vector<int> unmarked;  // CurrPicNum - PicNum of references to drop; empty for the sliding window.
  std::optional<LongTerm> long_term;  // It stands in for `reordered` and the sliding window.
  bool deblock = true;
};

// Data that travels in SEI with one picture.
struct Sei {
  std::optional<int> recovery_frame_count;
  std::vector<std::vector<uint8_t>> captions;   // CEA-708 cc_data triplets, sent as ATSC A/53 does.
  std::vector<std::vector<uint8_t>> user_data;  // user_data_unregistered: a 16-byte UUID, then the data.
};

}  // namespace cudah264::h264

#include "common/h264/headers/parameter_sets.h"

#include <algorithm>
#include <numeric>

#include "common/h264/bit_writer.h"
#include "common/h264/headers/hrd.h"
#include "common/h264/headers/nal.h"

namespace cudah264::h264 {
namespace {

constexpr int kHighProfileIdc = 100;

struct ProfileCodes {
  int profile_idc;
  int constraint_flags;  // constraint_set0_flag in bit 7.
};

ProfileCodes profile_codes(Profile profile) {  // A.2
  switch (profile) {
    case Profile::ConstrainedBaseline:
      return {66, 0xE0};  // As browsers spell it: the stream obeys Baseline, Main and Extended.
    case Profile::High444:
      return {244, 0};
    case Profile::Main:
      return {77, 0x40};
    case Profile::ConstrainedHigh:
      return {kHighProfileIdc, 0x0C};
    case Profile::ProgressiveHigh:
      return {kHighProfileIdc, 0x08};
    case Profile::High:
      break;
  }
  return {kHighProfileIdc, 0};
}

// In lowest terms, and rounded where those need more than 16 bits.
Fraction sample_aspect_ratio(Fraction aspect) {
  constexpr int64_t kLargestTerm = 0xFFFF;
  const auto reduced = [](Fraction f) {
    const int divisor = std::gcd(f.numerator, f.denominator);
    return Fraction{f.numerator / divisor, f.denominator / divisor};
  };
  aspect = reduced(aspect);
  const int larger = std::max(aspect.numerator, aspect.denominator);
  if (larger <= kLargestTerm) return aspect;
  const auto scaled = [&](int term) {
    return std::max(1, static_cast<int>((term * kLargestTerm + larger / 2) / larger));
  };
  return reduced({scaled(aspect.numerator), scaled(aspect.denominator)});
}

void write_aspect_ratio(Fraction pixel_aspect, BitWriter& out) {
  // Table E-1, from aspect_ratio_idc 1.
  static constexpr Fraction kNamed[] = {{1, 1},    {12, 11}, {10, 11}, {16, 11}, {40, 33}, {24, 11},
                                        {20, 11},  {32, 11}, {80, 33}, {18, 11}, {15, 11}, {64, 33},
                                        {160, 99}, {4, 3},   {3, 2},   {2, 1}};
  constexpr int kExtendedSar = 255;
  const bool known = pixel_aspect.numerator > 0 && pixel_aspect.denominator > 0;
  out.flag(known);  // aspect_ratio_info_present_flag
  if (!known) return;
  const Fraction aspect = sample_aspect_ratio(pixel_aspect);
  if (const auto* named = std::ranges::find(kNamed, aspect); named != std::end(kNamed)) {
    out.put(named - kNamed + 1, 8);
    return;
  }
  out.put(kExtendedSar, 8);
  out.put(aspect.numerator, 16);
  out.put(aspect.denominator, 16);
}

void write_colour(const VideoFormat& format, BitWriter& out) {
  const Colour& colour = format.colour;
  constexpr int kUnspecifiedVideoFormat = 5;
  constexpr Colour kUnspecified;
  const bool described = colour.primaries != kUnspecified.primaries ||
                         colour.transfer != kUnspecified.transfer || colour.matrix != kUnspecified.matrix;
  out.flag(described || colour.full_range);  // video_signal_type_present_flag
  if (described || colour.full_range) {
    out.put(kUnspecifiedVideoFormat, 3);
    out.flag(colour.full_range);
    out.flag(described);
  }
  if (described) {
    for (const int code : {colour.primaries, colour.transfer, colour.matrix}) out.put(code & 0xFF, 8);
  }
  const bool located = colour.chroma_location != 0 && !format.full_chroma();
  out.flag(located);  // chroma_loc_info_present_flag
  if (located) {
    out.ue(colour.chroma_location);  // For the top field,
    out.ue(colour.chroma_location);  // and the bottom one.
  }
}

void write_timing(const Sequence& sequence, BitWriter& out) {
  const Fraction frame_rate = sequence.format.frame_rate;
  const bool present = (frame_rate.numerator > 0 && frame_rate.denominator > 0) || sequence.hrd;
  out.flag(present);  // timing_info_present_flag
  if (!present) return;
  const Tick tick = tick_of(sequence.format);
  out.put(tick.num_units, 32);
  out.put(tick.time_scale, 32);
  out.flag(false);  // fixed_frame_rate_flag
}

void write_vui(const Sequence& sequence, BitWriter& out) {  // E.1.1
  constexpr int kLog2MaxMvLength = 15;
  write_aspect_ratio(sequence.format.pixel_aspect, out);
  out.flag(false);  // overscan_info_present_flag
  write_colour(sequence.format, out);
  write_timing(sequence, out);
  out.flag(sequence.hrd.has_value());  // nal_hrd_parameters_present_flag
  if (sequence.hrd) write_hrd_parameters(*sequence.hrd, out);
  out.flag(false);                    // vcl_hrd_parameters_present_flag
  if (sequence.hrd) out.flag(false);  // low_delay_hrd_flag
  out.flag(false);                    // pic_struct_present_flag
  out.flag(true);                     // bitstream_restriction_flag
  out.flag(true);                     // motion_vectors_over_pic_boundaries_flag
  out.ue(0);                          // max_bytes_per_pic_denom
  out.ue(0);                          // max_bits_per_mb_denom
  out.ue(kLog2MaxMvLength);
  out.ue(kLog2MaxMvLength);
  out.ue(sequence.max_num_reorder_frames);
  out.ue(sequence.max_num_ref_frames);  // max_dec_frame_buffering
}

void write_picture_size(const VideoFormat& format, BitWriter& out) {
  out.ue(format.width_in_mbs() - 1);
  out.ue(format.height_in_mbs() - 1);
  out.flag(true);  // frame_mbs_only_flag
  out.flag(true);  // direct_8x8_inference_flag
  // Cropping counts in chroma samples.
  const int crop_right = (16 * format.width_in_mbs() - format.width) >> format.plane_shift(1);
  const int crop_bottom = (16 * format.height_in_mbs() - format.height) >> format.plane_shift(1);
  const bool cropped = crop_right != 0 || crop_bottom != 0;
  out.flag(cropped);
  if (cropped) {
    for (const int offset : {0, crop_right, 0, crop_bottom}) out.ue(offset);
  }
}

std::vector<uint8_t> finish_parameter_set(NalType type, BitWriter& out) {
  out.trailing_bits();
  std::vector<uint8_t> nal;
  append_nal({type, 3, out.bytes()}, nal);
  return nal;
}

}  // namespace

std::vector<uint8_t> sps_nal(const Sequence& sequence) {  // 7.3.2.1.1
  RbspStorage storage;
  BitWriter out(storage);
  const ProfileCodes codes = profile_codes(sequence.profile);
  out.put(codes.profile_idc, 8);
  const bool flags_1b = sequence.level_idc == kLevel1b && !is_high(sequence.profile);  // A.3.1
  out.put(codes.constraint_flags | (flags_1b ? 0x10 : 0), 8);
  out.put(flags_1b ? 11 : sequence.level_idc, 8);
  out.ue(0);  // seq_parameter_set_id
  if (is_high(sequence.profile)) {
    out.ue(static_cast<int>(sequence.format.chroma));
    if (sequence.format.full_chroma()) out.flag(false);  // separate_colour_plane_flag
    out.ue(0);                                           // bit_depth_luma_minus8
    out.ue(0);                                           // bit_depth_chroma_minus8
    out.flag(sequence.lossless);                         // qpprime_y_zero_transform_bypass_flag
    out.flag(false);                                     // seq_scaling_matrix_present_flag
  }
  out.ue(kLog2MaxFrameNum - 4);
  const int order_bits = pic_order_cnt_bits(sequence);
  out.ue(order_bits > 0 ? 0 : 2);  // pic_order_cnt_type
  if (order_bits > 0) out.ue(order_bits - 4);
  out.ue(sequence.max_num_ref_frames);
  out.flag(sequence.frame_num_gaps);  // gaps_in_frame_num_value_allowed_flag
  write_picture_size(sequence.format, out);
  out.flag(true);  // vui_parameters_present_flag
  write_vui(sequence, out);
  return finish_parameter_set(NalType::Sps, out);
}

std::vector<uint8_t> pps_nal(const Sequence& sequence) {  // 7.3.2.2
  RbspStorage storage;
  BitWriter out(storage);
  out.ue(0);  // pic_parameter_set_id
  out.ue(0);  // seq_parameter_set_id
  out.flag(sequence.cabac);
  out.flag(false);  // bottom_field_pic_order_in_frame_present_flag
  out.ue(0);        // num_slice_groups_minus1
  for (const int active : sequence.default_active_refs) out.ue(active - 1);
  out.flag(sequence.weighted_pred);
  const bool explicit_bipred = sequence.weighted_pred && sequence.max_num_reorder_frames > 0;
  out.put(sequence.implicit_bipred ? 2 : explicit_bipred ? 1 : 0, 2);  // weighted_bipred_idc
  out.se(kPicInitQp - 26);
  out.se(0);  // pic_init_qs_minus26
  out.se(sequence.chroma_qp_offset);
  out.flag(true);   // deblocking_filter_control_present_flag
  out.flag(false);  // constrained_intra_pred_flag
  out.flag(false);  // redundant_pic_cnt_present_flag
  if (sequence.transform_8x8) {
    out.flag(true);                     // transform_8x8_mode_flag
    out.flag(false);                    // pic_scaling_matrix_present_flag
    out.se(sequence.chroma_qp_offset);  // second_chroma_qp_index_offset
  }
  return finish_parameter_set(NalType::Pps, out);
}

std::vector<uint8_t> avc_configuration(const Sequence& sequence) {
  RbspStorage storage;
  BitWriter out(storage);
  const auto put_sized = [&](const std::vector<uint8_t>& nal) {
    out.put(nal.size(), 16);
    out.put_bytes(nal);
  };
  const std::vector<uint8_t> sps = sps_nal(sequence);
  out.put(1, 8);                                // configurationVersion
  out.put_bytes(std::span(sps).subspan(1, 3));  // The profile, its constraints and the level.
  out.put(0xFC | (kNalPrefixBytes - 1), 8);     // Reserved bits are ones.
  out.put(0xE0 | 1, 8);                         // numOfSequenceParameterSets
  put_sized(sps);
  out.put(1, 8);  // numOfPictureParameterSets
  put_sized(pps_nal(sequence));
  if (is_high(sequence.profile)) {
    out.put(0xFC | static_cast<int>(sequence.format.chroma), 8);
    out.put(0xF8, 8);  // bit_depth_luma_minus8
    out.put(0xF8, 8);  // bit_depth_chroma_minus8
    out.put(0, 8);     // numOfSequenceParameterSetExt
  }
  return {out.bytes().begin(), out.bytes().end()};
}

}  // namespace cudah264::h264

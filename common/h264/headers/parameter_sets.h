// The sequence and picture parameter sets, as NAL units without a start code or a length.
#pragma once

#include <cstdint>
#include <vector>

#include "common/h264/headers/syntax.h"

namespace cudah264::h264 {

inline constexpr int kPicInitQp = 26;

// The length of pic_order_cnt_lsb, or 0 where slices have none. Where pictures may be missing, the count has
// to be right after a long gap.
inline int pic_order_cnt_bits(const Sequence& sequence) {
  if (sequence.states_order) return 16;
  return sequence.max_num_reorder_frames > 0 ? kLog2MaxPicOrderCntLsb : 0;
}

std::vector<uint8_t> sps_nal(const Sequence& sequence);
std::vector<uint8_t> pps_nal(const Sequence& sequence);

// The AVCDecoderConfigurationRecord of ISO/IEC 14496-15, for four-byte lengths: a stream's codec_data.
std::vector<uint8_t> avc_configuration(const Sequence& sequence);

}  // namespace cudah264::h264

// The sequence and picture parameter sets, as NAL units without a start code or a length.
#pragma once

#include <cstdint>
#include <vector>

#include "common/h264/headers/syntax.h"

namespace cudah264::h264 {

inline constexpr int kPicInitQp = 26;

std::vector<uint8_t> sps_nal(const Sequence& sequence);
std::vector<uint8_t> pps_nal(const Sequence& sequence);

// The AVCDecoderConfigurationRecord of ISO/IEC 14496-15, for four-byte lengths: a stream's codec_data.
std::vector<uint8_t> avc_configuration(const Sequence& sequence);

}  // namespace cudah264::h264

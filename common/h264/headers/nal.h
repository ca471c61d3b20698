// NAL units (7.3.1) and their framing.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "common/h264/headers/syntax.h"

namespace cudah264::h264 {

enum class NalType : uint8_t {
  Slice = 1,
  IdrSlice = 5,
  Sei = 6,
  Sps = 7,
  Pps = 8,
  Delimiter = 9,
  Filler = 12
};  // Table 7-1

inline constexpr int kNalPrefixBytes = 4;  // A start code or a length.

struct Nal {
  NalType type;
  int nal_ref_idc;
  std::span<const uint8_t> rbsp;
};

// Appends the header and the payload, with emulation prevention.
void append_nal(const Nal& nal, std::vector<uint8_t>& out);

// The same behind a start code or a length.
void append_framed_nal(const Nal& nal, NalFormat format, std::vector<uint8_t>& out);

// Frames a NAL unit that append_nal() made.
void append_framed_bytes(std::span<const uint8_t> nal, NalFormat format, std::vector<uint8_t>& out);

}  // namespace cudah264::h264

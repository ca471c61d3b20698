// Supplemental enhancement information (Annex D).
#pragma once

#include "common/h264/bit_writer.h"
#include "common/h264/headers/hrd.h"
#include "common/h264/headers/syntax.h"

namespace cudah264::h264 {

// Writes sei_rbsp() to an empty writer, or nothing where there is no message.
void write_sei(const Sei& sei, BitWriter& out);

// The same for the messages of the HRD, which have a NAL unit of their own, ahead of any other SEI.
void write_timing_sei(const Timing& timing, BitWriter& out);

}  // namespace cudah264::h264

// Supplemental enhancement information (Annex D).
#pragma once

#include "common/h264/bit_writer.h"
#include "common/h264/headers/syntax.h"

namespace cudah264::h264 {

// Writes sei_rbsp() to an empty writer, or nothing where there is no message.
void write_sei(const Sei& sei, BitWriter& out);

}  // namespace cudah264::h264

// The coded picture buffer of Annex C. It knows nothing of the encoder, and reads only a byte stream.
#pragma once

#include <string>
#include <vector>

#include "tests/conformance/decoders.h"

namespace cudah264::conformance {

struct HrdReport {
  std::vector<std::string> faults;  // Starting from each of the buffering periods in turn.
  // These are of the last SPS.
  double bit_rate = 0;
  double cpb_size = 0;
  bool cbr = false;
  // For each access unit, in seconds from the first removal.
  std::vector<double> removal_times;
  std::vector<double> output_times;
  int64_t filler_bytes = 0;
};

// Access units are told apart by their delimiters.
HrdReport check_hrd(const Bytes& stream);

}  // namespace cudah264::conformance

// The curves of BT.2100, BT.2390 and BT.1886, as the tone mapper's tables.
#pragma once

#include "cuda/kernels/ingest/tone_map.h"

namespace cudah264 {

// For PQ whose brightest light is `peak_nits`, or else for HLG, which has no peak of its own. The tables are
// the same on every machine.
void fill_tone_tables(bool hlg, int peak_nits, ToneTables& tables);

}  // namespace cudah264

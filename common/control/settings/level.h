// Chooses a stream's level, and keeps the stream within one that the receiver names.
#pragma once

#include "common/control/settings/options.h"
#include "common/h264/tables/levels.h"

namespace cudah264 {

// The highest of Options::levels, or null where none is named or that one cannot hold the pictures' size and
// rate. References, bitrate and buffer can be cut down to fit it.
const h264::Level* level_limit(const Options& options);

// Lossless coding has no rate control. This is the rate that it stays below on all but very noisy pictures.
int64_t usual_lossless_kbps(const h264::VideoFormat& format);

// The level to write in the SPS of a sequence that is within level_limit(). Only that limit itself may need
// more than these `slices` to a picture.
const h264::Level& level_to_state(const Options& options, const h264::Sequence& sequence, int slices);

}  // namespace cudah264

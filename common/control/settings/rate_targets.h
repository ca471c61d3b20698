// The rates that a set of targets implies.
#pragma once

#include "common/control/settings/options.h"

namespace cudah264 {

// `kbps` where that is set, and otherwise the other, within the range that rate control can count in.
int first_given(int kbps, int otherwise);

// The rate that the targets ask for in the mean, or 0 where quality is the target.
int average_bitrate_kbps(const RateTargets& targets);
// The rate at which the decoder's buffer fills, or 0 where the targets do not cap the stream.
int peak_bitrate_kbps(const RateTargets& targets);

}  // namespace cudah264

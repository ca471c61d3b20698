// The channel that a stream with the option nal-hrd promises to fit.
#pragma once

#include <optional>

#include "common/control/settings/settings.h"

namespace cudah264 {

// Settles nal-hrd, once the level is chosen, and warns where the mode of rate control does not allow it.
void choose_hrd(Settings& settings);

// The HRD parameters of a frame with these targets, or none without nal-hrd.
std::optional<h264::Hrd> hrd_for(const Settings& settings, const RateTargets& targets);

}  // namespace cudah264

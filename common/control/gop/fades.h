// Finds the weights that predict a fade.
#pragma once

#include "common/control/gop/device_work.h"

namespace cudah264 {

// The weights that give a reference the brightness and contrast of a picture. Small changes give none.
h264::Weights fade_weights(const SourceStatistics& picture, const SourceStatistics& reference);

}  // namespace cudah264

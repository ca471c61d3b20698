// Finds the weights that predict a fade.
#pragma once

#include "common/control/gop/device_work.h"

namespace cudah264 {

// The weights that give a reference the brightness and contrast of a picture. Small changes give none.
// A B picture's scales are even, since its header has to halve them.
h264::Weights fade_weights(const SourceStatistics& picture, const SourceStatistics& reference,
                           h264::SliceType type = h264::SliceType::P);

}  // namespace cudah264

// Restates callers' frames in the stream's own terms.
#pragma once

#include <memory>

#include "common/control/gop/picture_types.h"
#include "common/pipeline/encoder.h"

namespace cudah264 {

// Fills in all but the picture and its statistics. Regions become the pixels of `format`, which is the coded
// one.
std::shared_ptr<SourceFrame> describe_source(const Frame& frame, const h264::VideoFormat& format);

}  // namespace cudah264

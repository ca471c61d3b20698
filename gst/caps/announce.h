// Tells the pipeline about the stream that was agreed: caps, latency and tags.
#pragma once

#include "gst/caps/source_caps.h"

namespace cudah264::gst {

// The base class sends the caps with the first frame, so those that no frame follows never reach a muxer.
void announce(GstVideoEncoder* element, const Agreement& agreement, GstVideoCodecState* input);

}  // namespace cudah264::gst

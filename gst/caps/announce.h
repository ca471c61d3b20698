// Tells the pipeline about the stream that was agreed: caps, latency and tags.
#pragma once

#include "gst/caps/source_caps.h"

namespace cudah264::gst {

// By the caps' frame rate, or a guess where they have none.
GstClockTime nominal_duration(const h264::VideoFormat& format);

// The base class sends the caps with the first frame, so those that no frame follows never reach a muxer.
void announce(GstVideoEncoder* element, const Agreement& agreement, GstVideoCodecState* input);

}  // namespace cudah264::gst

// The answer to upstream's ALLOCATION query.
#pragma once

#include <gst/video/video.h>

#include "gst/memory/placement.h"

namespace cudah264::gst {

// Offers a pool that the GPU reads in place, and names the metas that are honoured.
bool propose_allocation(GstVideoEncoder* element, GstQuery* query, const Placement& placement, bool live);

}  // namespace cudah264::gst

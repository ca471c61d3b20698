// The size, shape and colours of the coded pictures.
#pragma once

#include <gst/video/video.h>

#include "common/h264/headers/syntax.h"
#include "gst/properties/settings.h"

namespace cudah264::gst {

struct OutputPicture {
  h264::VideoFormat format;
  // format.colour, as the caps state it.
  GstVideoColorimetry colorimetry{};
  GstVideoChromaSite chroma_site = GST_VIDEO_CHROMA_SITE_UNKNOWN;
};

// `wanted` is one structure of downstream's caps, which may choose the colours for RGB input.
// Throws an Error where the input or the output is too large.
OutputPicture output_picture(const GstVideoCodecState& input, const Settings& settings,
                             const GstStructure* wanted);

}  // namespace cudah264::gst

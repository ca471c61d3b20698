// GStreamer's raw formats and colours, in the encoder's terms.
#pragma once

#include <gst/video/video.h>

#include <span>

#include "common/pipeline/image.h"

namespace cudah264::gst {

struct InputFormat {
  GstVideoFormat format;
  PixelFormat pixels;
  // Where the kernels do not read `format` itself: what the CPU repacks it into first.
  GstVideoFormat repacked = GST_VIDEO_FORMAT_UNKNOWN;
};

// The most preferred first.
std::span<const InputFormat> input_formats();

// Throws an Error where the format is not one of them.
const InputFormat& input_format(GstVideoFormat format);

h264::Colour colour_of(const GstVideoColorimetry& colorimetry, GstVideoChromaSite site);

// The siting that the caps state. GStreamer's guess from the picture's size would end up in the VUI as a
// fact.
GstVideoChromaSite stated_chroma_site(const GstVideoCodecState& state);

}  // namespace cudah264::gst

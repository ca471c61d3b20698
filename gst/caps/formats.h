// GStreamer's raw formats and colours, in the library's terms.
#pragma once

#include <gst/video/video.h>

#include <span>

#include "gst/handles.h"
#include "gst/library.h"

namespace cudah264::gst {

struct InputFormat {
  GstVideoFormat format;
  cudah264_pixel_format pixels;
};

// The most preferred first.
std::span<const InputFormat> input_formats();

// Throws a Failure where the pixel format is not one of them.
cudah264_format format_of(const GstVideoCodecState& input);

// The siting that the caps state. GStreamer's guess from the picture's size would end up in the VUI as a
// fact.
GstVideoChromaSite stated_chroma_site(const GstVideoCodecState& state);

// GStreamer throws away a colorimetry that lacks its range or its matrix, such as a decoder's "1:0:0:0" for
// full range and no more. These caps have what was stated, and its guess for the rest alone. They are null
// where nothing would be lost.
Owned<GstCaps> with_whole_colorimetry(const GstCaps* caps);

}  // namespace cudah264::gst

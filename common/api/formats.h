// Translates the C API's formats and frames into the library's own, and checks them on the way.
#pragma once

#include "common/api/cudah264.h"
#include "common/api/options/wishes.h"
#include "common/pipeline/encoder.h"

namespace cudah264::api {

// The settings for frames of this format: the coded size, shape and colours, and all that follows from them.
Settings settings_for(const cudah264_format& format, const Wishes& wishes);

ExpectedInput expected_input(const cudah264_format& format, const Wishes& wishes);

cudah264_stream_info stream_info_of(const Settings& settings);

// All but the frame's times, its rate and filters, and the owner of its pixels.
Frame frame_of(const cudah264_frame& frame, const cudah264_format& format, const Wishes& wishes);
StatedTime time_of(const cudah264_frame& frame);

}  // namespace cudah264::api

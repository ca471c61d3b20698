// What a lossless stream keeps of its input, and the warnings for what it cannot.
#pragma once

#include <string>
#include <vector>

#include "common/api/cudah264.h"
#include "common/api/options/wishes.h"
#include "common/pipeline/image.h"

namespace cudah264::api {

bool is_420(PixelFormat pixels);

// These two take a format whose pixels have been checked.
bool is_grey(const cudah264_format& format);
bool has_more_chroma_than_420(const cudah264_format& format);

// For a lossless stream in `coded`: a sentence on why it is not the input, and one on the settings that lose.
std::vector<std::string> lossless_warnings(const cudah264_format& format, const h264::Colour& input_colour,
                                           const h264::VideoFormat& coded, const Wishes& wishes);

// The same for what has changed since an encoder was opened with `opened`. Most frames bring none.
std::vector<std::string> lossless_warnings(const Image& image, const cudah264_format& format,
                                           const Wishes& opened, const Wishes& live);

}  // namespace cudah264::api

// Agrees with downstream on a profile, a level and a stream format.
#pragma once

#include <string>

#include "common/pipeline/encoder.h"
#include "gst/caps/output_picture.h"
#include "gst/handles.h"
#include "gst/properties/settings.h"

namespace cudah264::gst {

struct Agreement {
  Options options;
  StreamInfo stream;
  OutputPicture picture;
  Owned<GstCaps> caps;        // The base class adds the picture's fields.
  std::string level_warning;  // Where the caps state a lower level than the stream needs.
};

Owned<GstCaps> source_template_caps();

// What downstream takes of the template; all of it while the pad is not linked.
Owned<GstCaps> downstream_caps(GstPad* source_pad);

// Throws an Error where there is no such stream.
Agreement agree(const GstVideoCodecState& input, const Settings& settings, const GstCaps* downstream);

}  // namespace cudah264::gst

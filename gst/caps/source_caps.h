// Agrees with downstream on a profile, a level and a stream format.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "gst/handles.h"
#include "gst/library.h"
#include "gst/properties/properties.h"

namespace cudah264::gst {

struct Agreement {
  // Sets the options that downstream's caps have chosen.
  void apply(cudah264_encoder* encoder) const;

  std::vector<std::pair<const char*, std::string>> options;
  cudah264_format format{};
  cudah264_stream_info stream{};
  // stream.colour, as the caps state it.
  GstVideoColorimetry colorimetry{};
  GstVideoChromaSite chroma_site = GST_VIDEO_CHROMA_SITE_UNKNOWN;
  bool byte_stream = true;
  bool maps_tones = false;
  Owned<GstCaps> caps;        // The base class adds the picture's fields.
  std::string level_warning;  // Where the caps state a lower level than the pictures need.
};

Owned<GstCaps> source_template_caps();

// What downstream takes of the template; all of it while the pad is not linked.
Owned<GstCaps> downstream_caps(GstPad* source_pad);

bool asks_for_lossless(const PropertySnapshot& properties);

// Whether this structure of downstream's caps would get 4:4:4 from input that has it, and whether it asks for
// planes of G, B and R.
bool gets_full_chroma(const GstStructure* wanted, bool lossless);
bool gets_gbr(const GstStructure* wanted, bool lossless);

// Tries its offers on `encoder`, which has the properties' options, and leaves it with the best one's.
// Throws a Failure where there is no such stream.
Agreement agree(cudah264_encoder* encoder, const GstVideoCodecState& input,
                const PropertySnapshot& properties, const GstCaps* downstream);

}  // namespace cudah264::gst

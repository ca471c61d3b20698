// A client's configuration, put into the library's terms.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "common/api/cudah264.h"
#include "nvenc/api.h"

namespace cudah264::nvenc {

using Options = std::map<std::string, std::string>;
using Encoder = std::unique_ptr<cudah264_encoder, decltype(&cudah264_close)>;

Encoder make_encoder(const Options& options);

// What CUDAH264_NVENC_OPTIONS sets. These win over the client's configuration.
Options users_options();

struct Setup {
  Options options;
  cudah264_format format{};
  cudah264_stream_info stream{};
  int64_t frame_ns = 0;     // The client's timestamps have no stated unit, so frames are timed by its rate.
  bool gbr_planes = false;  // The "YUV" buffers hold G, B and R.
  bool looks_ahead = false;
  bool omits_parameter_sets = false;
  bool client_chooses_types = false;
};

// The client names its pixel format only with each buffer, so that comes apart from its configuration.
Setup translate(const Initialisation& initialisation, const Config& config, cudah264_pixel_format pixels);

}  // namespace cudah264::nvenc

// What the options ask for, taken together.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/control/settings/options.h"
#include "common/pipeline/image.h"

namespace cudah264::api {

enum class BackendChoice { Auto, Cuda, Cpu };

inline constexpr int kGbrMatrix = 0;  // Table E-5.

struct Wishes {
  Options options;  // All but the format, which follows from the frames'.
  Filters filters;
  std::optional<FieldOrder> field_order;  // Of every frame, whatever it says itself.
  BackendChoice backend = BackendChoice::Auto;
  int device_id = -1;
  int output_width = 0;
  int output_height = 0;
  std::string recon_location;
  std::optional<int> colour_matrix;  // For RGB input.
  std::optional<bool> full_range;
  std::optional<h264::Profile> profile;  // Unset, the receiver takes any, and none is asked for.
  std::optional<h264::Chroma> chroma;
  RateTargets stated_rate;  // Before a lossless setting overruled it. A quantizer that was not set is 0.
  int64_t least_key_interval_ns = 0;

  std::vector<std::string> ignored;   // Names of options that were set and do nothing.
  std::vector<std::string> warnings;  // For the user.

  // Wishes whose effect depends on other options. settle() turns them into options.
  std::optional<RateMode> rate_mode;
  RateMode mode_without_bitrate = RateMode::ConstantQuality;
  bool has_quantizer = false;
  bool quality_target = false;
  bool never_reorder = false;
  bool lossless = false;
  bool x264_pass = false;
  bool x264_quantizer = false;  // It is x264's crf or qp.
  bool x264_peak = false;       // The peak rate is x264's vbv-maxrate.
  int buffer_kbit = 0;

  void settle();

 private:
  void settle_lossless();
};

}  // namespace cudah264::api

// What the properties ask for, taken together.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/control/settings/options.h"
#include "common/pipeline/image.h"

namespace cudah264::gst {

enum class BackendChoice { Auto, Cuda, Cpu };
enum class CaptionMode { Insert, InsertAndDrop, Disabled };

struct Settings {
  Options options;  // Negotiation fills in the format, the profile and the NAL format.
  Filters filters;
  BackendChoice backend = BackendChoice::Auto;
  int device_id = -1;
  int output_width = 0;
  int output_height = 0;
  std::string recon_location;
  bool prefer_byte_stream = false;
  CaptionMode captions = CaptionMode::Insert;

  std::vector<std::string> ignored;   // Names of properties that were set and do nothing.
  std::vector<std::string> warnings;  // For the bus.

  // Wishes whose effect depends on other properties. settle() turns them into options.
  std::optional<RateMode> rate_mode;
  RateMode mode_without_bitrate = RateMode::ConstantQuality;
  bool quality_target = false;
  bool never_reorder = false;
  bool lossless = false;
  bool x264_pass = false;
  int buffer_kbit = 0;

  void settle();
  [[nodiscard]] bool scales() const { return output_width != 0 || output_height != 0; }
};

}  // namespace cudah264::gst

// Options with everything filled in.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/control/settings/effort.h"
#include "common/control/settings/emphasis.h"
#include "common/control/settings/options.h"
#include "common/control/settings/prices.h"

namespace cudah264 {

// What a receiver or a caller needs to know of a stream before it starts.
struct StreamInfo {
  h264::Sequence sequence;             // With the least profile that holds the tools in use.
  int held_frames = 0;                 // How many later frames must come in before a frame can come out.
  int max_frames_in_flight = 0;        // The encoder takes no more until a packet has been received.
  bool exceeds_level = false;          // No level that was named holds the pictures' size and rate.
  std::vector<std::string> overruled;  // A sentence for each option that could not be followed.
  std::vector<std::string> warnings;   // The same, where the user has to hear of it.
};

struct Settings {
  Options options;
  StreamInfo stream;

  RateCeiling ceiling;

  // The most frames, or else the most time, from one key frame to the next. Two zeros are endless.
  int key_interval = 0;
  int64_t key_interval_ns = 0;
  bool fixed_gops = false;  // The user has asked for key frames at that interval, and not at cuts.
  bool scenecut = false;
  int bframes = 0;
  int lookahead = 0;
  int p_references = 1;
  int b_references = 1;  // In each list.
  int temporal_layers = 1;
  // With a recovery window, so many long-term references are old ones, and so many the latest. Else zeros.
  int kept_references = 0;
  int recent_references = 0;
  int slices = 1;
  bool deblock = true;

  SearchMethod search = SearchMethod::Adaptive;
  int search_range = 0;  // In whole pixels.
  int max_vertical_vector = 0;
  Effort effort;
  Effort b_effort;
  Prices prices{};
  bool adaptive_prices = false;  // They follow CABAC's probabilities.
  Emphasis emphasis{};

  int pictures_on_device = 1;  // Being coded at a time. This never changes the stream.
};

// Throws an Error where the options cannot be coded.
Settings resolve(const Options& options);

// How many pictures may be uploaded and not yet coded, while `depth` of them are coded at a time.
int uncoded_pictures(const Settings& settings, int depth);

}  // namespace cudah264

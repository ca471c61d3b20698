#include "common/control/settings/resilience.h"

#include <algorithm>
#include <string>

#include "common/h264/tables/levels.h"

namespace cudah264 {
namespace {

// Of two old references, one lies before any loss in the window. With more, one lies closer before it.
constexpr int kLeastKept = 2;
constexpr int kMostKept = 4;
// 8.2.5.2 fills a gap in frame_num with short-term references, which need a place.
constexpr int kSpareFrames = 1;
constexpr int kLeastStoredForRecovery = kLeastKept + 1 + kSpareFrames;

}  // namespace

void choose_resilience(Settings& settings, int most_stored) {
  const Options& options = settings.options;
  std::vector<std::string>& warnings = settings.stream.warnings;
  const auto holds = [&](const std::string& name, bool wanted, int least_stored) {
    if (!wanted) return false;
    if (options.intra_refresh) {
      warnings.push_back(name + " cannot be used with intra-refresh: intra-refresh wins");
      return false;
    }
    if (most_stored < least_stored) {
      warnings.push_back(name + " needs " + std::to_string(least_stored) +
                         " stored pictures, and the level has " + std::to_string(most_stored) +
                         " of this size: the level wins");
      return false;
    }
    if (options.bframes > 0)
      warnings.push_back(name + " cannot be used with B-frames: " + name + " wins, and bframes is 0");
    return true;
  };
  if (holds("temporal-layers", options.temporal_layers > 1, options.temporal_layers - 1))
    settings.temporal_layers = options.temporal_layers;
  if (holds("recovery-window", options.recovery_window_ms > 0, kLeastStoredForRecovery))
    settings.kept_references = kLeastKept;
}

void store_for_resilience(Settings& settings, int most_stored) {
  h264::Sequence& sequence = settings.stream.sequence;
  // Order counts that follow from frame_num go wrong across a gap, and allow no two pictures in a row that
  // are no references.
  sequence.frame_num_gaps = sequence.states_order =
      settings.temporal_layers > 2 || settings.kept_references > 0;
  if (settings.kept_references == 0) {
    sequence.max_num_ref_frames = std::max(sequence.max_num_ref_frames, settings.temporal_layers - 1);
    return;
  }
  // Old references are not worth a higher level, which fewer decoders take.
  const int usual = h264::most_reference_frames(h264::choose_level(sequence, 0, 0), sequence.format);
  const int places = std::clamp(usual, kLeastStoredForRecovery, most_stored) - kSpareFrames;
  settings.kept_references = std::min(places - 1, kMostKept);
  settings.recent_references = std::min(places - settings.kept_references, settings.p_references);
  settings.p_references = std::min(settings.p_references, places);
  sequence.max_num_ref_frames = settings.kept_references + settings.recent_references + kSpareFrames;
}

}  // namespace cudah264

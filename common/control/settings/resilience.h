// Temporal layers and the recovery window: the settings that let a receiver do without some pictures.
#pragma once

#include "common/control/settings/settings.h"

namespace cudah264 {

inline bool is_resilient(const Settings& settings) {
  return settings.temporal_layers > 1 || settings.kept_references > 0;
}

// Settles which of the two the stream has, where the level stores `most_stored` pictures, and warns of any
// setting that has to give way.
void choose_resilience(Settings& settings, int most_stored);

// Shares out the decoder's stored pictures, once the number of references is chosen.
void store_for_resilience(Settings& settings, int most_stored);

}  // namespace cudah264

// The named presets that x264enc has, for gst_preset_load_preset(), encodebin and gst-launch's @preset.
#pragma once

#include <gst/gst.h>

namespace cudah264::gst {

// Adds them to the base class's GstPreset. They are built in, so that the plugin stays one file. A preset
// of the same name that the user has saved comes first.
void add_named_presets(GstPresetInterface* interface);

}  // namespace cudah264::gst

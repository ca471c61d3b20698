#include "gst/properties/presets.h"

#include <algorithm>
#include <array>
#include <string_view>

namespace cudah264::gst {
namespace {

struct NamedPreset {
  struct Setting {
    const char* property = nullptr;
    const char* value = nullptr;
  };

  const char* name;
  const char* comment;
  std::array<Setting, 4> settings;
};

constexpr NamedPreset kPresets[] = {
    {"Profile Baseline",
     "The tools of Baseline profile",
     {{{"bframes", "0"}, {"cabac", "false"}, {"dct8x8", "false"}}}},
    {"Profile Main", "The tools of Main profile", {{{"cabac", "true"}, {"dct8x8", "false"}}}},
    {"Profile High", "The tools of High profile", {{{"cabac", "true"}, {"dct8x8", "true"}}}},
    {"Profile YouTube",
     "For uploads: High profile, two B-frames and constant quality",
     {{{"pass", "qual"}, {"cabac", "true"}, {"dct8x8", "true"}, {"bframes", "2"}}}},
    {"Quality Low", "Constant quality 27", {{{"pass", "qual"}, {"quantizer", "27"}}}},
    {"Quality Normal", "Constant quality 21", {{{"pass", "qual"}, {"quantizer", "21"}}}},
    {"Quality High", "Constant quality 18", {{{"pass", "qual"}, {"quantizer", "18"}}}},
    {"Zero Latency", "Never wait for a later frame", {{{"tune", "zerolatency"}}}},
};

// GStreamer's own, which read the user's preset files.
const GstPresetInterface& inherited(GstPreset* element) {
  return *static_cast<GstPresetInterface*>(g_type_interface_peek_parent(GST_PRESET_GET_INTERFACE(element)));
}

const NamedPreset* find(std::string_view name) {
  const NamedPreset* found = std::ranges::find(kPresets, name, &NamedPreset::name);
  return found != std::end(kPresets) ? found : nullptr;
}

gchar** get_preset_names(GstPreset* element) {
  GPtrArray* names = g_ptr_array_new();
  for (const NamedPreset& preset : kPresets) g_ptr_array_add(names, g_strdup(preset.name));
  gchar** saved = inherited(element).get_preset_names(element);
  for (gchar** name = saved; name != nullptr && *name != nullptr; ++name) {
    if (find(*name) == nullptr) g_ptr_array_add(names, g_strdup(*name));
  }
  g_strfreev(saved);
  g_ptr_array_add(names, nullptr);
  return reinterpret_cast<gchar**>(g_ptr_array_free(names, FALSE));
}

gboolean load_preset(GstPreset* element, const gchar* name) {
  if (inherited(element).load_preset(element, name) != FALSE) return TRUE;
  const NamedPreset* preset = find(name);
  if (preset == nullptr) return FALSE;
  for (const auto& [property, value] : preset->settings) {
    if (property != nullptr) gst_util_set_object_arg(G_OBJECT(element), property, value);
  }
  return TRUE;
}

gboolean get_meta(GstPreset* element, const gchar* name, const gchar* tag, gchar** value) {
  const gboolean found = inherited(element).get_meta(element, name, tag, value);
  const NamedPreset* preset = name != nullptr ? find(name) : nullptr;
  if ((found != FALSE && *value != nullptr) || preset == nullptr || std::string_view(tag) != "comment")
    return found;
  *value = g_strdup(preset->comment);
  return TRUE;
}

}  // namespace

void add_named_presets(GstPresetInterface* interface) {
  interface->get_preset_names = get_preset_names;
  interface->load_preset = load_preset;
  interface->get_meta = get_meta;
}

}  // namespace cudah264::gst

#include <gst/gst.h>
#include <gtest/gtest.h>

#include <string>

namespace {

// The plugin is loaded in this process, since GStreamer's scanner cannot load one built with a sanitizer.
void start_gstreamer() {
  const char* variable = g_getenv("GST_PLUGIN_PATH");
  gchar** folders = g_strsplit(variable != nullptr ? variable : "", G_SEARCHPATH_SEPARATOR_S, -1);
  g_unsetenv("GST_PLUGIN_PATH");
  gst_init(nullptr, nullptr);
  for (gchar** folder = folders; *folder != nullptr; ++folder) {
    const std::string file = std::string(*folder) + "/libgstcudah264.so";
    if (GstPlugin* plugin = gst_plugin_load_file(file.c_str(), nullptr)) gst_object_unref(plugin);
  }
  g_strfreev(folders);
}

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  start_gstreamer();
  // As under gst-check's own runner, any misuse of GLib or GStreamer fails.
  g_log_set_always_fatal(static_cast<GLogLevelFlags>(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING));
  return RUN_ALL_TESTS();
}

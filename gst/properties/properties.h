// The element's properties: the library's options, and the few that only mean something in a pipeline.
#pragma once

#include <gst/gst.h>

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "gst/library.h"

namespace cudah264::gst {

enum class BackendChoice { Auto, Cuda, Cpu };
enum class CaptionMode { Insert, InsertAndDrop, Disabled };

// The properties at one moment.
struct PropertySnapshot {
  struct Option {
    const char* name;
    std::string value;
    bool live;
  };

  // Sets the options, or the live ones alone, on the library's encoder.
  void apply(cudah264_encoder* encoder, bool only_live = false) const;
  [[nodiscard]] bool scales() const { return output_width != 0 || output_height != 0; }

  std::vector<Option> options;  // Those that were set.
  // A later snapshot may have set these on the encoder, and they would change the stream that this one gives.
  std::vector<const char*> unset_live_options;

  // Options that the element has to know too.
  BackendChoice backend = BackendChoice::Auto;
  int device_id = -1;
  int output_width = 0;
  int output_height = 0;
  bool tone_map = false;
  bool frame_stats = false;
  std::string recon_location;

  bool prefer_byte_stream = false;
  CaptionMode captions = CaptionMode::Insert;
  bool has_extern_pool = false;
};

// Installs them with ids from 1, and returns the first id that is still free.
guint install_properties(GObjectClass* object_class);

// Any thread may call.
class PropertyValues {
 public:
  PropertyValues();
  ~PropertyValues();
  PropertyValues(const PropertyValues&) = delete;
  PropertyValues& operator=(const PropertyValues&) = delete;

  void set(guint id, const GValue* value);
  void get(guint id, GValue* value) const;
  [[nodiscard]] std::shared_ptr<const PropertySnapshot> snapshot() const;

 private:
  mutable std::mutex mutex_;
  std::vector<GValue> values_;  // By id - 1. One without a type was never set.
  std::shared_ptr<const PropertySnapshot> snapshot_;
};

}  // namespace cudah264::gst

// Tables of properties, and the values that one element holds for them.
#pragma once

#include <gst/gst.h>

#include <initializer_list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "gst/properties/settings.h"

namespace cudah264::gst {

// A property's value, of whatever type.
struct Value {
  int number = 0;  // Booleans, integers, enums and flags; reals, rounded.
  std::string text;
};

struct Property {
  GParamSpec* spec = nullptr;
  // Called only where the property was set. Null where it is ignored.
  void (*apply)(Settings&, const Value&) = nullptr;
};

std::vector<Property> own_properties();
std::vector<Property> peer_properties();

inline constexpr auto kUntilReady =
    static_cast<GParamFlags>(G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY);
inline constexpr auto kWhilePlaying =
    static_cast<GParamFlags>(G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_PLAYING);

struct Range {
  int least;
  int most;
  int initial;
};

// In these, the first text of a value describes it and the second is its name.
GParamSpec* choice(const char* name, const char* blurb, const char* type_name, int initial,
                   std::initializer_list<GEnumValue> values);
GParamSpec* flag_set(const char* name, const char* blurb, const char* type_name, unsigned initial,
                     std::initializer_list<GFlagsValue> values);
GParamSpec* boolean(const char* name, const char* blurb, bool initial);
GParamSpec* integer(const char* name, const char* blurb, Range range, GParamFlags flags = kUntilReady);
GParamSpec* natural(const char* name, const char* blurb, Range range, GParamFlags flags = kUntilReady);
GParamSpec* text(const char* name, const char* blurb, const char* initial);

// Installs both tables with ids from 1, and returns the first id that is still free.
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
  [[nodiscard]] std::shared_ptr<const Settings> settings() const;

 private:
  mutable std::mutex mutex_;
  std::vector<GValue> values_;  // By id - 1. One without a type was never set.
  std::shared_ptr<const Settings> settings_;
};

}  // namespace cudah264::gst

#include "gst/properties/properties.h"

#include <algorithm>
#include <cmath>

namespace cudah264::gst {
namespace {

// Values are applied in this order, whatever order they were set in, so our own names win over the peers'.
const std::vector<Property>& all_properties() {
  static const std::vector<Property> table = [] {
    std::vector<Property> rows = peer_properties();
    for (const Property& row : own_properties()) rows.push_back(row);
    return rows;
  }();
  return table;
}

// The type system keeps the list for good, and wants it to end with an empty entry.
template <class Entry>
const Entry* lasting_list(std::initializer_list<Entry> entries) {
  Entry* list = g_new0(Entry, entries.size() + 1);
  std::copy(entries.begin(), entries.end(), list);
  return list;
}

Value read(const GValue& value) {
  switch (G_TYPE_FUNDAMENTAL(G_VALUE_TYPE(&value))) {
    case G_TYPE_BOOLEAN:
      return {g_value_get_boolean(&value) != FALSE ? 1 : 0};
    case G_TYPE_INT:
      return {g_value_get_int(&value)};
    case G_TYPE_UINT:
      return {static_cast<int>(std::min<guint>(g_value_get_uint(&value), G_MAXINT))};
    case G_TYPE_ENUM:
      return {g_value_get_enum(&value)};
    case G_TYPE_FLAGS:
      return {static_cast<int>(g_value_get_flags(&value))};
    case G_TYPE_DOUBLE:
      return {static_cast<int>(std::lround(g_value_get_double(&value)))};
    case G_TYPE_STRING:
      return {0, g_value_get_string(&value) != nullptr ? g_value_get_string(&value) : ""};
    default:
      return {};
  }
}

Settings settings_from(const std::vector<GValue>& values) {
  Settings settings;
  for (size_t index = 0; index < values.size(); ++index) {
    if (G_VALUE_TYPE(&values[index]) == G_TYPE_INVALID) continue;
    const Property& property = all_properties()[index];
    if (property.apply != nullptr) {
      property.apply(settings, read(values[index]));
    } else {
      settings.ignored.emplace_back(property.spec->name);
    }
  }
  settings.settle();
  return settings;
}

}  // namespace

GParamSpec* choice(const char* name, const char* blurb, const char* type_name, int initial,
                   std::initializer_list<GEnumValue> values) {
  const GType type = g_enum_register_static(type_name, lasting_list(values));
  return g_param_spec_enum(name, name, blurb, type, initial, kUntilReady);
}

GParamSpec* flag_set(const char* name, const char* blurb, const char* type_name, unsigned initial,
                     std::initializer_list<GFlagsValue> values) {
  const GType type = g_flags_register_static(type_name, lasting_list(values));
  return g_param_spec_flags(name, name, blurb, type, initial, kUntilReady);
}

GParamSpec* boolean(const char* name, const char* blurb, bool initial) {
  return g_param_spec_boolean(name, name, blurb, initial ? TRUE : FALSE, kUntilReady);
}

GParamSpec* integer(const char* name, const char* blurb, Range range, GParamFlags flags) {
  return g_param_spec_int(name, name, blurb, range.least, range.most, range.initial, flags);
}

GParamSpec* natural(const char* name, const char* blurb, Range range, GParamFlags flags) {
  return g_param_spec_uint(name, name, blurb, range.least, range.most, range.initial, flags);
}

GParamSpec* text(const char* name, const char* blurb, const char* initial) {
  return g_param_spec_string(name, name, blurb, initial, kUntilReady);
}

guint install_properties(GObjectClass* object_class) {
  guint id = 1;
  for (const Property& property : all_properties())
    g_object_class_install_property(object_class, id++, property.spec);
  return id;
}

PropertyValues::PropertyValues()
    : values_(all_properties().size()), settings_(std::make_shared<Settings>(settings_from(values_))) {}

PropertyValues::~PropertyValues() {
  for (GValue& value : values_) g_value_unset(&value);
}

void PropertyValues::set(guint id, const GValue* value) {
  const std::lock_guard lock(mutex_);
  GValue& kept = values_.at(id - 1);
  if (G_VALUE_TYPE(&kept) == G_TYPE_INVALID) g_value_init(&kept, G_VALUE_TYPE(value));
  g_value_copy(value, &kept);
  settings_ = std::make_shared<Settings>(settings_from(values_));
}

void PropertyValues::get(guint id, GValue* value) const {
  const std::lock_guard lock(mutex_);
  const GValue& kept = values_.at(id - 1);
  if (G_VALUE_TYPE(&kept) == G_TYPE_INVALID) {
    g_param_value_set_default(all_properties()[id - 1].spec, value);
  } else {
    g_value_copy(&kept, value);
  }
}

std::shared_ptr<const Settings> PropertyValues::settings() const {
  const std::lock_guard lock(mutex_);
  return settings_;
}

}  // namespace cudah264::gst

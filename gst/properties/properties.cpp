#include "gst/properties/properties.h"

#include <array>
#include <span>
#include <string_view>

#include "gst/handles.h"

namespace cudah264::gst {
namespace {

constexpr auto kUntilReady =
    static_cast<GParamFlags>(G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY);
constexpr auto kWhilePlaying =
    static_cast<GParamFlags>(G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_PLAYING);

struct Property {
  GParamSpec* spec = nullptr;
  bool is_option = false;
  bool is_live_option = false;
};

// Registers the type of a choice or of flags: speed-preset's is GstCudaH264EncSpeedPreset.
template <class Entry>
GType register_choices(const cudah264_option_info& option, GType (*add_type)(const char*, const Entry*)) {
  std::string name = "GstCudaH264Enc";
  for (const char* letter = option.name; *letter != '\0'; ++letter) {
    if (*letter != '-')
      name += letter == option.name || letter[-1] == '-' ? g_ascii_toupper(*letter) : *letter;
  }
  // The type system keeps the list for good, and wants it to end with an empty entry.
  Entry* list = g_new0(Entry, option.choice_count + 1);
  Entry* entry = list;
  for (const cudah264_choice& choice : std::span(option.choices, option.choice_count))
    *entry++ = {static_cast<decltype(Entry::value)>(choice.number), choice.description, choice.name};
  return add_type(g_intern_string(name.c_str()), list);
}

GParamSpec* spec_of(const cudah264_option_info& option) {
  const char* name = option.name;
  const char* blurb = option.description;
  // The element follows a new output size by opening the encoder again.
  const bool live = option.live != 0 || std::string_view(name).starts_with("output-");
  const GParamFlags flags = live ? kWhilePlaying : kUntilReady;
  const auto ranged = [&]<class Number>(GParamSpec* (*make)(const char*, const char*, const char*, Number,
                                                            Number, Number, GParamFlags)) {
    return make(name, name, blurb, static_cast<Number>(option.least), static_cast<Number>(option.most),
                static_cast<Number>(option.default_number), flags);
  };
  const auto initial = [&] { return static_cast<int>(option.default_number); };
  switch (option.type) {
    case CUDAH264_OPTION_BOOLEAN:
      return g_param_spec_boolean(name, name, blurb, initial(), flags);
    case CUDAH264_OPTION_SIGNED:
      return ranged(g_param_spec_int);
    case CUDAH264_OPTION_UNSIGNED:
      return ranged(g_param_spec_uint);
    case CUDAH264_OPTION_FLOAT:
      return ranged(g_param_spec_float);
    case CUDAH264_OPTION_DOUBLE:
      return ranged(g_param_spec_double);
    case CUDAH264_OPTION_CHOICE:
      return g_param_spec_enum(name, name, blurb, register_choices(option, g_enum_register_static), initial(),
                               flags);
    case CUDAH264_OPTION_FLAGS:
      return g_param_spec_flags(name, name, blurb, register_choices(option, g_flags_register_static),
                                initial(), flags);
    case CUDAH264_OPTION_TEXT:
      break;
  }
  return g_param_spec_string(name, name, blurb, option.default_text, flags);
}

std::vector<Property> pipeline_properties() {
  static constexpr std::array<cudah264_choice, 3> kCaptionModes{
      {{0, "insert", "SEI, and the meta travels on"},
       {1, "insert-and-drop", "SEI, and the meta is dropped"},
       {2, "disabled", "No SEI"}}};
  return {{spec_of({.type = CUDAH264_OPTION_BOOLEAN,
                    .name = "byte-stream",
                    .description = "x264enc: choose byte-stream wherever downstream takes it"})},
          {spec_of({.type = CUDAH264_OPTION_CHOICE,
                    .name = "cc-insert",
                    .description = "nvh264enc: what becomes of caption metas",
                    .choices = kCaptionModes.data(),
                    .choice_count = kCaptionModes.size()})},
          {g_param_spec_object("extern-cuda-bufferpool", "extern-cuda-bufferpool", "nvh264enc: ignored",
                               GST_TYPE_OBJECT, kUntilReady)}};
}

const std::vector<Property>& all_properties() {
  static const std::vector<Property> table = [] {
    std::vector<Property> rows = pipeline_properties();
    auto option = CUDAH264_INIT(cudah264_option_info);
    for (int index = 0; check(cudah264_option_at(index, &option)) == CUDAH264_OK; ++index) {
      if (option.stated_by_gstreamer == 0) rows.push_back({spec_of(option), true, option.live != 0});
    }
    return rows;
  }();
  return table;
}

// Of any value but a text or an object.
double number_of(const GValue& value) {
  if (G_VALUE_HOLDS_BOOLEAN(&value)) return g_value_get_boolean(&value) != FALSE ? 1 : 0;
  if (G_VALUE_HOLDS_ENUM(&value)) return g_value_get_enum(&value);
  if (G_VALUE_HOLDS_FLAGS(&value)) return g_value_get_flags(&value);
  GValue real = G_VALUE_INIT;
  g_value_transform(&value, g_value_init(&real, G_TYPE_DOUBLE));
  return g_value_get_double(&real);
}

std::string text_of(const GValue& value) {
  if (G_VALUE_HOLDS_STRING(&value))
    return g_value_get_string(&value) != nullptr ? g_value_get_string(&value) : "";
  std::array<char, G_ASCII_DTOSTR_BUF_SIZE> text{};
  return g_ascii_dtostr(text.data(), text.size(), number_of(value));
}

void note(std::string_view name, const GValue& value, PropertySnapshot& snapshot) {
  const auto number = [&] { return static_cast<int>(number_of(value)); };
  if (name == "backend") snapshot.backend = static_cast<BackendChoice>(number());
  if (name == "cuda-device-id") snapshot.device_id = number();
  if (name == "output-width") snapshot.output_width = number();
  if (name == "output-height") snapshot.output_height = number();
  if (name == "tone-map") snapshot.tone_map = number() != 0;
  if (name == "frame-stats") snapshot.frame_stats = number() != 0;
  if (name == "recon-location") snapshot.recon_location = text_of(value);
  if (name == "byte-stream") snapshot.prefer_byte_stream = number() != 0;
  if (name == "cc-insert") snapshot.captions = static_cast<CaptionMode>(number());
  if (name == "extern-cuda-bufferpool") snapshot.has_extern_pool = true;
}

std::shared_ptr<const PropertySnapshot> snapshot_of(const std::vector<GValue>& values) {
  auto snapshot = std::make_shared<PropertySnapshot>();
  for (size_t index = 0; index < values.size(); ++index) {
    const Property& property = all_properties()[index];
    if (G_VALUE_TYPE(&values[index]) == G_TYPE_INVALID) {
      if (property.is_live_option) snapshot->unset_live_options.push_back(property.spec->name);
      continue;
    }
    note(property.spec->name, values[index], *snapshot);
    if (property.is_option)
      snapshot->options.push_back({property.spec->name, text_of(values[index]), property.is_live_option});
  }
  return snapshot;
}

}  // namespace

void PropertySnapshot::apply(cudah264_encoder* encoder, bool only_live) const {
  if (!only_live) {
    for (const char* name : unset_live_options) check(cudah264_set_option(encoder, name, nullptr));
  }
  for (const Option& option : options) {
    if (option.live || !only_live) check(cudah264_set_option(encoder, option.name, option.value.c_str()));
  }
}

guint install_properties(GObjectClass* object_class) {
  guint id = 1;
  for (const Property& property : all_properties())
    g_object_class_install_property(object_class, id++, property.spec);
  return id;
}

PropertyValues::PropertyValues() : values_(all_properties().size()), snapshot_(snapshot_of(values_)) {}

PropertyValues::~PropertyValues() {
  for (GValue& value : values_) g_value_unset(&value);
}

void PropertyValues::set(guint id, const GValue* value) {
  const std::lock_guard lock(mutex_);
  GValue& kept = values_.at(id - 1);
  if (G_VALUE_TYPE(&kept) == G_TYPE_INVALID) g_value_init(&kept, G_VALUE_TYPE(value));
  g_value_copy(value, &kept);
  snapshot_ = snapshot_of(values_);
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

std::shared_ptr<const PropertySnapshot> PropertyValues::snapshot() const {
  const std::lock_guard lock(mutex_);
  return snapshot_;
}

}  // namespace cudah264::gst

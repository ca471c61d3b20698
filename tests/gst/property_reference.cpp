// Prints docs/reference/properties.md from the element itself.
#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

#include "gst/handles.h"

namespace {

using cudah264::gst::own;

std::string code(const std::string& text) { return "`" + text + "`"; }

template <class Spec>
std::string range_of(const Spec* spec) {
  const auto number = [](double value) { return std::string(own(g_strdup_printf("%.10g", value)).get()); };
  return static_cast<double>(spec->maximum) >= G_MAXINT
             ? "from " + number(spec->minimum)
             : number(spec->minimum) + " to " + number(spec->maximum);
}

template <class Members>
std::string list_of(const Members* members) {
  std::string list;
  for (guint index = 0; index < members->n_values; ++index) {
    const auto& member = members->values[index];
    list +=
        (list.empty() ? "" : "<br>") + code(member.value_nick) + " (" + std::to_string(member.value) + ")";
    if (std::string(member.value_name) != member.value_nick) list += std::string(": ") + member.value_name;
  }
  return list;
}

std::string values_of(GParamSpec* spec) {
  if (G_IS_PARAM_SPEC_INT(spec)) return range_of(G_PARAM_SPEC_INT(spec));
  if (G_IS_PARAM_SPEC_UINT(spec)) return range_of(G_PARAM_SPEC_UINT(spec));
  if (G_IS_PARAM_SPEC_DOUBLE(spec)) return range_of(G_PARAM_SPEC_DOUBLE(spec));
  if (G_IS_PARAM_SPEC_ENUM(spec)) return list_of(G_PARAM_SPEC_ENUM(spec)->enum_class);
  if (G_IS_PARAM_SPEC_FLAGS(spec))
    return "Flags, joined by `+`:<br>" + list_of(G_PARAM_SPEC_FLAGS(spec)->flags_class);
  if (G_IS_PARAM_SPEC_BOOLEAN(spec)) return "`true`, `false`";
  return G_IS_PARAM_SPEC_STRING(spec) ? "text" : "a structure";
}

std::string default_of(GParamSpec* spec) {
  if ((spec->flags & G_PARAM_WRITABLE) == 0) return "read only";
  if (std::string(g_param_spec_get_blurb(spec)).find("Unset") != std::string::npos) return "unset";
  if (G_IS_PARAM_SPEC_STRING(spec)) return "none";
  const GValue* value = g_param_spec_get_default_value(spec);
  if (G_IS_PARAM_SPEC_ENUM(spec))
    return code(g_enum_get_value(G_PARAM_SPEC_ENUM(spec)->enum_class, g_value_get_enum(value))->value_nick);
  if (G_IS_PARAM_SPEC_FLAGS(spec)) {
    const GFlagsValue* flag =
        g_flags_get_first_value(G_PARAM_SPEC_FLAGS(spec)->flags_class, g_value_get_flags(value));
    return code(flag->value_nick);
  }
  return code(own(gst_value_serialize(value)).get());
}

struct Page {
  std::string own;
  std::string mapped;
  std::string ignored_x264;
  std::string ignored_nv;

  void add(GParamSpec* spec) {
    const std::string blurb = g_param_spec_get_blurb(spec);
    const std::string live = (spec->flags & GST_PARAM_MUTABLE_PLAYING) != 0 ? "yes" : "";
    const std::string start = "| " + code(spec->name) + " | " + blurb + " | " + values_of(spec) + " | ";
    if (blurb.ends_with(": ignored")) {
      std::string& names = blurb.starts_with("x264enc") ? ignored_x264 : ignored_nv;
      names += (names.empty() ? "" : ", ") + code(spec->name);
    } else if (blurb.starts_with("x264enc: ") || blurb.starts_with("nvh264enc: ")) {
      mapped += start + live + " |\n";
    } else {
      own += start + default_of(spec) + " | " + live + " |\n";
    }
  }
};

}  // namespace

int main(int argc, char** argv) {
  gst_init(&argc, &argv);
  GstElement* made = gst_element_factory_make("cudah264enc", nullptr);
  if (made == nullptr) {
    std::cerr << "No cudah264enc: set GST_PLUGIN_PATH\n";
    return 1;
  }
  const auto element = own(GST_ELEMENT(gst_object_ref_sink(made)));
  guint count = 0;
  GParamSpec** list = g_object_class_list_properties(G_OBJECT_GET_CLASS(made), &count);
  std::vector<GParamSpec*> specs(list, list + count);
  g_free(static_cast<gpointer>(list));
  std::ranges::sort(specs, {}, [](const GParamSpec* spec) { return std::string(spec->name); });

  Page page;
  for (GParamSpec* spec : specs) {
    if (spec->owner_type == G_OBJECT_TYPE(made)) page.add(spec);
  }
  std::cout
      << "# Properties of cudah264enc\n\n"
         "<!-- GST_PLUGIN_PATH=build/gst build/tests/gst/property-reference > docs/reference/properties.md "
         "-->\n\n"
         "A preset or a tune fills in only what you leave unset, in whatever order you write them. A live "
         "property\n"
         "takes hold on the next frame; the others when the input caps next change, or the element next "
         "starts.\n"
         "`qos` and `min-force-key-unit-interval` are those of `GstVideoEncoder`.\n\n"
         "| Property | Meaning | Values | Default | Live |\n|---|---|---|---|---|\n"
      << page.own
      << "\n## Spellings of x264enc and nvh264enc\n\n"
         "These do nothing until they are set. Where both spellings are set, the one above wins.\n\n"
         "| Property | Meaning | Values | Live |\n|---|---|---|---|\n"
      << page.mapped << "\n## Accepted and ignored\n\nFrom x264enc: " << page.ignored_x264
      << ".\n\nFrom nvh264enc: " << page.ignored_nv << ".\n";
  return 0;
}

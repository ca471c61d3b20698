// Prints docs/reference/properties.md from the element itself, and from the library's table of options.
#include <algorithm>
#include <iostream>
#include <regex>
#include <span>
#include <string>
#include <vector>

#include "common/api/cudah264.h"
#include "gst/handles.h"

namespace {

using cudah264::gst::own;

std::string code(const std::string& text) { return "`" + text + "`"; }

std::string number(double value) { return own(g_strdup_printf("%.10g", value)).get(); }

std::string range_of(double least, double most) {
  return most >= G_MAXINT ? "from " + number(least) : number(least) + " to " + number(most);
}

// Some properties take more than has an effect, so that other encoders' lines load. Their blurbs say so.
template <class Spec>
std::string range_of(Spec* spec) {
  std::cmatch limit;
  if (!std::regex_search(g_param_spec_get_blurb(G_PARAM_SPEC(spec)), limit,
                         std::regex(R"(above (\d+) (is|are) \1)")))
    return range_of(spec->minimum, spec->maximum);
  return range_of(spec->minimum, std::stod(limit[1])) + " (up to " + number(spec->maximum) + " is accepted)";
}

std::string entry_of(const std::string& name, int value, const std::string& description) {
  return code(name) + " (" + std::to_string(value) + ")" + (description != name ? ": " + description : "");
}

template <class Members>
std::string list_of(const Members* members) {
  std::string list;
  for (guint index = 0; index < members->n_values; ++index) {
    const auto& member = members->values[index];
    list += (list.empty() ? "" : "<br>") + entry_of(member.value_nick, member.value, member.value_name);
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

std::string row_of(const cudah264_option_info& option) {
  std::string values = option.type == CUDAH264_OPTION_TEXT ? "text" : range_of(option.least, option.most);
  std::string initial = option.type == CUDAH264_OPTION_TEXT ? "none" : code(number(option.default_number));
  std::string list;
  for (const cudah264_choice& choice : std::span(option.choices, option.choice_count)) {
    list += (list.empty() ? "" : "<br>") + entry_of(choice.name, choice.number, choice.description);
    if (choice.number == option.default_number) initial = code(choice.name);
  }
  if (option.type == CUDAH264_OPTION_BOOLEAN) {
    values = "`true`, `false`";
    initial = code(option.default_number != 0 ? "true" : "false");
  }
  return "| " + code(option.name) + " | " + option.description + " | " + (list.empty() ? values : list) +
         " | " + initial + " | " + (option.live != 0 ? "yes" : "") + " |\n";
}

std::string rows_without_a_property() {
  std::string rows;
  auto option = CUDAH264_INIT(cudah264_option_info);
  for (int index = 0; cudah264_option_at(index, &option) == CUDAH264_OK; ++index) {
    if (option.stated_by_gstreamer != 0) rows += row_of(option);
  }
  return rows;
}

constexpr const char* kIntroduction = R"(# Properties and options

<!-- GST_PLUGIN_PATH=build/gst build/tests/gst/property-reference > docs/reference/properties.md -->

The element's properties are the library's options, so they have the same names in a pipeline, in
[C](../guide/c-api.md) and in [Python](../guide/python.md), where an underscore stands for each hyphen. Only `stats`,
`byte-stream`, `cc-insert` and `extern-cuda-bufferpool` belong to the element alone. It also has `qos` and
`min-force-key-unit-interval` from `GstVideoEncoder`. [Usage](../guide/usage.md) says which few settings matter most.

A preset or a tune fills in only what you leave unset, in whatever order you write them. A choice may be given by its
name or by its number. A *live* property may change in mid-stream, and takes hold on the next frame that comes in. The
others take hold when the input caps next change, or the element next starts. In C, `output-width` and `output-height`
are not live: they wait, with the others, for the next `cudah264_open()`.

| Property | Meaning | Values | Default | Live |
|---|---|---|---|---|
)";

constexpr const char* kWithoutProperty = R"(
## Options for C and Python only

A pipeline states these through the caps after the encoder, or through the base class.

| Option | Meaning | Values | Default | Live |
|---|---|---|---|---|
)";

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
  std::cout << kIntroduction << page.own << kWithoutProperty << rows_without_a_property()
            << "\n## Spellings of x264enc and nvh264enc\n\n"
               "These do nothing until they are set. Where both spellings are set, the one in the first "
               "table wins.\n\n"
               "| Property | Meaning | Values | Live |\n|---|---|---|---|\n"
            << page.mapped << "\n## Accepted and ignored\n\nFrom x264enc: " << page.ignored_x264
            << ".\n\nFrom nvh264enc: " << page.ignored_nv << ".\n";
  return 0;
}

#include "tests/gst/rig.h"

#include <gst/app/gstappsink.h>
#include <unistd.h>

#include <fstream>
#include <iterator>
#include <stdexcept>

namespace cudah264::test {

bool has_gpu() {
  static const bool found = [] {
    const Owned<GstElement> element = parse("cudah264enc backend=cuda");
    const bool ready = gst_element_set_state(element.get(), GST_STATE_READY) == GST_STATE_CHANGE_SUCCESS;
    gst_element_set_state(element.get(), GST_STATE_NULL);
    return ready;
  }();
  return found;
}

bool has_element(const char* name) {
  return gst_registry_check_feature_version(gst_registry_get(), name, 0, 0, 0) != FALSE;
}

std::string encoder(const std::string& properties) {
  return std::string("cudah264enc backend=") + (has_gpu() ? "cuda " : "cpu ") + properties;
}

Owned<GstElement> parse(const std::string& description) {
  GError* error = nullptr;
  GstElement* element =
      gst_parse_launch_full(description.c_str(), nullptr, GST_PARSE_FLAG_FATAL_ERRORS, &error);
  if (error != nullptr) throw std::runtime_error(description + ": " + own(error)->message);
  return own(GST_ELEMENT(gst_object_ref_sink(element)));
}

int length_from(const char* variable, int usual) {
  const char* text = g_getenv(variable);
  return text != nullptr ? std::stoi(text) : usual;
}

std::string field(const GstStructure* structure, const char* name) {
  const GValue* value = gst_structure_get_value(structure, name);
  if (value == nullptr) return "";
  return G_VALUE_HOLDS_STRING(value) ? g_value_get_string(value) : own(gst_value_serialize(value)).get();
}

std::string statistic(GstElement* element, const char* name) {
  GstStructure* stats = nullptr;
  g_object_get(element, "stats", &stats, nullptr);
  return field(own(stats).get(), name);
}

std::vector<GstMessage*> Messages::of_type(GstMessageType type) {
  while (GstMessage* message = gst_bus_pop(bus_.get())) seen_.push_back(own(message));
  std::vector<GstMessage*> found;
  for (const Owned<GstMessage>& message : seen_) {
    if (message->type == type) found.push_back(message.get());
  }
  return found;
}

GstMessageType Messages::wait_for(int types) {
  while (GstMessage* message = gst_bus_timed_pop(bus_.get(), kHangTime)) {
    seen_.push_back(own(message));
    if ((message->type & types) != 0) return message->type;
  }
  return GST_MESSAGE_UNKNOWN;
}

std::vector<std::string> Messages::texts(GstMessageType type) {
  std::vector<std::string> found;
  for (GstMessage* message : of_type(type)) {
    GError* error = nullptr;
    gchar* detail = nullptr;
    (type == GST_MESSAGE_ERROR ? gst_message_parse_error : gst_message_parse_warning)(message, &error,
                                                                                      &detail);
    found.push_back(own(error)->message + (detail != nullptr ? "\n" + std::string(own(detail).get()) : ""));
  }
  return found;
}

namespace {

Owned<GstBus> new_bus_for(GstElement* element) {
  Owned<GstBus> bus = own(gst_bus_new());
  gst_element_set_bus(element, bus.get());
  return bus;
}

}  // namespace

Rig::Rig(const std::string& properties, const std::string& input, const std::string& output)
    : element(parse(encoder(properties))),
      messages(new_bus_for(element.get())),
      harness(gst_harness_new_with_element(element.get(), "sink", "src")) {
  gst_harness_set_sink_caps_str(harness, output.c_str());
  send(gst_event_new_stream_start("test"));
  if (input.empty()) return;
  EXPECT_TRUE(set_caps(input)) << testing::PrintToString(messages.errors());
  send_segment();
}

Rig::~Rig() {
  gst_harness_teardown(harness);
  gst_element_set_bus(element.get(), nullptr);
}

// Sent to the element's own pad, since a source pad would hide the answer to a sticky event.
bool Rig::set_caps(const std::string& caps) {
  caps_ = caps;
  const Owned<GstCaps> parsed = own(gst_caps_from_string(caps.c_str()));
  const Owned<GstPad> pad = own(gst_element_get_static_pad(element.get(), "sink"));
  if (gst_pad_send_event(pad.get(), gst_event_new_caps(parsed.get())) == FALSE) return false;
  return send(gst_event_new_caps(parsed.get()));
}

bool Rig::send(GstEvent* event) const { return gst_harness_push_event(harness, event) != FALSE; }

bool Rig::send_upstream(GstEvent* event) const {
  return gst_harness_push_upstream_event(harness, event) != FALSE;
}

bool Rig::send_segment(GstClockTime start, GstClockTime base) const {
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  segment.start = start;
  segment.position = start;
  segment.base = base;
  return send(gst_event_new_segment(&segment));
}

void Rig::flush() const {
  send(gst_event_new_flush_start());
  send(gst_event_new_flush_stop(TRUE));
  send_segment();
}

void Rig::set(const char* property, const std::string& value) const {
  gst_util_set_object_arg(G_OBJECT(element.get()), property, value.c_str());
}

GstFlowReturn Rig::push(Owned<GstBuffer> buffer) const { return gst_harness_push(harness, buffer.release()); }

void Rig::push_scenes(int count) {
  for (int done = 0; done < count; ++done) {
    ASSERT_EQ(push(next_scene()), GST_FLOW_OK) << testing::PrintToString(messages.errors());
  }
}

Buffers Rig::take_output() const {
  Buffers buffers;
  while (GstBuffer* buffer = gst_harness_try_pull(harness)) buffers.push_back(own(buffer));
  return buffers;
}

Buffers Rig::finish() const {
  send(gst_event_new_eos());
  return take_output();
}

Buffers Rig::encode(int scenes) {
  push_scenes(scenes);
  return finish();
}

std::vector<Owned<GstEvent>> Rig::take_events(GstEventType type) const {
  std::vector<Owned<GstEvent>> events;
  while (Owned<GstEvent> event = own(gst_harness_try_pull_event(harness))) {
    if (event->type == type) events.push_back(std::move(event));
  }
  return events;
}

Owned<GstCaps> Rig::output_caps() const { return own(gst_pad_get_current_caps(harness->sinkpad)); }

std::string Rig::output_field(const char* name) const {
  const Owned<GstCaps> caps = output_caps();
  return caps ? field(gst_caps_get_structure(caps.get(), 0), name) : "no caps";
}

Pipeline::Pipeline(const std::string& description)
    : bin(parse(description)), messages(own(gst_element_get_bus(bin.get()))) {}

Pipeline::~Pipeline() { set_state(GST_STATE_NULL); }

testing::AssertionResult Pipeline::run_to_end() {
  set_state(GST_STATE_PLAYING);
  if (messages.wait_for(GST_MESSAGE_EOS | GST_MESSAGE_ERROR) == GST_MESSAGE_EOS)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "no EOS; errors: " << testing::PrintToString(messages.errors());
}

GstElement* Pipeline::element(const char* name) const {
  return own(gst_bin_get_by_name(GST_BIN(bin.get()), name)).get();
}

std::vector<Owned<GstSample>> Pipeline::samples(const char* name) const {
  std::vector<Owned<GstSample>> found;
  while (GstSample* sample = gst_app_sink_try_pull_sample(GST_APP_SINK(element(name)), 0))
    found.push_back(own(sample));
  return found;
}

Buffers Pipeline::buffers(const char* name) const {
  Buffers found;
  for (const Owned<GstSample>& sample : samples(name))
    found.push_back(own(gst_buffer_ref(gst_sample_get_buffer(sample.get()))));
  return found;
}

ScratchFile::ScratchFile() {
  gchar* name = nullptr;
  close(g_file_open_tmp("cudah264-XXXXXX", &name, nullptr));
  path = own(name).get();
}

ScratchFile::~ScratchFile() { unlink(path.c_str()); }

Bytes ScratchFile::read() const {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace cudah264::test

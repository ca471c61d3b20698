#include "bench/driver/stream.h"

#include <ctime>
#include <stdexcept>
#include <utility>

namespace cudah264::bench {
namespace {

// As many frames as a camera's driver holds for a slow reader.
constexpr guint64 kSourceBuffers = 3;

GstElement* parse_pipeline(const std::vector<std::string>& words) {
  std::vector<const char*> arguments(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].c_str();
  g_autoptr(GError) error = nullptr;
  GstElement* pipeline =
      gst_parse_launchv_full(arguments.data(), nullptr, GST_PARSE_FLAG_FATAL_ERRORS, &error);
  if (pipeline == nullptr) throw std::runtime_error(error->message);
  return pipeline;
}

// The element's statistics are strings, numbers and structures of those.
Json json_of(const GstStructure* structure) {
  Json fields = Json::object();
  for (int i = 0; i < gst_structure_n_fields(structure); ++i) {
    const char* name = gst_structure_nth_field_name(structure, i);
    const GValue* value = gst_structure_get_value(structure, name);
    g_auto(GValue) number = G_VALUE_INIT;
    g_value_init(&number, G_TYPE_DOUBLE);
    if (GST_VALUE_HOLDS_STRUCTURE(value)) {
      fields[name] = json_of(gst_value_get_structure(value));
    } else if (G_VALUE_HOLDS_STRING(value)) {
      fields[name] = g_value_get_string(value);
    } else if (g_value_transform(value, &number)) {
      fields[name] = g_value_get_double(&number);
    }
  }
  return fields;
}

}  // namespace

int64_t process_cpu_us() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return static_cast<int64_t>(GST_TIMESPEC_TO_TIME(time) / GST_USECOND);
}

void Stream::Stop::operator()(GstElement* pipeline) const {
  gst_element_set_state(pipeline, GST_STATE_NULL);
  gst_object_unref(pipeline);
}

Stream::Stream(Job job, const Clip* clip, size_t first_frame)
    : job_(std::move(job)),
      clip_(clip),
      first_frame_(first_frame),
      pipeline_(parse_pipeline(job_.pipeline)),
      timed_(find("timed")) {
  g_autoptr(GstBus) bus = gst_element_get_bus(pipeline_.get());
  const auto handle = [](GstBus*, GstMessage* message, gpointer self) {
    static_cast<Stream*>(self)->on_message(message);
    gst_message_unref(message);
    return GST_BUS_DROP;
  };
  gst_bus_set_sync_handler(bus, handle, this, nullptr);
  watch_pad<&Stream::on_input>("sink");
  watch_pad<&Stream::on_output>("src");
  if (clip_ != nullptr) set_up_source();
  set_state(GST_STATE_READY);
}

// Stopping the pipeline frees a feeder that waits for room.
Stream::~Stream() { gst_element_set_state(pipeline_.get(), GST_STATE_NULL); }

Stream::Element Stream::find(const char* name) const {
  Element element(gst_bin_get_by_name(GST_BIN(pipeline_.get()), name));
  if (!element) throw std::runtime_error(std::string("the pipeline has no element named ") + name);
  return element;
}

void Stream::set_state(GstState state) {
  if (gst_element_set_state(pipeline_.get(), state) != GST_STATE_CHANGE_FAILURE) return;
  const std::lock_guard lock(mutex_);
  throw std::runtime_error(error_.empty() ? "the pipeline does not start" : error_);
}

void Stream::set_up_source() {
  source_ = find("source");
  g_autoptr(GstCaps) caps = gst_video_info_to_caps(&clip_->info());
  if (job_.live_fps > 0 || job_.claimed_fps >= 0) {
    const int rate = job_.claimed_fps >= 0 ? job_.claimed_fps : job_.live_fps;
    gst_caps_set_simple(caps, "framerate", GST_TYPE_FRACTION, rate, 1, nullptr);
  }
  const bool live = job_.live_fps > 0;
  g_object_set(source_.get(), "caps", caps, "format", GST_FORMAT_TIME, "is-live", gboolean{live}, "block",
               gboolean{!live}, "max-bytes", guint64{0}, "max-buffers", kSourceBuffers, "leaky-type",
               live ? GST_APP_LEAKY_TYPE_DOWNSTREAM : GST_APP_LEAKY_TYPE_NONE, nullptr);
}

template <void (Stream::*kHandler)(GstBuffer*)>
void Stream::watch_pad(const char* name) {
  g_autoptr(GstPad) pad = gst_element_get_static_pad(timed_.get(), name);
  if (pad == nullptr) throw std::runtime_error(std::string("the timed element has no pad ") + name);
  const auto probe = [](GstPad*, GstPadProbeInfo* info, gpointer self) {
    (static_cast<Stream*>(self)->*kHandler)(GST_PAD_PROBE_INFO_BUFFER(info));
    return GST_PAD_PROBE_OK;
  };
  gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, probe, this, nullptr);
}

void Stream::on_input(GstBuffer* buffer) {
  if (input_us_.empty()) {
    g_autoptr(GstPad) pad = gst_element_get_static_pad(timed_.get(), "sink");
    g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);
    g_autofree char* caps_text = gst_caps_to_string(caps);
    input_caps_ = caps_text;
    first_cpu_us_ = process_cpu_us();
  }
  if (std::ssize(input_us_) == job_.change_frame) {
    gst_util_set_object_arg(G_OBJECT(timed_.get()), job_.change_property.c_str(), job_.change_value.c_str());
  }
  input_pts_.push_back(static_cast<int64_t>(GST_BUFFER_PTS(buffer)));
  input_us_.push_back(g_get_monotonic_time());
}

void Stream::on_output(GstBuffer* buffer) {
  output_us_.push_back(g_get_monotonic_time());
  output_pts_.push_back(static_cast<int64_t>(GST_BUFFER_PTS(buffer)));
  output_dts_.push_back(static_cast<int64_t>(GST_BUFFER_DTS(buffer)));
  output_bytes_.push_back(static_cast<int64_t>(gst_buffer_get_size(buffer)));
  GstMapInfo map;
  if (job_.digest && gst_buffer_map(buffer, &map, GST_MAP_READ)) {
    g_checksum_update(digest_.get(), map.data, static_cast<gssize>(map.size));
    gst_buffer_unmap(buffer, &map);
  }
  if (output_us_.size() == 1) {
    const std::lock_guard lock(mutex_);
    has_output_ = true;
    changed_.notify_all();
  }
}

void Stream::on_message(GstMessage* message) {
  const bool failed = GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR;
  if (!failed && GST_MESSAGE_TYPE(message) != GST_MESSAGE_EOS) return;
  const std::lock_guard lock(mutex_);
  if (failed && error_.empty()) {
    g_autoptr(GError) error = nullptr;
    g_autofree char* detail = nullptr;
    gst_message_parse_error(message, &error, &detail);
    error_ = std::string(error->message) + " (" + (detail != nullptr ? detail : "no detail") + ")";
  }
  last_cpu_us_ = process_cpu_us();
  ended_ = true;
  changed_.notify_all();
}

GstClockTime Stream::timestamp(int index) const {
  if (job_.live_fps > 0) return gst_util_uint64_scale_int(index, GST_SECOND, job_.live_fps);
  return gst_util_uint64_scale(index, GST_SECOND * clip_->info().fps_d, clip_->info().fps_n);
}

bool Stream::push(int index) {
  GstBuffer* buffer = clip_->frame(first_frame_ + index);
  GST_BUFFER_PTS(buffer) = timestamp(index);
  GST_BUFFER_DURATION(buffer) = timestamp(index + 1) - timestamp(index);
  if (job_.region) {
    const int width = clip_->info().width / 3;
    const int height = clip_->info().height / 3;
    gst_buffer_add_video_region_of_interest_meta(buffer, "subject", width, height, width, height);
  }
  return gst_app_src_push_buffer(GST_APP_SRC(source_.get()), buffer) == GST_FLOW_OK;
}

void Stream::start() {
  set_state(GST_STATE_PLAYING);
  if (source_) push(0);
}

void Stream::wait_for_first_output() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return has_output_ || ended_; });
  if (!error_.empty()) throw std::runtime_error(error_);
}

void Stream::feed(int64_t epoch_us) {
  if (!source_) return;
  epoch_us_ = epoch_us;
  feeder_ = std::jthread([this] {
    for (int index = 1; index < job_.frames; ++index) {
      const int64_t due_us = epoch_us_ + static_cast<int64_t>(timestamp(index) / GST_USECOND);
      const int64_t early_us = due_us - g_get_monotonic_time();
      if (job_.live_fps > 0 && early_us > 0) g_usleep(early_us);
      if (!push(index)) return;
    }
    gst_app_src_end_of_stream(GST_APP_SRC(source_.get()));
  });
}

void Stream::finish() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return ended_; });
  if (!error_.empty()) throw std::runtime_error(error_);
  if (!has_output_) throw std::runtime_error("no frame came out");
}

Json Stream::report() const {
  g_autoptr(GstStructure) stats = nullptr;
  if (g_object_class_find_property(G_OBJECT_GET_CLASS(timed_.get()), "stats") != nullptr) {
    g_object_get(timed_.get(), "stats", &stats, nullptr);
  }
  return {
      {"created_us", created_us_},
      {"epoch_us", epoch_us_},
      {"cpu_us", last_cpu_us_ - first_cpu_us_},
      {"input_caps", input_caps_},
      {"input_us", input_us_},
      {"input_pts", input_pts_},
      {"output_us", output_us_},
      {"output_pts", output_pts_},
      {"output_dts", output_dts_},
      {"output_bytes", output_bytes_},
      {"digest", job_.digest ? g_checksum_get_string(digest_.get()) : ""},
      {"stats", stats != nullptr ? json_of(stats) : Json::object()},
  };
}

}  // namespace cudah264::bench

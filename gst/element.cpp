// The GObject type. Its virtual functions hand over to C++ and catch what that throws.
#include "gst/element.h"

#include <algorithm>
#include <utility>

#include "gst/caps/formats.h"
#include "gst/caps/sink_caps.h"
#include "gst/memory/allocation.h"
#include "gst/messages.h"
#include "gst/metas.h"
#include "gst/properties/presets.h"
#include "gst/stream.h"

namespace cudah264::gst {
namespace {

struct Parts {
  explicit Parts(GstVideoEncoder* element)
      : placement(GST_ELEMENT(element)), stream(element, encoder.get(), properties, placement) {}

  EncoderHandle encoder = create_encoder();
  PropertyValues properties;
  Placement placement;
  Stream stream;
};

struct GstCudaH264Enc {
  GstVideoEncoder parent;
  Parts* parts;
};

struct GstCudaH264EncClass {
  GstVideoEncoderClass parent_class;
};

G_DEFINE_TYPE_WITH_CODE(GstCudaH264Enc, element, GST_TYPE_VIDEO_ENCODER,
                        G_IMPLEMENT_INTERFACE(GST_TYPE_PRESET, add_named_presets))

Parts& parts_of(gpointer element) { return *static_cast<GstCudaH264Enc*>(element)->parts; }
Stream& stream_of(gpointer element) { return parts_of(element).stream; }
GstVideoEncoderClass& base() { return *GST_VIDEO_ENCODER_CLASS(element_parent_class); }

// False where `body` threw.
template <class Body>
gboolean attempt(gpointer element, const Body& body) {
  return guarded<gboolean>(element, FALSE, [&] {
    body();
    return TRUE;
  });
}

void set_property(GObject* element, guint id, const GValue* value, GParamSpec* /*spec*/) {
  attempt(element, [&] { parts_of(element).properties.set(id, value); });
}

void get_property(GObject* element, guint id, GValue* value, GParamSpec* spec) {
  attempt(element, [&] {
    if (spec->value_type == GST_TYPE_STRUCTURE) {
      g_value_take_boxed(value, stream_of(element).statistics().release());
    } else {
      parts_of(element).properties.get(id, value);
    }
  });
}

void finalize(GObject* element) {
  delete &parts_of(element);
  G_OBJECT_CLASS(element_parent_class)->finalize(element);
}

GstStateChangeReturn change_state(GstElement* element, GstStateChange transition) {
  // Deactivating the pads waits for the streaming thread, which may be waiting for the encoder.
  if (transition == GST_STATE_CHANGE_PAUSED_TO_READY) stream_of(element).cancel();
  return GST_ELEMENT_CLASS(element_parent_class)->change_state(element, transition);
}

gboolean open_device(GstVideoEncoder* element) {
  Parts& parts = parts_of(element);
  return attempt(element, [&] { parts.placement.open(*parts.properties.snapshot(), parts.encoder.get()); });
}

gboolean close_device(GstVideoEncoder* element) {
  parts_of(element).placement.close();
  return TRUE;
}

gboolean start(GstVideoEncoder* element) {
  const StreamLock lock(element);
  return attempt(element, [&] { stream_of(element).start(); });
}

gboolean stop(GstVideoEncoder* element) {
  const StreamLock lock(element);
  return attempt(element, [&] { stream_of(element).stop(); });
}

gboolean set_format(GstVideoEncoder* element, GstVideoCodecState* state) {
  return attempt(element, [&] { stream_of(element).set_format(state); });
}

GstFlowReturn handle_frame(GstVideoEncoder* element, GstVideoCodecFrame* frame) {
  return guarded(element, GST_FLOW_ERROR, [&] { return stream_of(element).handle_frame(own(frame)); });
}

GstFlowReturn finish(GstVideoEncoder* element) {
  return guarded(element, GST_FLOW_ERROR, [&] { return stream_of(element).finish(); });
}

gboolean flush(GstVideoEncoder* element) {
  return attempt(element, [&] { stream_of(element).flush(); });
}

GstCaps* getcaps(GstVideoEncoder* element, GstCaps* filter) {
  Parts& parts = parts_of(element);
  auto* caps = guarded<GstCaps*>(element, nullptr, [&] {
    const std::shared_ptr<const PropertySnapshot> properties = parts.properties.snapshot();
    const Owned<GstCaps> downstream = downstream_caps(GST_VIDEO_ENCODER_SRC_PAD(element));
    return sink_caps(downstream.get(), parts.placement.takes_cuda_memory(*properties), *properties, filter)
        .release();
  });
  return caps != nullptr ? caps : gst_caps_new_empty();
}

gboolean propose(GstVideoEncoder* element, GstQuery* query) {
  Parts& parts = parts_of(element);
  const bool live = parts.stream.is_live();
  return guarded(element, false, [&] { return propose_allocation(element, query, parts.placement, live); })
             ? TRUE
             : FALSE;
}

bool answers_context_query(GstVideoEncoder* element, GstQuery* query) {
  if (GST_QUERY_TYPE(query) != GST_QUERY_CONTEXT) return false;
  const ChosenDevice device = parts_of(element).placement.current();
  return device.shared && answer_cuda_context_query(GST_ELEMENT(element), query, *device.shared);
}

gboolean sink_query(GstVideoEncoder* element, GstQuery* query) {
  if (answers_context_query(element, query)) return TRUE;
  // Upstream wants its buffers back.
  if (GST_QUERY_TYPE(query) == GST_QUERY_DRAIN || GST_QUERY_TYPE(query) == GST_QUERY_ALLOCATION) {
    const StreamLock lock(element);
    if (attempt(element, [&] { stream_of(element).drain(); }) == FALSE) return FALSE;
  }
  return base().sink_query(element, query);
}

gboolean src_query(GstVideoEncoder* element, GstQuery* query) {
  return answers_context_query(element, query) ? TRUE : base().src_query(element, query);
}

bool takes_key_request(GstVideoEncoder* element, GstEvent* event) {
  if (!guarded(element, false, [&] { return stream_of(element).takes_key_request(event); })) return false;
  gst_event_unref(event);
  return true;
}

gboolean sink_event(GstVideoEncoder* element, GstEvent* event) {
  if (takes_key_request(element, event)) return TRUE;
  Stream& stream = stream_of(element);
  if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_START) {
    stream.cancel();
  } else if (GST_EVENT_TYPE(event) == GST_EVENT_CAPS) {
    // The base class calls set_format() only for a new GstVideoInfo, which says nothing of the kind of
    // memory.
    const StreamLock lock(element);
    stream.before_caps();
    GstCaps* caps = nullptr;
    gst_event_parse_caps(event, &caps);
    if (const Owned<GstCaps> mended = with_whole_colorimetry(caps))
      gst_event_unref(std::exchange(event, gst_event_new_caps(mended.get())));
  } else if (GST_EVENT_TYPE(event) == GST_EVENT_SEGMENT) {
    const GstSegment* segment = nullptr;
    gst_event_parse_segment(event, &segment);
    const StreamLock lock(element);
    attempt(element, [&] { stream.before_segment(*segment); });
  }
  return base().sink_event(element, event);
}

gboolean src_event(GstVideoEncoder* element, GstEvent* event) {
  if (takes_key_request(element, event)) return TRUE;
  if (GST_EVENT_TYPE(event) == GST_EVENT_RECONFIGURE) stream_of(element).downstream_changed();
  if (GST_EVENT_TYPE(event) == GST_EVENT_QOS) stream_of(element).note_qos();
  return base().src_event(element, event);
}

// The pad turns such caps away before any virtual function sees them, and upstream says only
// "not-negotiated".
GstPadProbeReturn explain_refused_caps(GstPad* pad, GstPadProbeInfo* probe, gpointer element) {
  GstEvent* event = GST_PAD_PROBE_INFO_EVENT(probe);
  if (GST_EVENT_TYPE(event) != GST_EVENT_CAPS) return GST_PAD_PROBE_OK;
  GstCaps* caps = nullptr;
  gst_event_parse_caps(event, &caps);
  if (gst_caps_can_intersect(caps, own(gst_pad_get_pad_template_caps(pad)).get()) != FALSE)
    return GST_PAD_PROBE_OK;
  attempt(element, [&] {
    throw Failure(CUDAH264_ERROR_INPUT, std::string("Unsupported input, which videoconvert may mend: ") +
                                            own(gst_caps_to_string(caps)).get());
  });
  return GST_PAD_PROBE_OK;
}

GstPadProbeReturn before_buffer(GstPad* /*pad*/, GstPadProbeInfo* probe, gpointer element) {
  const StreamLock lock(GST_VIDEO_ENCODER_CAST(element));
  GstBuffer* buffer = GST_PAD_PROBE_INFO_BUFFER(probe);
  stream_of(element).stamp_if_needed(buffer);
  GST_PAD_PROBE_INFO_DATA(probe) = buffer;
  if (attempt(element, [&] { stream_of(element).renegotiate_if_needed(); }) != FALSE) return GST_PAD_PROBE_OK;
  gst_buffer_unref(buffer);
  GST_PAD_PROBE_INFO_FLOW_RETURN(probe) = GST_FLOW_NOT_NEGOTIATED;
  return GST_PAD_PROBE_HANDLED;
}

void invalidate(GstElement* element, guint64 running_time) {
  const int64_t time = GST_CLOCK_TIME_IS_VALID(running_time)
                           ? static_cast<int64_t>(std::min<guint64>(running_time, INT64_MAX))
                           : CUDAH264_NO_TIME;
  attempt(element, [&] { check(cudah264_invalidate(parts_of(element).encoder.get(), time)); });
}

void free_kept(GstElement* element) {
  attempt(element, [] { check(cudah264_free_kept()); });
}

void add_pad_template(GstElementClass* element_class, const char* name, GstPadDirection direction,
                      const Owned<GstCaps>& caps) {
  GST_MINI_OBJECT_FLAG_SET(caps.get(), GST_MINI_OBJECT_FLAG_MAY_BE_LEAKED);
  gst_element_class_add_pad_template(element_class,
                                     gst_pad_template_new(name, direction, GST_PAD_ALWAYS, caps.get()));
}

void element_class_init(GstCudaH264EncClass* own_class) {
  GObjectClass* object_class = G_OBJECT_CLASS(own_class);
  object_class->set_property = set_property;
  object_class->get_property = get_property;
  object_class->finalize = finalize;
  g_object_class_install_property(
      object_class, install_properties(object_class),
      g_param_spec_boxed("stats", "stats", "Backend, device, frames, bytes, mean QP and time per stage",
                         GST_TYPE_STRUCTURE,
                         static_cast<GParamFlags>(G_PARAM_READABLE | G_PARAM_STATIC_STRINGS)));

  g_signal_new_class_handler("free-kept", G_TYPE_FROM_CLASS(own_class),
                             static_cast<GSignalFlags>(G_SIGNAL_RUN_LAST | G_SIGNAL_ACTION),
                             G_CALLBACK(free_kept), nullptr, nullptr, nullptr, G_TYPE_NONE, 0);
  g_signal_new_class_handler("invalidate", G_TYPE_FROM_CLASS(own_class),
                             static_cast<GSignalFlags>(G_SIGNAL_RUN_LAST | G_SIGNAL_ACTION),
                             G_CALLBACK(invalidate), nullptr, nullptr, nullptr, G_TYPE_NONE, 1,
                             G_TYPE_UINT64);
  register_frame_meta();

  GstElementClass* element_class = GST_ELEMENT_CLASS(own_class);
  element_class->change_state = change_state;
  gst_element_class_set_static_metadata(element_class, "CUDA H.264 encoder", "Codec/Encoder/Video/Hardware",
                                        "Encodes H.264 with CUDA kernels, on GPUs with or without NVENC",
                                        "The gst-cudah264 project");
  add_pad_template(element_class, "sink", GST_PAD_SINK, sink_template_caps(built_with_cuda_memory()));
  add_pad_template(element_class, "src", GST_PAD_SRC, source_template_caps());

  GstVideoEncoderClass* encoder_class = GST_VIDEO_ENCODER_CLASS(own_class);
  encoder_class->open = open_device;
  encoder_class->close = close_device;
  encoder_class->start = start;
  encoder_class->stop = stop;
  encoder_class->set_format = set_format;
  encoder_class->handle_frame = handle_frame;
  encoder_class->finish = finish;
  encoder_class->flush = flush;
  encoder_class->getcaps = getcaps;
  encoder_class->propose_allocation = propose;
  encoder_class->sink_query = sink_query;
  encoder_class->src_query = src_query;
  encoder_class->sink_event = sink_event;
  encoder_class->src_event = src_event;
}

void element_init(GstCudaH264Enc* element) {
  element->parts = new Parts(&element->parent);
  GstPad* sink_pad = GST_VIDEO_ENCODER_SINK_PAD(element);
  GST_PAD_SET_ACCEPT_INTERSECT(sink_pad);  // Input may leave out a field that downstream names.
  gst_pad_add_probe(sink_pad, GST_PAD_PROBE_TYPE_BUFFER, before_buffer, element, nullptr);
  gst_pad_add_probe(sink_pad, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, explain_refused_caps, element, nullptr);
}

}  // namespace

bool register_element(GstPlugin* plugin) {
  GST_DEBUG_CATEGORY_INIT(cudah264_debug, "cudah264enc", 0, "CUDA H.264 encoder");
  // With a higher rank, encodebin would prefer the CPU backend to x264enc.
  return gst_element_register(plugin, "cudah264enc", GST_RANK_MARGINAL, element_get_type()) != FALSE;
}

void supply_device(GstElement* element, DeviceHandle device) {
  parts_of(element).placement.supply(std::move(device));
}

}  // namespace cudah264::gst

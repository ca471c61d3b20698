#include "gst/stream.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "gst/caps/announce.h"
#include "gst/messages.h"
#include "gst/metas.h"

namespace cudah264::gst {
namespace {

// Timestamps of reordered streams start here, as x264enc's do, so that a DTS can lie before the first PTS.
// The segment moves with them, which keeps running time.
constexpr GstClockTime kReorderedStart = GST_SECOND * 60 * 60 * 1000;
constexpr int kIdrPicIds = 65536;

GstClockTime running_time_of(const GstSegment& segment, GstClockTime pts) {
  if (!GST_CLOCK_TIME_IS_VALID(pts)) return GST_CLOCK_TIME_NONE;
  return gst_segment_to_running_time(&segment, GST_FORMAT_TIME, std::max<GstClockTime>(pts, segment.start));
}

}  // namespace

void Stream::start() {
  const std::shared_ptr<const Settings> settings = properties_.settings();
  if (!settings->recon_location.empty()) reconstruction_.emplace(settings->recon_location);
  statistics_.reset();
}

void Stream::stop() {
  flush();
  format_.reset();
  reconstruction_.reset();
  warned_.clear();
  next_idr_pic_id_ = 0;
  shifts_timestamps_ = false;
  gst_video_encoder_set_min_pts(element_, GST_CLOCK_TIME_NONE);
}

void Stream::set_format(GstVideoCodecState* state) {
  Owned<GstVideoCodecState> input = own(gst_video_codec_state_ref(state));
  drain();
  end_encoder();

  downstream_changed_ = false;
  const std::shared_ptr<const Settings> settings = properties_.settings();
  const Owned<GstCaps> downstream = downstream_caps(GST_VIDEO_ENCODER_SRC_PAD(element_));
  Agreement agreement = agree(*input, *settings, downstream.get());
  InputReader reader(*input);
  auto format =
      std::make_unique<Format>(Format{std::move(input), std::move(reader), std::move(agreement), settings});

  report_settings(*format);
  if (format->agreement.stream.sequence.max_num_reorder_frames > 0) make_room_for_reordering();
  announce(element_, format->agreement, format->input.get());
  format_ = std::move(format);
}

void Stream::renegotiate_if_needed() {
  if (format_ && is_outdated(*format_, *properties_.settings())) set_format(format_->input.get());
}

bool Stream::is_outdated(const Format& format, const Settings& settings) {
  if (settings.output_width != format.settings->output_width ||
      settings.output_height != format.settings->output_height) {
    return true;
  }
  if (!downstream_changed_.exchange(false)) return false;
  const Owned<GstCaps> downstream = downstream_caps(GST_VIDEO_ENCODER_SRC_PAD(element_));
  return gst_caps_can_intersect(downstream.get(), format.agreement.caps.get()) == FALSE;
}

void Stream::warn_once(const std::string& text) {
  if (warned_.insert(text).second) post_warning(element_, text);
}

void Stream::report_settings(const Format& format) {
  for (const std::string& name : format.settings->ignored)
    GST_WARNING_OBJECT(element_, "%s is ignored", name.c_str());
  for (const std::string& text : format.agreement.stream.overruled)
    GST_WARNING_OBJECT(element_, "%s", text.c_str());
  for (const std::string& text : format.settings->warnings) warn_once(text);
  if (!format.agreement.level_warning.empty()) warn_once(format.agreement.level_warning);
}

void Stream::make_room_for_reordering() {
  // Each call of set_min_pts() would shift the timestamps anew.
  if (std::exchange(shifts_timestamps_, true)) return;
  gst_video_encoder_set_min_pts(element_, kReorderedStart);
  // The base class shifts a segment as it passes, so one that has passed must pass again.
  GstPad* sink_pad = GST_VIDEO_ENCODER_SINK_PAD(element_);
  const bool passed =
      own(gst_pad_get_sticky_event(GST_VIDEO_ENCODER_SRC_PAD(element_), GST_EVENT_SEGMENT, 0)) != nullptr;
  if (GstEvent* segment = passed ? gst_pad_get_sticky_event(sink_pad, GST_EVENT_SEGMENT, 0) : nullptr) {
    GST_VIDEO_ENCODER_CLASS(g_type_class_peek(GST_TYPE_VIDEO_ENCODER))->sink_event(element_, segment);
  }
}

// Frames must not be reordered across segments, since a timestamp means something only in its own.
void Stream::before_segment(const GstSegment& segment) {
  const int depth = format_ ? format_->agreement.stream.sequence.max_num_reorder_frames : 0;
  if (depth == 0 || gst_segment_is_equal(&segment, &element_->input_segment) != FALSE) return;
  drain();
  decode_times_.restart(depth);
}

void Stream::follow_input(GstBuffer* buffer) {
  const std::optional<CudaView> view = cuda_view(buffer);
  if (!view) return;
  const bool may_move = std::exchange(follows_input_, false);
  const Place place = placement_.current();
  if (place.shared && place.shared->handle == view->context_handle) return;

  const std::optional<CudaContext> context = cuda_context_of(buffer);
  if (may_move && context && placement_.may_use(*context)) {
    drain();
    end_encoder();
    placement_.move_to(*context);
  } else {
    warn_once("CUDAMemory from another device or context is copied through host memory, which is slow");
  }
}

GstFlowReturn Stream::handle_frame(Owned<GstVideoCodecFrame> frame) {
  if (!format_) return GST_FLOW_NOT_NEGOTIATED;
  const std::shared_ptr<const Settings> settings = properties_.settings();
  const GstClockTime input_pts = GST_BUFFER_PTS(frame->input_buffer);
  if (finished_) end_encoder();  // What follows an EOS is a stream of its own.
  follow_input(frame->input_buffer);
  if (!encoder_) begin_encoder(*format_);

  // Before 1.24 the base class works these out from a PTS that it has already shifted.
  frame->deadline = running_time_of(element_->input_segment, input_pts);
  if (!GST_CLOCK_TIME_IS_VALID(input_pts)) frame->pts = GST_CLOCK_TIME_NONE;

  const bool key_frame = take_key_requests(*frame, input_pts);
  const bool late =
      !key_frame && heard_qos_ && gst_video_encoder_get_max_encode_time(element_, frame.get()) < 0;
  Frame input;
  if (!late) input = prepare(*format_, *frame, *settings);
  input.force_idr = key_frame;

  const h264::VideoFormat& coded = format_->agreement.picture.format;
  gst_buffer_replace(&frame->input_buffer,
                     metas_alone(frame->input_buffer, format_->input->info, coded, *settings).get());

  GstFlowReturn flow = GST_FLOW_OK;
  if (late) {
    const StreamUnlock unlock(element_);
    flow = encoder_->drop(std::move(frame));
  } else {
    const GstClockTime duration = frame->duration > 0 && GST_CLOCK_TIME_IS_VALID(frame->duration)
                                      ? frame->duration
                                      : nominal_duration(coded);
    const GstClockTime dts = decode_times_.next(frame->pts, frame->deadline, duration);
    // Pageable pixels are copied before submit() returns, and upstream has its buffer back from then on.
    const std::shared_ptr<void> mapping =
        input.image.memory == MemoryKind::Pageable ? std::move(input.image.owner) : nullptr;
    const StreamUnlock unlock(element_);
    flow = encoder_->submit(std::move(frame), std::move(input), dts);
  }
  return flow != GST_FLOW_OK ? flow : std::exchange(unreported_flow_, GST_FLOW_OK);
}

bool Stream::take_key_requests(GstVideoCodecFrame& frame, GstClockTime input_pts) {
  const std::vector<KeyRequest> due =
      key_requests_.take_due(frame.deadline, gst_video_encoder_get_min_force_key_unit_interval(element_));
  for (const KeyRequest& request : due) {
    // The base class pushes these just before the frame, the last in the list first.
    const GstClockTime stream_time =
        gst_segment_to_stream_time(&element_->input_segment, GST_FORMAT_TIME, input_pts);
    frame.events = g_list_prepend(
        frame.events, gst_video_event_new_downstream_force_key_unit(frame.pts, stream_time, frame.deadline,
                                                                    request.all_headers, request.count));
  }
  return !due.empty();
}

Frame Stream::prepare(Format& format, GstVideoCodecFrame& frame, const Settings& settings) {
  GstBuffer* buffer = frame.input_buffer;
  Frame input{.rate = settings.options.rate, .filters = settings.filters};
  input.rate.mode = format.agreement.options.rate.mode;
  try {
    input.image = format.reader.read(buffer, placement_.current());
  } catch (const std::exception&) {
    drain();  // The error ends the stream, so the good frames before it go first.
    throw;
  }
  statistics_.count_input(input.image.memory);
  input.image.regions = regions_from_metas(buffer, visible_part(buffer, format.input->info));
  input.sei = sei_from_metas(buffer, settings.captions);
  StatedTime time;
  if (GST_CLOCK_TIME_IS_VALID(frame.deadline)) time.pts_ns = static_cast<int64_t>(frame.deadline);
  input.time = timeline_.place(time);
  return input;
}

void Stream::observe(Packet& packet, const GstVideoCodecFrame& frame, bool post_statistics) {
  if (packet.idr) {
    next_idr_pic_id_ = (next_idr_pic_id_ + 1) % kIdrPicIds;
    key_requests_.note_key_frame(frame.deadline);
  }
  statistics_.count_output(packet);
  if (reconstruction_) reconstruction_->add(packet.display_index, std::move(packet.reconstruction));
  if (post_statistics) {
    GstStructure* structure = frame_statistics(packet, frame.deadline).release();
    gst_element_post_message(GST_ELEMENT(element_), gst_message_new_element(GST_OBJECT(element_), structure));
  }
}

// An encoder begins with its first frame, which says what context it must work in.
void Stream::begin_encoder(const Format& format) {
  Options options = format.agreement.options;
  options.first_idr_pic_id = next_idr_pic_id_;
  options.keep_reconstruction = reconstruction_.has_value();
  if (reconstruction_) reconstruction_->restart();
  decode_times_.restart(format.agreement.stream.sequence.max_num_reorder_frames);
  timeline_ = Timeline(format.agreement.stream.sequence);
  finished_ = false;

  const Place place = placement_.current();
  statistics_.set_device(*place.context);
  auto encoder = std::make_unique<RunningEncoder>(
      element_, options, place.context,
      [this, post = options.measure_psnr](Packet& packet, const GstVideoCodecFrame& frame) {
        observe(packet, frame, post);
      });
  const std::lock_guard lock(encoder_mutex_);
  encoder_ = std::move(encoder);
}

void Stream::end_encoder() {
  if (!encoder_) return;
  const StreamUnlock unlock(element_);
  std::unique_lock lock(encoder_mutex_);
  const std::unique_ptr<RunningEncoder> ending = std::move(encoder_);
  lock.unlock();  // Before its thread is joined, which may be asking for the statistics.
  unreported_flow_ = ending->take_flow();
  try {
    statistics_.set_stage_times(ending->stage_times());
  } catch (const std::exception& error) {
    GST_WARNING_OBJECT(element_, "the stage times are lost: %s", error.what());  // A stop must not fail.
  }
}

void Stream::drain() {
  if (!encoder_) return;
  const StreamUnlock unlock(element_);
  encoder_->drain();
}

GstFlowReturn Stream::finish() {
  drain();
  finished_ = true;
  const GstFlowReturn flow = encoder_ ? encoder_->take_flow() : unreported_flow_;
  // No later buffer can carry this upstream, where it would be posted.
  if (flow == GST_FLOW_NOT_NEGOTIATED) GST_ELEMENT_FLOW_ERROR(element_, flow);
  return flow;
}

void Stream::flush() {
  end_encoder();
  unreported_flow_ = GST_FLOW_OK;
  heard_qos_ = false;
  key_requests_.clear();
  decode_times_.clear();
}

void Stream::cancel() {
  const std::lock_guard lock(encoder_mutex_);
  if (encoder_) encoder_->cancel();
}

Owned<GstStructure> Stream::statistics() {
  if (const std::lock_guard lock(encoder_mutex_); encoder_)
    statistics_.set_stage_times(encoder_->stage_times());
  if (const Place place = placement_.current(); place.context) statistics_.set_device(*place.context);
  return statistics_.structure();
}

}  // namespace cudah264::gst

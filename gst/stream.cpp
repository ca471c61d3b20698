#include "gst/stream.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "gst/caps/announce.h"
#include "gst/memory/input_reader.h"
#include "gst/messages.h"
#include "gst/metas.h"
#include "gst/statistics.h"

namespace cudah264::gst {
namespace {

// Timestamps of reordered streams start here, as x264enc's do, so that a DTS can lie before the first PTS.
// The segment moves with them, which keeps running time.
constexpr GstClockTime kReorderedStart = GST_SECOND * 60 * 60 * 1000;

GstClockTime running_time_of(const GstSegment& segment, GstClockTime pts) {
  if (!GST_CLOCK_TIME_IS_VALID(pts)) return GST_CLOCK_TIME_NONE;
  return gst_segment_to_running_time(&segment, GST_FORMAT_TIME, std::max<GstClockTime>(pts, segment.start));
}

}  // namespace

void Stream::start() {
  if (const std::string path = properties_.snapshot()->recon_location; !path.empty()) {
    reconstruction_ = std::ofstream(path);
    if (!reconstruction_)
      throw Failure(CUDAH264_ERROR_FILE,
                    "Cannot write the reconstruction to " + path + ": " + g_strerror(errno));
  }
  const std::lock_guard lock(mutex_);
  final_statistics_.reset();
}

void Stream::stop() {
  flush();
  try {
    Owned<GstStructure> statistics = this->statistics();
    const std::lock_guard lock(mutex_);
    final_statistics_ = std::move(statistics);
  } catch (const std::exception& error) {
    GST_WARNING_OBJECT(element_, "the statistics are lost: %s", error.what());  // A stop must not fail.
  }
  cudah264_reset(encoder_);
  cudah264_use_device(encoder_, nullptr);
  reconstruction_.close();
  format_.reset();
  warned_.clear();
  shifts_timestamps_ = false;
  gst_video_encoder_set_min_pts(element_, GST_CLOCK_TIME_NONE);
}

void Stream::set_format(GstVideoCodecState* state) {
  Owned<GstVideoCodecState> input = own(gst_video_codec_state_ref(state));
  drain();
  end_running();

  downstream_changed_ = false;
  const std::shared_ptr<const PropertySnapshot> properties = properties_.snapshot();
  properties->apply(encoder_);
  const Owned<GstCaps> downstream = downstream_caps(GST_VIDEO_ENCODER_SRC_PAD(element_));
  Agreement agreement = agree(encoder_, *input, *properties, downstream.get());

  check(cudah264_review(encoder_, &agreement.format));
  post_notices(element_, encoder_);
  if (properties->has_extern_pool) GST_WARNING_OBJECT(element_, "extern-cuda-bufferpool is ignored");
  if (!agreement.level_warning.empty()) warn_once(agreement.level_warning);

  is_live_ = agreement.stream.zero_latency != 0;
  if (agreement.stream.reorder_depth > 0) make_room_for_reordering();
  announce(element_, agreement, input.get());
  format_ = std::make_unique<Format>(Format{std::move(input), std::move(agreement), properties});
}

void Stream::renegotiate_if_needed() {
  if (format_ && is_outdated(*format_, *properties_.snapshot())) set_format(format_->input.get());
}

bool Stream::is_outdated(const Format& format, const PropertySnapshot& properties) {
  if (properties.output_width != format.properties->output_width ||
      properties.output_height != format.properties->output_height) {
    return true;
  }
  if (!downstream_changed_.exchange(false)) return false;
  const Owned<GstCaps> downstream = downstream_caps(GST_VIDEO_ENCODER_SRC_PAD(element_));
  return gst_caps_can_intersect(downstream.get(), format.agreement.caps.get()) == FALSE;
}

void Stream::warn_once(const std::string& text) {
  if (warned_.insert(text).second) post_warning(element_, text);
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

void Stream::before_segment(const GstSegment& segment) {
  if (gst_segment_is_equal(&segment, &element_->input_segment) != FALSE) return;
  time_base_.reset();
  segment_is_new_ = true;
  // Frames must not be reordered across segments, since a timestamp means something only in its own.
  if (format_ && format_->agreement.stream.reorder_depth > 0) drain();
}

void Stream::stamp_if_needed(GstBuffer*& buffer) const {
  if (time_base_ || GST_BUFFER_PTS_IS_VALID(buffer)) return;
  const GstSegment& segment = element_->input_segment;
  buffer = gst_buffer_make_writable(buffer);
  GST_BUFFER_PTS(buffer) = segment.start;
}

void Stream::follow_input(GstBuffer* buffer) {
  const std::optional<CudaView> view = cuda_view(buffer);
  if (!view) return;
  const bool may_move = std::exchange(follows_input_, false);
  const ChosenDevice device = placement_.current();
  if (device.shared && device.shared->handle == view->context_handle) return;

  const std::optional<CudaContext> context = cuda_context_of(buffer);
  if (may_move && context && placement_.may_use(*context)) {
    drain();
    end_running();
    placement_.move_to(*context);
  } else {
    warn_once("CUDAMemory from another device or context is copied through host memory, which is slow");
  }
}

void Stream::follow_live_properties(const std::shared_ptr<const PropertySnapshot>& properties) {
  if (properties != live_properties_) properties->apply(encoder_, true);
  live_properties_ = properties;

  constexpr GstClockTime kLongestKeyInterval = 1'000'000'000 * GST_SECOND;
  const GstClockTime stated = gst_video_encoder_get_min_force_key_unit_interval(element_);
  const GstClockTime interval = GST_CLOCK_TIME_IS_VALID(stated) ? std::min(stated, kLongestKeyInterval) : 0;
  if (interval == least_key_interval_) return;
  check(cudah264_set_option(encoder_, "min-force-key-unit-interval", std::to_string(interval).c_str()));
  least_key_interval_ = interval;
}

// Before 1.24 the base class works the deadline out from a PTS that it has already shifted.
void Stream::note_time(GstVideoCodecFrame& frame) {
  const GstSegment& segment = element_->input_segment;
  const GstClockTime input_pts = GST_BUFFER_PTS(frame.input_buffer);
  frame.deadline = running_time_of(segment, input_pts);
  if (!GST_CLOCK_TIME_IS_VALID(input_pts)) frame.pts = GST_CLOCK_TIME_NONE;
  // The base class makes a frame with no duration last until the segment's end.
  if (!GST_BUFFER_DURATION_IS_VALID(frame.input_buffer)) frame.duration = GST_CLOCK_TIME_NONE;
  if (!GST_CLOCK_TIME_IS_VALID(frame.deadline)) return;
  time_base_ = {.running_time = static_cast<int64_t>(frame.deadline),
                .pts = frame.pts,
                .stream_time = gst_segment_to_stream_time(&segment, GST_FORMAT_TIME, input_pts),
                .rate = segment.rate};
}

GstFlowReturn Stream::handle_frame(Owned<GstVideoCodecFrame> frame) {
  if (!format_) return GST_FLOW_NOT_NEGOTIATED;
  if (std::exchange(finished_, false)) {
    end_running();
    cudah264_finish(encoder_);  // What follows an EOS is a stream of its own.
  }
  follow_input(frame->input_buffer);
  if (!running_) begin_running(*format_);
  const std::shared_ptr<const PropertySnapshot> properties = properties_.snapshot();
  follow_live_properties(properties);

  note_time(*frame);
  const bool is_wanted = key_requests_.take_due(frame->deadline);
  const bool late =
      !is_wanted && heard_qos_ && gst_video_encoder_get_max_encode_time(element_, frame.get()) < 0;

  // The frame keeps its metas alone, so that upstream has its buffer back once the pixels have been read.
  Owned<GstBuffer> metas =
      metas_alone(frame->input_buffer, format_->input->info, format_->agreement.stream, *properties);
  Owned<GstBuffer> buffer = own(std::exchange(frame->input_buffer, metas.release()));

  GstFlowReturn flow = GST_FLOW_OK;
  if (late) {
    const StreamUnlock unlock(element_);
    flow = running_->drop(std::move(frame));
  } else {
    flow = submit(std::move(frame), buffer.get(), *properties);
    post_notices(element_, encoder_);
  }
  return flow != GST_FLOW_OK ? flow : std::exchange(unreported_flow_, GST_FLOW_OK);
}

GstFlowReturn Stream::submit(Owned<GstVideoCodecFrame> frame, GstBuffer* buffer,
                             const PropertySnapshot& properties) {
  const GstVideoInfo& info = format_->input->info;
  auto input = CUDAH264_INIT(cudah264_frame);
  std::shared_ptr<void> pixels;
  try {
    pixels = map_pixels(buffer, info, placement_.current(), input);
  } catch (const std::exception&) {
    drain();  // The error ends the stream, so the good frames before it go first.
    throw;
  }

  const std::vector<cudah264_region> regions = regions_from_metas(buffer, visible_part(buffer, info));
  input.regions = regions.data();
  input.region_count = static_cast<int32_t>(regions.size());
  const SeiMessages sei = sei_from_metas(buffer, properties.captions);
  input.sei = sei.messages.data();
  input.sei_count = static_cast<int32_t>(sei.messages.size());

  const TimeBase time_base = time_base_.value_or(TimeBase{});
  input.pts = GST_CLOCK_TIME_IS_VALID(frame->deadline) ? time_base.running_time : CUDAH264_NO_TIME;
  if (GST_CLOCK_TIME_IS_VALID(frame->duration)) input.duration = time_base.running_duration(frame->duration);
  input.flags |= CUDAH264_FRAME_READ_LATER;
  if (std::exchange(segment_is_new_, false)) input.flags |= CUDAH264_FRAME_DISCONTINUITY;

  const StreamUnlock unlock(element_);
  return running_->submit(std::move(frame), input, std::move(pixels), time_base);
}

// The encoder is opened for its first frame, which says what context it must work in.
void Stream::begin_running(const Format& format) {
  format.properties->apply(encoder_);
  live_properties_ = format.properties;
  format.agreement.apply(encoder_);
  check(cudah264_use_device(encoder_, placement_.current().handle.get()));
  check(cudah264_open(encoder_, &format.agreement.format, nullptr));
  auto running = std::make_unique<RunningEncoder>(element_, encoder_, format.properties->frame_stats,
                                                  format.agreement.stream.temporal_layers > 1);
  const std::lock_guard lock(mutex_);
  running_ = std::move(running);
}

void Stream::end_running() {
  if (!running_) return;
  const StreamUnlock unlock(element_);
  std::unique_lock lock(mutex_);
  const std::unique_ptr<RunningEncoder> ending = std::move(running_);
  lock.unlock();  // Before its thread is joined, which may be asking for the statistics.
  unreported_flow_ = ending->take_flow();
}

void Stream::drain() {
  if (!running_) return;
  const StreamUnlock unlock(element_);
  running_->drain();
}

GstFlowReturn Stream::finish() {
  drain();
  finished_ = true;
  const GstFlowReturn flow = running_ ? running_->take_flow() : unreported_flow_;
  // No later buffer can carry this upstream, where it would be posted.
  if (flow == GST_FLOW_NOT_NEGOTIATED) GST_ELEMENT_FLOW_ERROR(element_, flow);
  return flow;
}

void Stream::flush() {
  end_running();
  cudah264_stop(encoder_);
  unreported_flow_ = GST_FLOW_OK;
  heard_qos_ = false;
  finished_ = false;
  key_requests_.clear();
  time_base_.reset();
}

void Stream::cancel() {
  const std::lock_guard lock(mutex_);
  if (running_) running_->cancel();
}

Owned<GstStructure> Stream::statistics() {
  if (const std::lock_guard lock(mutex_); final_statistics_)
    return own(gst_structure_copy(final_statistics_.get()));
  const std::optional<cudah264_device_info> device = placement_.description();
  return stream_statistics(encoder_, device ? &*device : nullptr);
}

}  // namespace cudah264::gst

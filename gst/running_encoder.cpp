#include "gst/running_encoder.h"

#include <pthread.h>

#include <span>
#include <utility>

#include "gst/key_requests.h"
#include "gst/messages.h"
#include "gst/metas.h"
#include "gst/statistics.h"

namespace cudah264::gst {

RunningEncoder::RunningEncoder(GstVideoEncoder* element, cudah264_encoder* encoder, bool posts_statistics,
                               bool has_layers)
    : element_(element),
      encoder_(encoder),
      posts_statistics_(posts_statistics),
      has_layers_(has_layers),
      output_([this] { run_output(); }) {}

RunningEncoder::~RunningEncoder() {
  cancel();
  output_.join();
  if (!in_flight_.empty()) cudah264_stop(encoder_);
}

void RunningEncoder::cancel() { cudah264_cancel(encoder_); }

GstFlowReturn RunningEncoder::submit(Owned<GstVideoCodecFrame> frame, cudah264_frame input,
                                     std::shared_ptr<void> pixels, const TimeBase& time_base) {
  using Holder = std::shared_ptr<void>;
  auto holder = std::make_unique<Holder>(std::move(pixels));
  input.release = [](void* held) { delete static_cast<Holder*>(held); };
  {
    const std::lock_guard lock(mutex_);
    if (end_ != GST_FLOW_OK) return end_;
    input.id = next_id_++;
    in_flight_[input.id] = {std::move(frame), time_base};
  }
  input.opaque = holder.release();
  const cudah264_status status = cudah264_send(encoder_, &input, CUDAH264_WAIT);
  if (status == CUDAH264_OK) return take_flow();

  input.release(input.opaque);
  if (status == CUDAH264_ERROR_CANCELLED) {
    drain();  // Waits to learn why.
    return take_flow();
  }
  {
    const std::lock_guard lock(mutex_);
    in_flight_.erase(input.id);
  }
  const Failure failure(status, cudah264_last_error());
  drain();  // The error ends the stream, so the frames before this one go first.
  return fail(failure);
}

GstFlowReturn RunningEncoder::drop(Owned<GstVideoCodecFrame> frame) {
  {
    const std::lock_guard lock(mutex_);
    if (!in_flight_.empty())
      in_flight_.rbegin()->second.dropped_after.push_back(std::exchange(frame, nullptr));
  }
  if (frame) finish(std::move(frame));
  return take_flow();
}

void RunningEncoder::drain() {
  if (const cudah264_status status = cudah264_drain(encoder_); status != CUDAH264_ERROR_CANCELLED)
    check(status);
  std::unique_lock lock(mutex_);
  progress_.wait(lock, [this] { return in_flight_.empty() || end_ != GST_FLOW_OK; });
}

GstFlowReturn RunningEncoder::take_flow() {
  const std::lock_guard lock(mutex_);
  return end_ != GST_FLOW_OK ? end_ : std::exchange(downstream_flow_, GST_FLOW_OK);
}

// Both threads may meet the same failure.
GstFlowReturn RunningEncoder::fail(const std::exception& error) {
  std::call_once(failure_posted_, [&] { post_error(element_, error); });
  return GST_FLOW_ERROR;
}

void RunningEncoder::run_output() {
  pthread_setname_np(pthread_self(), "cudah264enc:src");
  GstFlowReturn end = GST_FLOW_FLUSHING;
  try {
    auto packet = CUDAH264_INIT(cudah264_packet);
    cudah264_status status = CUDAH264_OK;
    while ((status = cudah264_receive(encoder_, &packet, CUDAH264_WAIT)) == CUDAH264_OK) deliver(packet);
    if (status != CUDAH264_ERROR_CANCELLED) check(status);
  } catch (const std::exception& error) {
    end = fail(error);
  }
  {
    const std::lock_guard lock(mutex_);
    end_ = end;
  }
  cancel();
  progress_.notify_all();
}

void RunningEncoder::fill(GstVideoCodecFrame& frame, const cudah264_packet& packet,
                          const TimeBase& time_base) {
  const StreamLock lock(element_);
  frame.output_buffer = gst_buffer_new_memdup(packet.data, packet.data_size);
  if (has_layers_ || packet.repairs != 0) add_frame_meta(frame.output_buffer, packet);
  frame.pts = time_base.pts_at(packet.pts);
  frame.dts = time_base.pts_at(packet.dts);
  if (frame.duration == 0 || !GST_CLOCK_TIME_IS_VALID(frame.duration))
    frame.duration = time_base.buffer_duration(packet.duration);
  if (packet.key != 0) GST_VIDEO_CODEC_FRAME_SET_SYNC_POINT(&frame);
  // The base class pushes these just before the frame, the last in the list first.
  for (const uint64_t id : std::span(packet.key_requests, packet.key_request_count)) {
    frame.events = g_list_prepend(
        frame.events, served_request_event(id, frame.pts, time_base.stream_time_at(packet.pts), packet.pts));
  }
}

void RunningEncoder::deliver(const cudah264_packet& packet) {
  std::unique_lock lock(mutex_);
  InFlight& entry = in_flight_.at(packet.id);
  Owned<GstVideoCodecFrame> frame = std::move(entry.frame);
  lock.unlock();

  fill(*frame, packet, entry.time_base);
  if (posts_statistics_) {
    GstStructure* structure = frame_statistics(packet).release();
    gst_element_post_message(GST_ELEMENT(element_), gst_message_new_element(GST_OBJECT(element_), structure));
  }
  finish(std::move(frame));

  lock.lock();
  while (!entry.dropped_after.empty()) {
    std::vector<Owned<GstVideoCodecFrame>> dropped = std::exchange(entry.dropped_after, {});
    lock.unlock();
    for (Owned<GstVideoCodecFrame>& late : dropped) finish(std::move(late));
    lock.lock();
  }
  in_flight_.erase(packet.id);
  if (in_flight_.empty()) progress_.notify_all();
}

// Frames keep flowing whatever downstream answers, since it may be linked or flushed and go on.
void RunningEncoder::finish(Owned<GstVideoCodecFrame> frame) {
  const GstFlowReturn flow = gst_video_encoder_finish_frame(element_, frame.release());
  const std::lock_guard lock(mutex_);
  if (downstream_flow_ == GST_FLOW_OK || downstream_flow_ == GST_FLOW_NOT_LINKED) downstream_flow_ = flow;
}

}  // namespace cudah264::gst

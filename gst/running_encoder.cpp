#include "gst/running_encoder.h"

#include <pthread.h>

#include <utility>

#include "gst/messages.h"

namespace cudah264::gst {
namespace {

GstBuffer* wrap(std::vector<uint8_t> data) {
  auto* bytes = new std::vector<uint8_t>(std::move(data));
  return gst_buffer_new_wrapped_full(static_cast<GstMemoryFlags>(0), bytes->data(), bytes->size(), 0,
                                     bytes->size(), bytes,
                                     [](gpointer done) { delete static_cast<std::vector<uint8_t>*>(done); });
}

}  // namespace

RunningEncoder::RunningEncoder(GstVideoEncoder* element, const Options& options,
                               const std::shared_ptr<DeviceContext>& context, Observer observer)
    : element_(element),
      observer_(std::move(observer)),
      encoder_(resolve(options), make_backend(context, resolve(options))),
      output_([this] { run_output(); }) {}

RunningEncoder::~RunningEncoder() {
  cancel();
  output_.join();
}

void RunningEncoder::cancel() { encoder_.cancel(); }

GstFlowReturn RunningEncoder::submit(Owned<GstVideoCodecFrame> frame, Frame input, GstClockTime dts) {
  uint64_t id = 0;
  {
    const std::lock_guard lock(mutex_);
    if (end_ != GST_FLOW_OK) return end_;
    id = next_id_++;
    decode_times_.push_back(dts);
    in_flight_[id].frame = std::move(frame);
  }
  input.id = id;
  try {
    if (!encoder_.submit(std::move(input))) drain();  // Waits to learn why it was cancelled.
  } catch (const std::exception& error) {
    {
      const std::lock_guard lock(mutex_);
      in_flight_.erase(id);
      decode_times_.pop_back();
    }
    drain();  // The error ends the stream, so the frames before this one go first.
    return fail(error);
  }
  return take_flow();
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
  encoder_.release_held_frames();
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
    while (std::optional<Packet> packet = encoder_.receive()) deliver(std::move(*packet));
  } catch (const std::exception& error) {
    end = fail(error);
  }
  {
    const std::lock_guard lock(mutex_);
    end_ = end;
  }
  encoder_.cancel();
  progress_.notify_all();
}

void RunningEncoder::deliver(Packet packet) {
  std::unique_lock lock(mutex_);
  InFlight& entry = in_flight_.at(packet.id);
  Owned<GstVideoCodecFrame> frame = std::move(entry.frame);
  frame->dts = decode_times_.front();
  decode_times_.pop_front();
  lock.unlock();

  if (packet.idr || packet.recovery_point) GST_VIDEO_CODEC_FRAME_SET_SYNC_POINT(frame);
  observer_(packet, *frame);
  frame->output_buffer = wrap(std::move(packet.data));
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

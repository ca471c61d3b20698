// What the element does between start() and stop().
#pragma once

#include <atomic>
#include <fstream>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "gst/caps/source_caps.h"
#include "gst/key_requests.h"
#include "gst/memory/placement.h"
#include "gst/properties/properties.h"
#include "gst/running_encoder.h"

namespace cudah264::gst {

// Callers hold the stream lock exactly once, unless a method says otherwise. Methods let go of it while they
// wait, and throw where they fail.
class Stream {
 public:
  Stream(GstVideoEncoder* element, cudah264_encoder* encoder, const PropertyValues& properties,
         Placement& placement)
      : element_(element), encoder_(encoder), properties_(properties), placement_(placement) {}

  void start();
  void stop();

  void set_format(GstVideoCodecState* state);
  // Before the base class takes a buffer, since it must know by then whether to shift timestamps.
  void renegotiate_if_needed();
  // The same, since it shifts them by the first one. A segment's first buffer with no PTS gets the segment's
  // start.
  void stamp_if_needed(GstBuffer*& buffer) const;
  GstFlowReturn handle_frame(Owned<GstVideoCodecFrame> frame);
  void before_caps() { follows_input_ = true; }
  void before_segment(const GstSegment& segment);

  void drain();            // Sends on every frame that came in.
  GstFlowReturn finish();  // The same at EOS.
  void flush();

  // From any thread, without the stream lock.
  void cancel();
  void downstream_changed() { downstream_changed_ = true; }
  void note_qos() { heard_qos_ = true; }
  bool takes_key_request(GstEvent* event) { return key_requests_.add(event, encoder_); }
  [[nodiscard]] bool is_live() const { return is_live_; }
  Owned<GstStructure> statistics();

 private:
  // Lasts from one set of caps to the next.
  struct Format {
    Owned<GstVideoCodecState> input;
    Agreement agreement;
    std::shared_ptr<const PropertySnapshot> properties;
  };

  bool is_outdated(const Format& format, const PropertySnapshot& properties);
  void warn_once(const std::string& text);
  void make_room_for_reordering();
  void follow_input(GstBuffer* buffer);
  void follow_live_properties(const std::shared_ptr<const PropertySnapshot>& properties);

  void note_time(GstVideoCodecFrame& frame);
  GstFlowReturn submit(Owned<GstVideoCodecFrame> frame, GstBuffer* buffer,
                       const PropertySnapshot& properties);
  void begin_running(const Format& format);
  void end_running();

  GstVideoEncoder* element_;
  cudah264_encoder* encoder_;
  const PropertyValues& properties_;
  Placement& placement_;

  // The library writes this file, from the first frame on. It is opened at the start too, so that a bad path
  // fails the change of state, and it stays open, so that the reader of a pipe sees no early end.
  std::ofstream reconstruction_;
  std::unique_ptr<Format> format_;
  KeyRequests key_requests_;
  std::optional<TimeBase> time_base_;  // From the segment's latest frame that has a time.
  bool segment_is_new_ = false;        // No frame of it has been submitted.
  // What the encoder was last told.
  std::shared_ptr<const PropertySnapshot> live_properties_;
  GstClockTime least_key_interval_ = GST_CLOCK_TIME_NONE;
  std::set<std::string> warned_;
  std::atomic<bool> is_live_ = true;
  std::atomic<bool> downstream_changed_ = false;
  // Since the last flush. Running time starts again there, but the base class keeps the old lateness.
  std::atomic<bool> heard_qos_ = false;
  bool follows_input_ = false;  // Until the first CUDAMemory after each caps event.
  bool finished_ = false;       // The encoder has met an EOS.
  bool shifts_timestamps_ = false;
  GstFlowReturn unreported_flow_ = GST_FLOW_OK;  // What an encoder that has ended last heard from downstream.

  std::mutex mutex_;  // Only the streaming thread changes what follows, and it holds this to do so.
  std::unique_ptr<RunningEncoder> running_;
  Owned<GstStructure> final_statistics_;  // From a stop until the next start.
};

}  // namespace cudah264::gst

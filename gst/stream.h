// What the element does between start() and stop().
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "gst/caps/source_caps.h"
#include "gst/decode_times.h"
#include "gst/key_requests.h"
#include "gst/memory/input_reader.h"
#include "gst/memory/placement.h"
#include "gst/properties/properties.h"
#include "gst/reconstruction_file.h"
#include "gst/running_encoder.h"
#include "gst/statistics.h"

namespace cudah264::gst {

// Callers hold the stream lock exactly once, unless a method says otherwise. Methods let go of it while they
// wait, and throw where they fail.
class Stream {
 public:
  Stream(GstVideoEncoder* element, const PropertyValues& properties, Placement& placement)
      : element_(element), properties_(properties), placement_(placement) {}

  void start();
  void stop();

  void set_format(GstVideoCodecState* state);
  // Before the base class takes a buffer, since it must know by then whether to shift timestamps.
  void renegotiate_if_needed();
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
  KeyRequests& key_requests() { return key_requests_; }
  Owned<GstStructure> statistics();

 private:
  // Lasts from one set of caps to the next.
  struct Format {
    Owned<GstVideoCodecState> input;
    InputReader reader;
    Agreement agreement;
    std::shared_ptr<const Settings> settings;
  };

  bool is_outdated(const Format& format, const Settings& settings);
  void warn_once(const std::string& text);
  void report_settings(const Format& format);
  void make_room_for_reordering();
  void follow_input(GstBuffer* buffer);

  Frame prepare(Format& format, GstVideoCodecFrame& frame, const Settings& settings);
  bool take_key_requests(GstVideoCodecFrame& frame, GstClockTime input_pts);
  void observe(Packet& packet, const GstVideoCodecFrame& frame, bool post_statistics);
  void begin_encoder(const Format& format);
  void end_encoder();

  GstVideoEncoder* element_;
  const PropertyValues& properties_;
  Placement& placement_;

  std::unique_ptr<Format> format_;
  KeyRequests key_requests_;
  DecodeTimes decode_times_;
  Timeline timeline_{h264::Sequence{}};
  Statistics statistics_;
  std::optional<ReconstructionFile> reconstruction_;
  std::set<std::string> warned_;
  std::atomic<bool> downstream_changed_ = false;
  // Since the last flush. Running time starts again there, but the base class keeps the old lateness.
  std::atomic<bool> heard_qos_ = false;
  bool follows_input_ = false;  // Until the first CUDAMemory after each caps event.
  bool finished_ = false;       // The encoder has met an EOS.
  bool shifts_timestamps_ = false;
  GstFlowReturn unreported_flow_ = GST_FLOW_OK;  // What an encoder that has ended last heard from downstream.
  int next_idr_pic_id_ = 0;                      // The output thread's, while there is one.

  // Only the streaming thread changes it, under the mutex.
  std::mutex encoder_mutex_;
  std::unique_ptr<RunningEncoder> encoder_;
};

}  // namespace cudah264::gst

// The frames inside the library's open encoder, and the thread that sends their packets downstream.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "gst/handles.h"
#include "gst/library.h"
#include "gst/time_base.h"

namespace cudah264::gst {

// The output thread takes the stream lock to finish a frame, so no caller may hold that lock.
// One thread submits, drops and drains.
class RunningEncoder {
 public:
  RunningEncoder(GstVideoEncoder* element, cudah264_encoder* encoder, bool posts_statistics, bool has_layers);
  // Drops what is in flight. Where nothing is, the encoder can be opened again and go on with its stream.
  ~RunningEncoder();
  RunningEncoder(const RunningEncoder&) = delete;
  RunningEncoder& operator=(const RunningEncoder&) = delete;

  // `pixels` lasts until the library has read them. These return what downstream has answered since the last
  // call, or GST_FLOW_ERROR once the encoder has failed and that has been posted.
  GstFlowReturn submit(Owned<GstVideoCodecFrame> frame, cudah264_frame input, std::shared_ptr<void> pixels,
                       const TimeBase& time_base);
  GstFlowReturn drop(Owned<GstVideoCodecFrame> frame);

  // Returns when every frame has gone downstream, or none can any more.
  void drain();
  GstFlowReturn take_flow();

  // From any thread.
  void cancel();

 private:
  struct InFlight {
    Owned<GstVideoCodecFrame> frame;
    TimeBase time_base;
    // Finishing a frame pushes the events of all earlier ones, so dropped frames wait their turn here.
    std::vector<Owned<GstVideoCodecFrame>> dropped_after;
  };

  GstFlowReturn fail(const std::exception& error);
  void run_output();
  void deliver(const cudah264_packet& packet);
  void fill(GstVideoCodecFrame& frame, const cudah264_packet& packet, const TimeBase& time_base);
  void finish(Owned<GstVideoCodecFrame> frame);

  GstVideoEncoder* element_;
  cudah264_encoder* encoder_;
  bool posts_statistics_;
  bool has_layers_;

  std::once_flag failure_posted_;
  std::mutex mutex_;
  std::condition_variable progress_;
  std::map<uint64_t, InFlight> in_flight_;
  uint64_t next_id_ = 0;
  GstFlowReturn downstream_flow_ = GST_FLOW_OK;
  GstFlowReturn end_ = GST_FLOW_OK;  // Why the output thread has ended.

  std::thread output_;
};

}  // namespace cudah264::gst

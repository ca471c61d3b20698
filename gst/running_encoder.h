// An Encoder, the frames inside it, and the thread that sends them downstream.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "common/pipeline/encoder.h"
#include "cuda/backends.h"
#include "gst/handles.h"

namespace cudah264::gst {

// The output thread takes the stream lock to finish a frame, so no caller may hold that lock.
// One thread submits, drops and drains.
class RunningEncoder {
 public:
  // Sees each packet on the output thread, before it goes downstream. May throw.
  using Observer = std::function<void(Packet&, const GstVideoCodecFrame&)>;

  RunningEncoder(GstVideoEncoder* element, const Options& options,
                 const std::shared_ptr<DeviceContext>& context, Observer observer);
  ~RunningEncoder();  // Drops what is in flight.
  RunningEncoder(const RunningEncoder&) = delete;
  RunningEncoder& operator=(const RunningEncoder&) = delete;

  // The n-th `dts` goes to the n-th frame that leaves. These return what downstream has answered since the
  // last call, or GST_FLOW_ERROR once the encoder has failed and that has been posted.
  GstFlowReturn submit(Owned<GstVideoCodecFrame> frame, Frame input, GstClockTime dts);
  GstFlowReturn drop(Owned<GstVideoCodecFrame> frame);

  // Returns when every frame has gone downstream, or none can any more.
  void drain();
  GstFlowReturn take_flow();

  // From any thread.
  void cancel();
  [[nodiscard]] std::vector<StageTime> stage_times() const { return encoder_.stage_times(); }

 private:
  struct InFlight {
    Owned<GstVideoCodecFrame> frame;
    // Finishing a frame pushes the events of all earlier ones, so dropped frames wait their turn here.
    std::vector<Owned<GstVideoCodecFrame>> dropped_after;
  };

  GstFlowReturn fail(const std::exception& error);
  void run_output();
  void deliver(Packet packet);
  void finish(Owned<GstVideoCodecFrame> frame);

  GstVideoEncoder* element_;
  Observer observer_;
  Encoder encoder_;

  std::once_flag failure_posted_;
  std::mutex mutex_;
  std::condition_variable progress_;
  std::map<uint64_t, InFlight> in_flight_;
  std::deque<GstClockTime> decode_times_;
  uint64_t next_id_ = 0;
  GstFlowReturn downstream_flow_ = GST_FLOW_OK;
  GstFlowReturn end_ = GST_FLOW_OK;  // Why the output thread has ended.

  std::thread output_;
};

}  // namespace cudah264::gst

// Decides when a stream's ready work runs, and on which thread.
#pragma once

#include <thread>

#include "common/pipeline/backend.h"
#include "common/pipeline/packet_writer.h"
#include "common/pipeline/stream_state.h"
#include "common/support/worker_pool.h"

namespace cudah264 {

// The planner and the coding queue say what could be done. This does it, and nothing that it decides changes
// a byte of the stream.
//
// The planning thread puts the planner's questions to the device, and the launching thread starts pictures
// meanwhile. Where no frames are held back, one thread does both. The collecting thread sleeps until the
// device has finished each picture, and the worker pool writes the packets. Waking a thread takes about as
// long as a short kernel runs, so a frame that is alone in the stream changes threads as seldom as it can:
// see is_for_receiver().
class Scheduler {
 public:
  Scheduler(const Settings& settings, Backend& backend, StreamState& stream);
  // Cancels the stream, and waits for the steps that are under way.
  ~Scheduler();
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  // Whether the picture on the device is left to the caller who waits for its packet, and who then calls
  // collect(). That caller is woken while the device works, and not after it. Needs the stream's monitor.
  [[nodiscard]] bool is_for_receiver() const;

  // Waits for the picture that CodingQueue::begin_collecting() gave, and sees that its packet is written.
  void collect(CodingQueue::Picture& picture);

 private:
  enum class Duty { Plan, Start, Both };

  [[nodiscard]] bool may_start() const;
  void run_launcher(Duty duty);
  void run_collector();
  void stop();

  // A picture's steps, in order, with collect() between the last two.
  void plan();
  void start(const CodingQueue::Start& start);
  void write(CodingQueue::Picture& picture, const CodedPicture& coded, bool awaited);

  const Settings& settings_;
  Backend& backend_;
  StreamState& stream_;
  const PacketWriter writer_;
  int unwritten_ = 0;   // Pictures that are collected and have no packet yet. The monitor guards it.
  WorkerPool workers_;  // Its jobs use all of the above, so it ends before them.
  std::thread planner_;
  std::thread launcher_;
  std::thread collector_;
};

}  // namespace cudah264

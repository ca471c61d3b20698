// All that one stream's callers and its scheduler share.
#pragma once

#include <chrono>
#include <deque>
#include <exception>
#include <memory>

#include "common/control/gop/planner.h"
#include "common/pipeline/coding_queue.h"
#include "common/support/monitor.h"

namespace cudah264 {

// A frame waits in the inbox, is held by the planner, and then passes along the coding queue.
struct StreamState {
  StreamState(const Settings& settings, const RateMemory& rate) : planner(settings), coding(settings, rate) {}

  [[nodiscard]] bool stopped() const { return cancelled || failure; }
  [[nodiscard]] bool holds_one_frame() const { return submitted - coding.received() == 1; }

  // Stops the stream with the exception that is being handled, unless an earlier one has.
  void fail() {
    const Monitor::Lock lock(monitor);
    if (!failure) failure = std::current_exception();
  }

  // Only the scheduler's planning thread uses the planner, so it plans without holding anyone up.
  Planner planner;

  // The monitor guards all that follows it.
  mutable Monitor monitor;
  std::deque<std::shared_ptr<SourceFrame>> inbox;  // A null entry asks for the frames that are held.
  CodingQueue coding;
  int64_t submitted = 0;
  bool finished = false;        // No frame follows.
  bool receiver_waits = false;  // A caller is in Encoder::receive(), with nothing to do.
  bool cancelled = false;
  std::exception_ptr failure;
  std::chrono::steady_clock::duration entropy_time{};
};

}  // namespace cudah264

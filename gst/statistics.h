// The stats property and the frame-stats messages.
#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "common/pipeline/encoder.h"
#include "cuda/backends.h"
#include "gst/handles.h"

namespace cudah264::gst {

// Any thread may call.
class Statistics {
 public:
  void reset();
  void set_device(const DeviceContext& context);
  void set_stage_times(std::vector<StageTime> times);
  void count_input(MemoryKind memory);
  void count_output(const Packet& packet);

  [[nodiscard]] Owned<GstStructure> structure() const;

 private:
  struct Totals {
    uint64_t frames = 0;
    uint64_t bytes = 0;
    double qp = 0;
    std::array<uint64_t, 3> inputs{};  // By MemoryKind.
    std::vector<StageTime> stage_times;
  };

  mutable std::mutex mutex_;
  std::string backend_ = "none";
  std::string device_;
  Totals totals_;
};

Owned<GstStructure> frame_statistics(const Packet& packet, GstClockTime running_time);

}  // namespace cudah264::gst

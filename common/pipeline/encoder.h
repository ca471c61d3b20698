// Frames in, packets out.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "common/control/rate/rate_control.h"
#include "common/control/settings/settings.h"
#include "common/control/time/timeline.h"
#include "common/h264/headers/syntax.h"
#include "common/pipeline/backend.h"
#include "common/pipeline/image.h"
#include "common/support/monitor.h"

namespace cudah264 {

struct SourceFrame;

struct Frame {
  Image image;
  uint64_t id = 0;  // The caller's; comes back in the packet.
  FrameTime time;   // From the stream's Timeline.
  bool force_idr = false;
  std::optional<int64_t> lost_from_ns;  // The receiver may lack any earlier frame from this time on.
  RateTargets rate;
  Filters filters;
  h264::Sei sei;
};

struct Packet {
  uint64_t id = 0;
  int64_t display_index = 0;  // Counts submitted frames from 0.
  int64_t pts_ns = 0;
  int64_t dts_ns = 0;
  int64_t duration_ns = 0;
  std::vector<uint8_t> data;  // One access unit.
  h264::SliceType type = h264::SliceType::I;
  bool idr = false;
  bool recovery_point = false;  // An intra refresh begins here.
  bool reference = true;
  int temporal_layer = 0;
  bool repairs = false;  // It is the first after a report of loss.
  double mean_qp = 0;
  SampleExtremes extremes{};            // Of a float image.
  std::array<double, 3> psnr{};         // Y, Cb, Cr, with Options::measure_psnr.
  std::vector<uint8_t> reconstruction;  // Cropped I420, with Options::keep_reconstruction.
};

// One thread submits and another receives; or one thread does both, and keeps no more than
// max_frames_in_flight inside. After a failure, receive() delivers the packets that are whole and then throws
// the Error, as submit() does. The destructor drops what is in flight.
class Encoder {
 public:
  // `rate` is what an earlier encoder of the same stream has left.
  Encoder(const Settings& settings, std::unique_ptr<Backend> backend, const RateMemory& rate = {});
  ~Encoder();
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;

  // Blocks until submit() would not. False where the deadline comes first.
  bool wait_for_room(Deadline deadline);

  // Blocks while the encoder is full. False after cancel().
  bool submit(Frame frame);
  // Its two halves. The first may refuse the frame, and gives null after cancel(). What it gives has to be
  // enqueued next. That does not block, and where it fails, no frame may follow.
  std::shared_ptr<SourceFrame> take_in(Frame frame);
  void enqueue(std::shared_ptr<SourceFrame> source);
  // Codes every frame submitted so far without waiting for later ones. Does not block; more may follow.
  void release_held_frames();
  // The same, and no frame follows.
  void finish();

  // Blocks for the next packet in decoding order. Empty after cancel(), after the last packet of a finished
  // stream, and where the deadline comes first.
  std::optional<Packet> receive(Deadline deadline = {});

  // For the stream's next encoder, once every packet has been received.
  [[nodiscard]] RateMemory rate_memory() const;
  // Wakes submit() and receive() for good. From any thread. A receive() that is waiting for
  // the device returns once that picture is finished.
  void cancel();

  // From any thread.
  [[nodiscard]] std::vector<StageTime> stage_times() const;

 private:
  struct Pipeline;
  std::unique_ptr<Pipeline> pipeline_;
};

}  // namespace cudah264

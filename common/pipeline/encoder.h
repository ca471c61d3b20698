// Frames in, packets out.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/control/settings/options.h"
#include "common/h264/headers/syntax.h"
#include "common/pipeline/image.h"

namespace cudah264 {

class Backend;

struct Frame {
  Image image;
  uint64_t id = 0;                      // The caller's; comes back in the packet.
  std::optional<int64_t> timestamp_ns;  // Rate control follows these.
  std::optional<int64_t> duration_ns;
  bool force_idr = false;
  RateTargets rate;
  Filters filters;
  h264::Sei sei;
};

struct Packet {
  uint64_t id = 0;
  int64_t display_index = 0;  // Counts submitted frames from 0.
  std::vector<uint8_t> data;  // One access unit.
  h264::SliceType type = h264::SliceType::I;
  bool idr = false;
  bool recovery_point = false;  // An intra refresh begins here.
  bool reference = true;
  double mean_qp = 0;
  SampleExtremes extremes{};            // Of a float image.
  std::array<double, 3> psnr{};         // Y, Cb, Cr, with Options::measure_psnr.
  std::vector<uint8_t> reconstruction;  // Cropped I420, with Options::keep_reconstruction.
};

// What follows from a set of options, known before anything is allocated.
struct StreamInfo {
  h264::Sequence sequence;             // With the least profile that holds the tools in use.
  int held_frames = 0;                 // How many later frames must come in before a frame can come out.
  int max_frames_in_flight = 0;        // submit() blocks beyond this.
  std::vector<std::string> overruled;  // A sentence for each option that could not be followed.
};

// Throws an Error where the options cannot be coded.
StreamInfo describe_stream(const Options& options);

struct StageTime {
  std::string name;
  double microseconds_per_frame = 0;
};

// One thread submits and another receives; or one thread does both, and keeps no more than
// max_frames_in_flight inside. After a failure, receive() delivers the packets that are whole and then throws
// the Error, as submit() does. The destructor drops what is in flight.
class Encoder {
 public:
  Encoder(const Options& options, std::unique_ptr<Backend> backend);
  ~Encoder();
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;

  // Blocks while the encoder is full. False after cancel().
  bool submit(Frame frame);
  // Codes every frame submitted so far without waiting for later ones. Does not block; more may follow.
  void release_held_frames();
  // Blocks for the next packet in decoding order. Empty after cancel().
  std::optional<Packet> receive();
  // Wakes submit() and receive() for good. From any thread. A receive() that is waiting for
  // the device returns once that picture is finished.
  void cancel();

  // From any thread.
  [[nodiscard]] std::vector<StageTime> stage_times() const;

 private:
  class Pipeline;
  std::unique_ptr<Pipeline> pipeline_;
};

}  // namespace cudah264

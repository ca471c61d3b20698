// One stream, as a caller sees it. It gives each frame its times and its key requests, and passes it to an
// Encoder. That lasts for one size and one set of options; the stream goes on from one Encoder to the next.
#pragma once

#include <array>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "common/control/time/timeline.h"
#include "common/pipeline/device_context.h"
#include "common/pipeline/encoder.h"
#include "common/pipeline/key_requests.h"
#include "common/pipeline/reconstruction_file.h"

namespace cudah264 {

// Methods throw an Error where they are called out of turn.
class Stream {
 public:
  enum class Role { Sender = 1, Receiver = 2, Both = 3 };

  // Makes a role one thread's for a scope. Throws where another thread has it.
  class Turn {
   public:
    Turn(Stream& stream, Role role);
    ~Turn();
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;

   private:
    Stream& stream_;
    int roles_;
  };

  struct Delivery {
    Packet packet;
    std::vector<uint64_t> key_requests;  // The ids of those that it serves.
  };

  struct Statistics {
    bool on_gpu = false;
    uint64_t frames = 0;
    uint64_t bytes = 0;
    double qp_sum = 0;
    std::array<uint64_t, 3> frames_sent{};  // By MemoryKind.
    std::vector<StageTime> stage_times;
  };

  // These take both roles.
  void open(Settings settings, const ExpectedInput& input, const std::shared_ptr<DeviceContext>& context,
            const std::string& recon_path);
  void stop();   // Drops what is in flight; the next open() begins afresh. Fails for no lack of memory.
  void reset();  // The same, and forgets the statistics and the reconstruction's file.

  // These are the sender's.
  bool wait_for_room(Deadline deadline);
  void send(Frame frame, const StatedTime& time, int64_t least_key_interval_ns);
  void drain();
  void finish();

  // These are the receiver's. There is no packet at the end, and where the deadline comes first.
  std::optional<Delivery> receive(Deadline deadline);
  [[nodiscard]] bool has_ended() const;

  // These are for any thread.
  void request_key_frame(std::optional<int64_t> time_ns, uint64_t id);
  void invalidate(int64_t first_lost_ns);
  void cancel();
  [[nodiscard]] Statistics statistics() const;

 private:
  Encoder& running();  // Throws where the stream is not open, or is cancelled.
  void end_encoder();
  Delivery deliver(Packet packet);

  // Whoever has both roles may change these.
  Settings settings_;
  const DeviceContext* context_ = nullptr;  // The encoder keeps it alive.
  RateMemory rate_;                         // What the last encoder left.

  // The receiver's.
  std::optional<ReconstructionFile> reconstruction_;
  int next_idr_pic_id_ = 0;
  std::exception_ptr receive_failure_;

  mutable std::mutex mutex_;  // Guards the rest, though a role's holder may read encoder_ without it.
  int roles_taken_ = 0;
  std::optional<Timeline> timeline_;
  KeyRequests key_requests_;
  std::optional<int64_t> latest_pts_ns_;  // Of the frames that have been sent.
  std::optional<int64_t> lost_from_ns_;   // For the next frame.
  Statistics statistics_;
  int64_t in_flight_ = 0;
  bool finished_ = false;
  bool cancelled_ = false;
  std::unique_ptr<Encoder> encoder_;
};

}  // namespace cudah264

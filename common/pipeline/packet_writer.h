// Turns the device's results into packets.
#pragma once

#include <memory>

#include "common/control/gop/planner.h"
#include "common/pipeline/backend.h"
#include "common/pipeline/encoder.h"
#include "common/support/worker_pool.h"

namespace cudah264 {

// Entropy-codes pictures that the device has finished, on any threads and any number at once.
class PacketWriter {
 public:
  explicit PacketWriter(const Settings& settings);

  // A picture that the stream is waiting for may take several threads, which costs more CPU time.
  Packet write(const PlannedPicture& planned, const CodedPicture& coded, WorkerPool& workers,
               bool awaited) const;

 private:
  struct Shared;

  [[nodiscard]] std::vector<uint8_t> write_unit(const h264::AccessUnit& unit,
                                                const h264::CodedMacroblocks& macroblocks,
                                                WorkerPool& workers, bool awaited) const;

  const Settings& settings_;
  std::shared_ptr<Shared> shared_;
};

}  // namespace cudah264

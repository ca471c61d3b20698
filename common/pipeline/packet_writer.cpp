#include "common/pipeline/packet_writer.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "common/pipeline/bands.h"
#include "common/support/process_wide.h"

namespace cudah264 {
namespace {

constexpr double kLosslessPsnr = 100;

double psnr(uint64_t squared_error, double samples) {
  return squared_error == 0 ? kLosslessPsnr
                            : 10 * std::log10(255.0 * 255.0 * samples / static_cast<double>(squared_error));
}

// A thread is worth waking for this many macroblocks and payload words, which cost about the same.
constexpr size_t kWorkPerThread = 2048;
constexpr size_t kBinsPerThread = 16384;  // The same with CABAC.
constexpr int kMostThreads = 12;

}  // namespace

// A picture that is the only one being written has idle threads to hurry it along. Among several, sharing one
// out would only add work. So the process needs one set of bands.
struct PacketWriter::Shared {
  std::atomic<int> writing = 0;
  Bands bands;
};

PacketWriter::PacketWriter(const Settings& settings) : settings_(settings), shared_(process_wide<Shared>()) {}

std::vector<uint8_t> PacketWriter::write_unit(const h264::AccessUnit& unit,
                                              const h264::CodedMacroblocks& macroblocks, WorkerPool& workers,
                                              bool awaited) const {
  const bool alone = shared_->writing++ == 0;
  const std::unique_ptr<Shared, void (*)(Shared*)> leaver(shared_.get(),
                                                          [](Shared* shared) { --shared->writing; });
  const auto worth =
      static_cast<int>((macroblocks.records.size() + macroblocks.payload.size()) / kWorkPerThread +
                       macroblocks.listed.bins.size() / kBinsPerThread);
  const int threads = std::min({worth, kMostThreads, workers.threads()});
  const h264::Sequence& sequence = settings_.stream.sequence;
  const h264::NalFormat format = settings_.options.nal_format;
  if (!awaited || !alone || threads < 2) return h264::write_access_unit(sequence, unit, macroblocks, format);
  return shared_->bands.write_access_unit(sequence, unit, macroblocks, format, workers, threads);
}

Packet PacketWriter::write(const PlannedPicture& planned, const CodedPicture& coded, WorkerPool& workers,
                           bool awaited) const {
  const Options& options = settings_.options;
  h264::AccessUnit unit = planned.unit;
  unit.header.qp = coded.slice_qp;

  Packet packet;
  packet.id = planned.id;
  packet.display_index = planned.display_index;
  packet.extremes = planned.extremes;
  packet.pts_ns = planned.pts_ns;
  packet.dts_ns = planned.dts_ns;
  packet.duration_ns = planned.duration_ns;
  packet.data = write_unit(unit, coded.macroblocks, workers, awaited);
  packet.type = unit.header.type;
  packet.idr = unit.header.idr;
  packet.recovery_point = unit.sei.recovery_frame_count.has_value();
  packet.reference = unit.header.nal_ref_idc != 0;
  packet.temporal_layer = planned.temporal_layer;
  packet.repairs = planned.repairs;
  packet.mean_qp = coded.mean_qp;
  packet.reconstruction.assign(coded.reconstruction.begin(), coded.reconstruction.end());
  if (options.measure_psnr) {
    for (int plane = 0; plane < 3; ++plane) {
      packet.psnr[plane] = psnr(coded.squared_errors[plane], options.format.plane_samples(plane));
    }
  }
  return packet;
}

}  // namespace cudah264

#include "cuda/stages/intake.h"

#include <algorithm>

namespace cudah264 {

Intake::Intake(const Settings& settings, Device& device)
    : settings_(settings),
      device_(device),
      geometry_(geometry_of(settings)),
      workers_(settings.options.threads),
      ingest_(device, workers_, settings.options.format),
      tally_(device.allocate<Tally<SourceTotals>>(1)),
      host_totals_(device.allocate_pinned<SourceTotals>(settings.stream.max_frames_in_flight)),
      queue_(device.make_queue(priority_ahead_of_coding(settings))) {
  queue_->clear(tally_.get(), sizeof(Tally<SourceTotals>));
}

SourceBuffers Intake::make_source() {
  SourceBuffers buffers;
  buffers.memory = Carver::allocate(device_, Memory::Device, [&](Carver& carver) {
    carver.add(buffers.samples, geometry_.source_bytes());
    carver.add(buffers.measures, geometry_.macroblocks());
    carver.add(buffers.importance, geometry_.macroblocks());
  });
  buffers.measured = device_.make_event();
  return buffers;
}

void Intake::stock(int pictures) {
  sources_.stock(pictures, [&] { return make_source(); });
}

SourceTotals* Intake::host_totals(const DevicePicture& picture) {
  return &host_totals_[picture.display_index() % settings_.stream.max_frames_in_flight];
}

PictureRef Intake::prepare(const Image& image, const Filters& filters, int64_t display_index) {
  auto picture = std::make_shared<StoredPicture>(display_index);
  picture->source = sources_.take([&] { return make_source(); });
  SourceBuffers& source = *picture->source;
  if (image.memory != MemoryKind::Pageable) source.image_owner = image.owner;
  uint8_t* samples = source.samples;
  picture->read_extremes = ingest_.run(
      image, filters, {{geometry_.luma(samples), geometry_.chroma(samples, 0), geometry_.chroma(samples, 1)}},
      *queue_);

  const BuildPyramid pyramid{geometry_, samples};
  queue_->launch(pyramid, pyramid.items());
  queue_->launch(MeasureSource{geometry_, samples, source.measures, tally_.get(), host_totals(*picture)},
                 groups_of(geometry_));
  queue_->record(*source.measured);
  return picture;
}

SourceStatistics Intake::wait_for_statistics(StoredPicture& picture) {
  picture.source->measured->wait();
  picture.measured = true;
  picture.source->image_owner.reset();
  const SourceTotals& totals = *host_totals(picture);
  SourceStatistics statistics;
  statistics.extremes = picture.read_extremes();
  statistics.intra_cost = static_cast<int64_t>(totals.intra_cost);
  for (size_t plane = 0; plane < 3; ++plane) {
    const int64_t samples = int64_t{geometry_.macroblocks()} * (plane == 0 ? 256 : 64);
    const int64_t fine_mean = static_cast<int64_t>(totals.sums[plane] << 20) / samples;
    statistics.mean[plane] = fine_mean >> 12;
    statistics.variance[plane] = std::max<int64_t>(
        0, static_cast<int64_t>(totals.squares[plane] << 16) / samples - (fine_mean * fine_mean >> 24));
  }
  return statistics;
}

}  // namespace cudah264

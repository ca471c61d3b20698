#include "cuda/stages/intake.h"

#include <algorithm>

#include "common/support/error.h"

namespace cudah264 {

namespace {

// The more, the smaller the pictures are.
constexpr int kMostInlets = 8;
constexpr int kLeastInlets = 2;
constexpr int kMacroblocksInInlets = 16'384;

// Each has memory of its own for a whole image, so a stream that is short of memory has fewer.
int inlet_count(const Settings& settings, int depth) {
  if (settings.stream.held_frames == 0) return 1;
  const int fitting =
      std::clamp(kMacroblocksInInlets / geometry_of(settings).macroblocks(), kLeastInlets, kMostInlets);
  return depth < settings.pictures_on_device ? std::min(fitting, depth) : fitting;
}

}  // namespace

Intake::Inlet::Inlet(const Settings& settings, Device& device, WorkerPool& workers)
    : reserve(device),
      ingest(reserve, workers, settings.options.format, settings.options.lossless),
      queue(device.make_queue(priority_ahead_of_coding(settings))) {}

Intake::Intake(const Settings& settings, const ExpectedInput& input, Device& device, int depth)
    : settings_(settings),
      device_(device),
      geometry_(geometry_of(settings)),
      workers_(settings.options.threads),
      input_(input),
      expected_(passage_of(input, settings.options, workers_)) {
  for (int i = 0; i < inlet_count(settings, depth); ++i) inlets_.emplace_back(settings, device, workers_);
  set_aside({.remembering = expected_.remembering, .plain = expected_.plain});
}

void Intake::stock(int pictures, StockOrder& order) {
  order.add(sources_, pictures, [this](Device& device) { return make_source(device); });
}

void Intake::set_aside(const Passage& passage) {
  for (Inlet& inlet : inlets_) {
    Blocks blocks = &inlet == &inlets_.front() ? passage.remembering : passage.plain;
    if (passage.upload_bytes > 0) blocks.push_back(passage.upload_bytes);
    inlet.reserve.hold(blocks);
  }
}

// The first image may need more than was expected, or somebody else may have taken the room for its upload.
void Intake::fit_inlets_to(const Image& first, const Filters& filters) {
  const bool alike = input_ == ExpectedInput{first.format, first.width, first.height, first.colour, filters};
  const Passage passage = alike ? Passage{upload_bytes_of(first), expected_.remembering, expected_.plain}
                                : passage_of(first, filters, settings_.options, workers_);
  const bool foreseen = alike && passage.upload_bytes <= expected_.upload_bytes;
  for (; inlets_.size() > 1; inlets_.pop_back()) {
    try {
      set_aside(passage);
      if (foreseen || device_.make_room(kDriverBytes)) return;
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::OutOfMemory) throw;
    }
  }
  set_aside(passage);
}

// The denoiser's and the deinterlacer's earlier pictures are in the first inlet, which also has to see the
// picture that ends their work.
Intake::Inlet& Intake::choose_inlet(const Image& image, const Filters& filters, int64_t display_index) {
  const bool remembers =
      filters.denoise > 0 || denoised_ || follows_fields_ || follows_fields(image, filters, false);
  return remembers ? inlets_.front() : inlets_[display_index % inlets_.size()];
}

SourceBuffers Intake::make_source(Device& device) const {
  SourceBuffers buffers;
  buffers.memory = Carver::allocate(device, Memory::Device, [&](Carver& carver) {
    carver.add(buffers.samples, geometry_.picture_bytes());
    carver.add(buffers.measures, geometry_.macroblocks());
    carver.add(buffers.importance, geometry_.macroblocks());
  });
  buffers.arrived = device.make_event();
  return buffers;
}

PictureRef Intake::prepare(const Image& image, const Filters& filters, int64_t display_index) {
  if (display_index == 0) fit_inlets_to(image, filters);
  auto picture = std::make_shared<StoredPicture>(display_index);
  picture->source = sources_.take([&] { return make_source(device_); });
  SourceBuffers& source = *picture->source;
  if (image.memory != MemoryKind::Pageable) source.image_owner = image.owner;
  uint8_t* samples = source.samples;
  Inlet& inlet = choose_inlet(image, filters, display_index);
  Queue& queue = *inlet.queue;
  picture->read_extremes = inlet.ingest.run(
      image, filters, {{geometry_.luma(samples), geometry_.chroma(samples, 0), geometry_.chroma(samples, 1)}},
      queue);
  denoised_ = filters.denoise > 0;
  follows_fields_ = follows_fields(image, filters, follows_fields_);
  queue.record(*source.arrived);
  return picture;
}

void Intake::release_image(StoredPicture& picture) {
  SourceBuffers& source = *picture.source;
  if (!source.image_owner) return;
  source.arrived->wait();
  source.image_owner.reset();
}

}  // namespace cudah264

// An Ingest is rehearsed on a device that does no work, so what it allocates is stated nowhere but in its own
// stages.
#include "cuda/stages/passage.h"

#include <array>

#include "cuda/device/buffers.h"
#include "cuda/stages/ingest.h"
#include "cuda/stages/pixel_layout.h"
#include "cuda/stages/upload.h"

namespace cudah264 {
namespace {

// Four floats.
constexpr ptrdiff_t kMostPixelBytes = 16;

class PassedEvent final : public Event {
 public:
  void wait() override {}
  bool passed() override { return true; }
};

class IdleQueue final : public Queue {
 public:
  void copy(void* /*to*/, const void* /*from*/, size_t /*bytes*/) override {}
  void copy_rows(void* /*to*/, size_t /*to_stride*/, const void* /*from*/, size_t /*from_stride*/,
                 size_t /*row_bytes*/, size_t /*rows*/) override {}
  void clear(void* /*memory*/, size_t /*bytes*/) override {}
  void record(Event& /*event*/) override {}
  void wait_for(Event& /*event*/) override {}
  void wait_for_stream(void* /*cu_stream*/) override {}
  void launch(const KernelEntry& /*entry*/, const void* /*kernel*/, int /*items*/) override {}
};

// Its memory is the host's, whose pages cost nothing while they are not touched.
class RehearsalDevice final : public Device {
 public:
  std::unique_ptr<Queue> make_queue(Priority /*priority*/) override { return std::make_unique<IdleQueue>(); }
  std::unique_ptr<Event> make_event() override { return std::make_unique<PassedEvent>(); }
  [[nodiscard]] std::vector<KernelTime> kernel_times() const override { return {}; }

  std::shared_ptr<void> allocate_bytes(size_t bytes, bool pinned) override {
    if (!pinned) blocks.push_back(bytes);
    return std::make_unique_for_overwrite<std::byte[]>(bytes);
  }

  Blocks blocks;
};

}  // namespace

size_t upload_bytes_of(const Image& image) {
  return image.memory == MemoryKind::Device ? 0 : uploaded_bytes(memory_of(image));
}

Passage passage_of(const Image& image, const Filters& filters, const Options& options, WorkerPool& workers) {
  Passage passage{.upload_bytes = upload_bytes_of(image)};
  Image uploaded = image;
  uploaded.memory = MemoryKind::Device;
  uploaded.field_order = FieldOrder::TopFirst;
  uploaded.regions = {{0, 0, image.width, image.height}};

  RehearsalDevice device;
  IdleQueue queue;
  const h264::VideoFormat& format = options.format;
  PictureBuffer coded;
  const Picture target = coded.reserve({format.width, format.height}, device, queue, subsampling_of(format));
  device.blocks.clear();

  // The filters that remember only add to what the other stages have taken.
  Ingest ingest(device, workers, format, options.lossless);
  ingest.run(uploaded, {.background_blur = filters.background_blur, .tone_map = filters.tone_map}, target,
             queue);
  passage.plain = device.blocks;
  ingest.run(uploaded, filters, target, queue);
  passage.remembering = device.blocks;
  return passage;
}

Passage passage_of(const ExpectedInput& input, const Options& options, WorkerPool& workers) {
  // Planes that do not interleave take the most.
  alignas(kMostPixelBytes) static constexpr std::array<uint8_t, 3 * kMostPixelBytes> kFirstPixels{};
  Image image{.format = input.format, .width = input.width, .height = input.height, .colour = input.colour};
  for (int plane = 0; plane < 3; ++plane) {
    image.planes[plane] = &kFirstPixels.at(plane * kMostPixelBytes);
    image.strides[plane] = input.width * kMostPixelBytes;
  }
  return passage_of(image, input.filters, options, workers);
}

void Reserve::hold(const Blocks& blocks) {
  Blocks missing;
  decltype(held_) wanted;
  for (const size_t bytes : blocks) {
    if (auto block = held_.extract(bytes)) {
      wanted.insert(std::move(block));
    } else {
      missing.push_back(bytes);
    }
  }
  held_ = std::move(wanted);
  for (const size_t bytes : missing) held_.emplace(bytes, device_.allocate_bytes(bytes, false));
}

std::shared_ptr<void> Reserve::allocate_bytes(size_t bytes, bool pinned) {
  if (pinned || !held_.contains(bytes)) return device_.allocate_bytes(bytes, pinned);
  return std::move(held_.extract(bytes).mapped());
}

}  // namespace cudah264

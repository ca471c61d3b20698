// The device memory that images pass through on their way in. It is found out, and taken, before they come.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "common/control/settings/options.h"
#include "common/pipeline/image.h"
#include "common/support/worker_pool.h"
#include "cuda/device/device.h"

namespace cudah264 {

// The bytes of each allocation.
using Blocks = std::vector<size_t>;

// What an Ingest allocates on the device for images like one, whichever of them are interlaced or have
// regions.
struct Passage {
  size_t upload_bytes = 0;  // None for an image that is on the device already.
  Blocks remembering;       // The rest, in the Ingest that denoises and deinterlaces,
  Blocks plain;             // and in any other.
};

// Passage::upload_bytes alone, which is quick to tell.
size_t upload_bytes_of(const Image& image);

// Reads no pixels. Throws an Error where the image cannot be one of its format and size.
Passage passage_of(const Image& image, const Filters& filters, const Options& options, WorkerPool& workers);

// The same for images in host memory, of which only the format, the size and the colour are known.
Passage passage_of(const ExpectedInput& input, const Options& options, WorkerPool& workers);

// A view of a device, for one thread, whose allocations come from blocks that were taken ahead.
class Reserve final : public Device {
 public:
  explicit Reserve(Device& device) : device_(device) {}

  // Takes those that it does not hold yet, and lets go of any others.
  void hold(const Blocks& blocks);

  std::unique_ptr<Queue> make_queue(Priority priority) override { return device_.make_queue(priority); }
  std::unique_ptr<Event> make_event() override { return device_.make_event(); }
  [[nodiscard]] std::vector<KernelTime> kernel_times() const override { return device_.kernel_times(); }
  std::shared_ptr<void> allocate_bytes(size_t bytes, bool pinned) override;

 private:
  Device& device_;
  std::multimap<size_t, std::shared_ptr<void>> held_;
};

}  // namespace cudah264

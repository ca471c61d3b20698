// Which GPU and context, or the CPU, an element works on.
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "cuda/backends.h"
#include "gst/memory/cuda_memory.h"
#include "gst/properties/settings.h"

namespace cudah264::gst {

struct Place {
  std::shared_ptr<DeviceContext> context;  // Null while the element is in NULL.
  std::optional<CudaContext> shared;       // Where `context` is the pipeline's, not the device's primary one.
};

// Any thread may call.
class Placement {
 public:
  explicit Placement(GstElement* element) : element_(element) {}

  // From now on open() takes this one, whatever the settings say.
  void supply(std::shared_ptr<DeviceContext> context);

  // Throws an Error where the settings insist on a GPU that is not there.
  void open(const Settings& settings);
  void close();

  [[nodiscard]] Place current() const;
  [[nodiscard]] bool takes_cuda_memory(const Settings& settings) const;

  // Whether the settings let the element work in that context.
  [[nodiscard]] bool may_use(const CudaContext& context) const;
  void move_to(const CudaContext& context);

 private:
  [[nodiscard]] Place find_gpu(int device_id) const;
  [[nodiscard]] Place choose(const Settings& settings) const;

  GstElement* element_;
  mutable std::mutex mutex_;
  std::shared_ptr<DeviceContext> supplied_;
  Place place_;
  int device_id_ = -1;
};

}  // namespace cudah264::gst

// Which GPU and context, or the CPU, an element works on.
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "gst/library.h"
#include "gst/memory/cuda_memory.h"
#include "gst/properties/properties.h"

namespace cudah264::gst {

struct ChosenDevice {
  DeviceHandle handle;  // Null while the element is in NULL.
  bool is_gpu = false;
  std::optional<CudaContext> shared;  // Where the context is the pipeline's, not the device's primary one.
};

// Any thread may call.
class Placement {
 public:
  explicit Placement(GstElement* element) : element_(element) {}

  // From now on open() takes this one, whatever the properties say.
  void supply(DeviceHandle device);

  // Throws a Failure where the properties insist on a GPU that is not there.
  void open(const PropertySnapshot& properties, cudah264_encoder* encoder);
  void close();

  [[nodiscard]] ChosenDevice current() const;
  // Of the device that it has, or had last.
  [[nodiscard]] std::optional<cudah264_device_info> description() const;
  [[nodiscard]] bool takes_cuda_memory(const PropertySnapshot& properties) const;

  // Whether the properties let the element work in that context.
  [[nodiscard]] bool may_use(const CudaContext& context) const;
  void move_to(const CudaContext& context);

 private:
  [[nodiscard]] ChosenDevice choose(const PropertySnapshot& properties, cudah264_encoder* encoder) const;
  void adopt(ChosenDevice device);

  GstElement* element_;
  mutable std::mutex mutex_;
  DeviceHandle supplied_;
  ChosenDevice chosen_;
  std::optional<cudah264_device_info> description_;
  int device_id_ = -1;
};

}  // namespace cudah264::gst

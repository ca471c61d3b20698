// A Device whose queues only write their work down, as jobs for a dispatcher that many devices share.
#pragma once

#include <memory>

#include "cuda/device/dispatcher.h"

namespace cudah264 {

// Memory is left to the class that derives from it.
class DispatchedDevice : public Device {
 public:
  explicit DispatchedDevice(std::shared_ptr<Dispatcher> dispatcher) : dispatcher_(std::move(dispatcher)) {}

  std::unique_ptr<Queue> make_queue(Priority priority) final;
  std::unique_ptr<Event> make_event() final;
  [[nodiscard]] std::vector<KernelTime> kernel_times() const final;

 private:
  std::shared_ptr<Dispatcher> dispatcher_;
  std::shared_ptr<TimeAccount> account_ = std::make_shared<TimeAccount>();
};

}  // namespace cudah264

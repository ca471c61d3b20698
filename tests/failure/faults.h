// Failures on demand: of a device's calls, and of the host's allocations.
#pragma once

#include <atomic>
#include <memory>

#include "common/pipeline/device_context.h"

namespace cudah264::test {

inline constexpr const char* kInjectedCause = "an injected failure";

// Counts occasions from 0, on any thread, and strikes at one.
class Fault {
 public:
  enum class Kind {
    DeviceCall,  // Allocations included.
    LostDevice,  // That call and all after it.
    HostAllocation,
  };

  Fault(Kind kind, int occasion) : kind_(kind), remaining_(occasion) {}

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool has_struck() const { return remaining_ < 0; }
  bool strikes() {
    const int remaining = remaining_--;
    return remaining == 0 || (remaining < 0 && kind_ == Kind::LostDevice);
  }

  // It struck an allocation. Ordinary memory can stand in for a pinned frame, and an encoder that is opening
  // tries again with less.
  std::atomic<bool> struck_allocation = false;

 private:
  Kind kind_;
  std::atomic<int> remaining_;
};

// `context`, but for the calls at which `fault` strikes, which throw an Error.
std::shared_ptr<DeviceContext> with_fault(std::shared_ptr<DeviceContext> context, Fault& fault);

// While one exists, operator new throws std::bad_alloc where its fault strikes.
class FailingAllocations {
 public:
  explicit FailingAllocations(Fault& fault);
  ~FailingAllocations();
  FailingAllocations(const FailingAllocations&) = delete;
  FailingAllocations& operator=(const FailingAllocations&) = delete;
};

}  // namespace cudah264::test

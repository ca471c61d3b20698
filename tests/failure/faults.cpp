#include "tests/failure/faults.h"

#include <cstdlib>
#include <new>

#include "common/support/error.h"
#include "cuda/device/device.h"

namespace cudah264::test {
namespace {

std::atomic<Fault*> allocation_fault = nullptr;

// Stands before an object of a device.
template <class Interface, class Owner = std::unique_ptr<Interface>>
class Faulty : public Interface {
 public:
  Faulty(Owner real, Fault& fault) : real(std::move(real)), fault(fault) {}

  // For one call.
  [[nodiscard]] Interface& pass(Error::Kind kind = Error::Kind::Device) const {
    if (fault.kind() == Fault::Kind::HostAllocation || !fault.strikes()) return *real;
    if (kind == Error::Kind::OutOfMemory) fault.struck_allocation = true;
    throw Error(kind, kInjectedCause);
  }

  Owner real;
  Fault& fault;
};

class FaultyEvent final : public Faulty<Event> {
 public:
  using Faulty::Faulty;
  void wait() override { pass().wait(); }
  bool passed() override { return pass().passed(); }
};

class FaultyQueue final : public Faulty<Queue> {
 public:
  using Faulty::Faulty;
  void copy(void* to, const void* from, size_t bytes) override { pass().copy(to, from, bytes); }
  void copy_rows(void* to, size_t to_stride, const void* from, size_t from_stride, size_t row_bytes,
                 size_t rows) override {
    pass().copy_rows(to, to_stride, from, from_stride, row_bytes, rows);
  }
  void clear(void* memory, size_t bytes) override { pass().clear(memory, bytes); }
  void record(Event& event) override { pass().record(*static_cast<FaultyEvent&>(event).real); }
  void mark(Event& event) override { pass().mark(*static_cast<FaultyEvent&>(event).real); }
  void wait_for(Event& event) override { pass().wait_for(*static_cast<FaultyEvent&>(event).real); }
  void wait_for_stream(void* cu_stream) override { pass().wait_for_stream(cu_stream); }
  void launch(const KernelEntry& entry, const void* kernel, int items) override {
    pass().launch(entry, kernel, items);
  }
};

class FaultyDevice final : public Faulty<Device> {
 public:
  using Faulty::Faulty;
  std::unique_ptr<Queue> make_queue(Priority priority) override {
    return std::make_unique<FaultyQueue>(pass().make_queue(priority), fault);
  }
  std::unique_ptr<Event> make_event() override {
    return std::make_unique<FaultyEvent>(pass().make_event(), fault);
  }
  [[nodiscard]] std::vector<KernelTime> kernel_times() const override { return real->kernel_times(); }
  std::shared_ptr<void> allocate_bytes(size_t bytes, bool pinned) override {
    return pass(Error::Kind::OutOfMemory).allocate_bytes(bytes, pinned);
  }
};

class FaultyContext final : public Faulty<DeviceContext, std::shared_ptr<DeviceContext>> {
 public:
  using Faulty::Faulty;
  [[nodiscard]] bool is_gpu() const override { return real->is_gpu(); }
  [[nodiscard]] std::string name() const override { return real->name(); }
  std::shared_ptr<uint8_t> allocate_pinned(size_t bytes) override {
    return pass(Error::Kind::OutOfMemory).allocate_pinned(bytes);
  }
  std::unique_ptr<Device> open(int threads) override {
    return std::make_unique<FaultyDevice>(pass().open(threads), fault);
  }
};

}  // namespace

std::shared_ptr<DeviceContext> with_fault(std::shared_ptr<DeviceContext> context, Fault& fault) {
  return std::make_shared<FaultyContext>(std::move(context), fault);
}

FailingAllocations::FailingAllocations(Fault& fault) {
  if (fault.kind() == Fault::Kind::HostAllocation) allocation_fault = &fault;
}
FailingAllocations::~FailingAllocations() { allocation_fault = nullptr; }

}  // namespace cudah264::test

void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  cudah264::test::Fault* fault = cudah264::test::allocation_fault;
  return fault != nullptr && fault->strikes() ? nullptr : std::malloc(bytes);
}

void* operator new(size_t bytes) {
  void* memory = operator new(bytes, std::nothrow);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

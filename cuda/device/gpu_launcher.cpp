#include "cuda/device/gpu_launcher.h"

#include <map>
#include <string>

namespace cudah264 {
namespace {

// Timed work costs the host several times as much. A prime keeps out of step with patterns of picture types.
constexpr int kTimingPeriod = 31;

}  // namespace

Launcher::Launcher(std::shared_ptr<GpuContext> context, bool serial)
    : context_(std::move(context)), serial_(serial), copies_(*context_) {}

Launcher::Kernel& Launcher::find(const KernelEntry& entry) {
  const std::lock_guard lock(kernels_mutex_);
  return kernels_.try_emplace(&entry, *context_, entry).first->second;
}

bool Launcher::is_timed(int64_t count) const { return serial_ || count % kTimingPeriod == 0; }

std::vector<KernelTime> Launcher::times() {
  const GpuContext::Current current(*context_);
  std::map<std::string, double> by_name;
  if (const double microseconds = copies_.microseconds(); microseconds > 0) by_name["copy"] = microseconds;
  const std::lock_guard lock(kernels_mutex_);
  for (auto& [entry, kernel] : kernels_) by_name[entry->name] += kernel.timer.microseconds();
  std::vector<KernelTime> times;
  times.reserve(by_name.size());
  for (const auto& [name, microseconds] : by_name) times.push_back({name, microseconds});
  return times;
}

}  // namespace cudah264

// A fixture for tests that run on the CPU, in a shuffled order, and on the GPU where there is one.
#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>

#include "common/pipeline/device_context.h"

namespace cudah264 {

// Held for the whole run, since making a context is slow.
inline std::shared_ptr<DeviceContext> test_gpu() {
  static const std::shared_ptr<DeviceContext> context = retain_gpu(0);
  return context;
}

class OnEachBackend : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "Gpu" && usable_gpus() == 0) GTEST_SKIP() << "no GPU";
  }
  static std::shared_ptr<DeviceContext> context() { return GetParam() == "Gpu" ? test_gpu() : use_cpu(7); }
};

#define RUN_ON_EACH_BACKEND(Suite)                                 \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values("Cpu", "Gpu"), \
                           [](const auto& test) { return test.param; })

}  // namespace cudah264

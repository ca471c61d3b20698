#include "cuda/device/device.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <numeric>
#include <span>
#include <thread>

#include "common/support/error.h"
#include "cuda/device/buffers.h"
#include "cuda/kernels/ingest/convert.h"
#include "cuda/warp/warp.h"
#include "tests/cuda/on_each_backend.h"

#ifdef CUDAH264_HAVE_CUDA
#include <dlfcn.h>

#include "cuda/device/driver.h"
#endif

namespace cudah264 {
namespace {

using testing::ElementsAre;
using testing::ThrowsMessage;

using DeviceTest = OnEachBackend;
RUN_ON_EACH_BACKEND(DeviceTest);

TEST_P(DeviceTest, QueuesCopyAndClearInTheOrderOfTheirEvents) {
  const auto device = context()->open(2);
  const auto host = device->allocate_pinned<uint8_t>(8);
  const auto back = device->allocate_pinned<uint8_t>(6);
  const auto memory = device->allocate<uint8_t>(8);
  const auto first = device->make_queue(Priority::Normal);
  const auto second = device->make_queue(Priority::Urgent);
  const auto event = device->make_event();
  EXPECT_TRUE(event->passed());
  std::iota(host.get(), host.get() + 8, 1);

  first->copy(memory.get(), host.get(), 8);
  first->clear(memory.get() + 1, 1);
  first->record(*event);
  second->wait_for(*event);
  second->wait_for_stream(nullptr);
  second->copy_rows(back.get(), 3, memory.get(), 4, 3, 2);
  second->record(*event);
  event->wait();

  EXPECT_TRUE(event->passed());
  EXPECT_THAT(std::span(back.get(), 6), ElementsAre(1, 0, 3, 5, 6, 7));
  EXPECT_THAT(device->kernel_times(), ElementsAre(testing::Field(&KernelTime::name, "copy")));
}

constexpr int kFillBytes = 512;

// Sets the first 256 of kFillBytes to `value`.
Convert fill(uint8_t* samples, int value) {
  const Component constant{
      .origin = samples + kFillBytes - 1, .size = {1, 1}, .pixel_bytes = 1, .bias = value << 16};
  return {{constant, constant, constant},
          {16, 16},
          {{{samples, 16, 16, 16}, {samples + 256, 16, 8, 8}, {samples + 384, 16, 8, 8}}}};
}

TEST_P(DeviceTest, EachRepeatOfARunOfKernelsHasItsOwnArgumentsAndKeepsItsOrder) {
  constexpr size_t kRuns = 100;
  const auto device = context()->open(1);
  const auto samples = device->allocate_pinned<uint8_t>(kRuns * kFillBytes);
  const auto queue = device->make_queue(Priority::Normal);
  const auto event = device->make_event();
  for (size_t run = 0; run < kRuns; ++run) {
    for (const int value : {255, 254, 253, static_cast<int>(run)}) {
      const Convert kernel = fill(&samples[run * kFillBytes], value);
      queue->launch(kernel, kernel.items());
    }
    queue->record(*event);
  }
  event->wait();
  for (size_t run = 0; run < kRuns; ++run)
    EXPECT_THAT(std::span(&samples[run * kFillBytes], 256), testing::Each(run));
}

TEST_P(DeviceTest, AllocationsAreAlignedApartAndOutliveTheDevice) {
  std::vector<std::shared_ptr<uint8_t[]>> blocks;
  constexpr size_t kBytes = 300'001;
  for (auto device = context()->open(1); blocks.size() < 20;) {
    blocks.push_back(device->allocate_pinned<uint8_t>(kBytes));
    std::fill_n(blocks.back().get(), kBytes, blocks.size() - 1);
  }
  for (size_t i = 0; i < blocks.size(); ++i) {
    EXPECT_EQ(reinterpret_cast<uintptr_t>(blocks[i].get()) % 256, 0U);
    EXPECT_EQ(std::count(blocks[i].get(), blocks[i].get() + kBytes, i), kBytes);
  }
}

TEST_P(DeviceTest, ExhaustedMemoryIsAnErrorThatLeavesTheDeviceUsable) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "sanitizers end the process at such a size";
#endif
  const auto device = context()->open(1);
  EXPECT_THAT([&] { device->allocate<uint8_t>(size_t{1} << 56); },
              testing::Throws<Error>(testing::Property(&Error::kind, Error::Kind::OutOfMemory)));
  EXPECT_NE(device->allocate<uint8_t>(256), nullptr);
}

TEST(Gpus, OneThatIsNotThereIsRefusedWithTheCause) {
  EXPECT_THAT([] { retain_gpu(usable_gpus()); },
              ThrowsMessage<Error>(testing::ContainsRegex("no usable GPU: .*(driver|no CUDA code)")));
}

struct Visits {
  std::vector<int>* order;
  std::atomic<int>* disordered;
};

std::pair<std::vector<int>, int> visit(uint32_t seed) {
  const KernelEntry entry{"visit",
                          sizeof(Visits),
                          [](const void* kernel, int item) {
                            static_cast<const Visits*>(kernel)->order->push_back(item);
                            *static_cast<const Visits*>(kernel)->disordered += disorder != 0 ? 1 : 0;
                          },
                          {}};
  std::vector<int> order;
  std::atomic<int> disordered = 0;
  const Visits visits{&order, &disordered};
  use_cpu(seed)->open(1)->make_queue(Priority::Normal)->launch(entry, &visits, 101);
  return {order, disordered};
}

TEST(CpuDevice, ASeedShufflesItemsAndLanes) {
  std::vector<int> natural(101);
  std::iota(natural.begin(), natural.end(), 0);
  EXPECT_EQ(visit(0), std::pair(natural, 0));
  const auto [order, disordered] = visit(5);
  EXPECT_NE(order, natural);
  EXPECT_TRUE(std::ranges::is_permutation(order, natural));
  EXPECT_EQ(disordered, 101);
}

#ifdef CUDAH264_HAVE_CUDA
TEST(Gpus, KernelsRunInSomeoneElsesContextAndLeaveNoneCurrent) {
  if (usable_gpus() == 0) GTEST_SKIP() << "no GPU";
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  const auto create =
      reinterpret_cast<CUresult (*)(CUcontext*, unsigned, CUdevice)>(dlsym(library, "cuCtxCreate_v2"));
  const auto destroy = reinterpret_cast<CUresult (*)(CUcontext)>(dlsym(library, "cuCtxDestroy_v2"));
  const auto get_current = reinterpret_cast<CUresult (*)(CUcontext*)>(dlsym(library, "cuCtxGetCurrent"));
  CUcontext before = nullptr;
  get_current(&before);
  CUcontext foreign = nullptr;
  ASSERT_EQ(create(&foreign, 0, 0), CUDA_SUCCESS);
  driver().cuCtxPopCurrent(&foreign);

  const auto device = share_gpu(foreign, {foreign, destroy})->open(1);
  const auto samples = device->allocate_pinned<uint8_t>(kFillBytes);
  const Convert kernel = fill(samples.get(), 77);
  const auto queue = device->make_queue(Priority::Normal);
  queue->launch(kernel, kernel.items());
  wait_until_idle(*device, *queue);

  EXPECT_THAT(std::span(samples.get(), 256), testing::Each(77));
  CUcontext after = nullptr;
  get_current(&after);
  EXPECT_EQ(after, before);
}

size_t free_gpu_bytes() {
  size_t free = 0;
  size_t total = 0;
  EXPECT_EQ(cudaMemGetInfo(&free, &total), cudaSuccess);
  return free;
}

TEST(Gpus, MemoryIsKeptForTheNextDeviceUntilItIsFreed) {
  if (usable_gpus() == 0) GTEST_SKIP() << "no GPU";
  constexpr size_t kBytes = size_t{200} << 20;
  const auto allocate = [] { return retain_gpu(0)->open(1)->allocate<uint8_t>(kBytes).get(); };
  const uint8_t* first = allocate();
  const size_t while_kept = free_gpu_bytes();
  EXPECT_EQ(allocate(), first);
  free_kept();
  EXPECT_GE(free_gpu_bytes(), while_kept + kBytes);
}

bool fills_on_a_new_device() {
  const auto device = retain_gpu(0)->open(1);
  const auto samples = device->allocate_pinned<uint8_t>(kFillBytes);
  const Convert kernel = fill(samples.get(), 77);
  const auto queue = device->make_queue(Priority::Normal);
  queue->launch(kernel, kernel.items());
  wait_until_idle(*device, *queue);
  return samples[0] == 77;
}

// In a process of its own, since a reset would take the other tests' context away.
TEST(GpusDeathTest, WhatIsKeptIsForgottenWhenTheApplicationResetsTheDevice) {
  if (usable_gpus() == 0) GTEST_SKIP() << "no GPU";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [] {
    const bool again = fills_on_a_new_device() && cudaDeviceReset() == cudaSuccess && fills_on_a_new_device();
    const bool reset = cudaDeviceReset() == cudaSuccess;
    free_kept();
    _exit(again && reset && fills_on_a_new_device() ? 0 : 1);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

TEST(Gpus, WorkGoesOnWhileAnotherThreadCapturesAGraph) {
  if (usable_gpus() == 0) GTEST_SKIP() << "no GPU";
  const auto context = retain_gpu(0);
  cudaStream_t stream = nullptr;
  ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
  ASSERT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaSuccess);

  const auto work = [&] {
    const auto device = context->open(1);
    const auto samples = device->allocate<uint8_t>(kFillBytes);
    const auto queue = device->make_queue(Priority::Normal);
    const Convert kernel = fill(samples.get(), 1);
    queue->launch(kernel, kernel.items());
    wait_until_idle(*device, *queue);
  };
  std::thread([&] { EXPECT_NO_THROW(work()); }).join();

  cudaGraph_t graph = nullptr;
  EXPECT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
  cudaGraphDestroy(graph);
  cudaStreamDestroy(stream);
}
#endif

}  // namespace
}  // namespace cudah264

#include "common/support/worker_pool.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <latch>
#include <numeric>
#include <thread>
#include <vector>

#include "common/support/cpu_quota.h"

namespace cudah264 {
namespace {

namespace fs = std::filesystem;

TEST(WorkerPool, OneThreadRunsJobsInOrderAndTheDestructorWaits) {
  std::vector<int> order;
  {
    WorkerPool wide(4);
    WorkerPool pool(1);
    for (int i = 0; i < 200; ++i) pool.post([&order, i] { order.push_back(i); });
  }
  std::vector<int> expected(200);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(order, expected);
}

TEST(WorkerPool, RunsAsManyJobsAtOnceAsAskedAndNoMore) {
  std::atomic<int> running = 0;
  std::atomic<int> excess = 0;
  std::latch together(3);
  {
    WorkerPool wide(8);
    WorkerPool pool(3);
    for (int i = 0; i < 30; ++i) {
      pool.post([&, i] {
        if (++running > 3) ++excess;
        if (i < 3) together.arrive_and_wait();
        std::this_thread::sleep_for(std::chrono::microseconds(300));
        --running;
      });
    }
  }
  EXPECT_EQ(excess, 0);
}

TEST(WorkerPool, AJobOnTheCallersThreadTakesThePlaceOfOneOfThePools) {
  std::vector<int> order;
  {
    WorkerPool pool(1);
    EXPECT_TRUE(pool.try_here([&] {
      EXPECT_FALSE(pool.try_here([&] { order.push_back(0); }));
      pool.post([&] { order.push_back(2); });
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      order.push_back(1);
    }));
  }
  EXPECT_EQ(order, (std::vector{1, 2}));
}

TEST(WorkerPool, ALoopEndsWhileEveryThreadIsBusy) {
  std::latch release(1);
  WorkerPool pool(usable_cpus() + 1);
  for (int i = 0; i < pool.threads(); ++i) pool.post([&] { release.wait(); });
  std::vector<int> calls(100);
  pool.for_each(100, [&](int i) { ++calls[i]; });
  release.count_down();
  EXPECT_THAT(calls, testing::Each(1));
}

TEST(WorkerPool, ALoopRunsOnSeveralThreads) {
  WorkerPool pool(3);
  for (int round = 0; round < 50; ++round) {
    std::array<std::thread::id, 3> threads;
    std::latch together(3);
    pool.for_each(3, [&](int i) {
      threads[i] = std::this_thread::get_id();
      together.arrive_and_wait();
    });
    ASSERT_THAT(threads, testing::Contains(std::this_thread::get_id()).Times(1));
  }
}

TEST(WorkerPool, LoopsNestInJobsOfSharesThatComeAndGo) {
  std::atomic<int> total = 0;
  {
    std::vector<std::jthread> users;
    for (int user = 0; user < 4; ++user) {
      users.emplace_back([&] {
        for (int round = 0; round < 25; ++round) {
          WorkerPool pool(3);
          for (int job = 0; job < 4; ++job) pool.post([&] { pool.for_each(10, [&](int i) { total += i; }); });
        }
      });
    }
  }
  EXPECT_EQ(total, 4 * 25 * 4 * 45);
}

class CpuQuota : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(root_); }

  void write(const fs::path& name, const std::string& text) {
    fs::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name) << text << '\n';
  }
  std::optional<int> quota() { return cpu_quota(root_ / "membership", root_); }

 private:
  fs::path root_ = fs::temp_directory_path() / ("cudah264-cgroup-" + std::to_string(getpid()));
};

TEST_F(CpuQuota, IsTheTightestAmongAGroupAndItsAncestors) {
  write("membership", "0::/pod/container");
  write("pod/container/cpu.max", "max 100000");
  EXPECT_EQ(quota(), std::nullopt);
  write("cpu.max", "800000 100000");
  write("pod/cpu.max", "250000 100000");
  EXPECT_EQ(quota(), 3);
}

TEST_F(CpuQuota, IsReadFromVersionOneInAContainer) {
  write("membership", "5:cpuset:/docker/a\n4:cpu,cpuacct:/docker/a");
  write("cpu,cpuacct/cpu.cfs_period_us", "100000");
  write("cpu,cpuacct/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(quota(), std::nullopt);
  write("cpu,cpuacct/cpu.cfs_quota_us", "50000");
  EXPECT_EQ(quota(), 1);
}

}  // namespace
}  // namespace cudah264

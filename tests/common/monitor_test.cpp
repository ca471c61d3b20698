#include "common/support/monitor.h"

#include <gtest/gtest.h>

#include <thread>
#include <vector>

namespace cudah264 {
namespace {

Deadline in_milliseconds(int count) {
  return std::chrono::steady_clock::now() + std::chrono::milliseconds(count);
}

// No thread lets go of the monitor but by waiting, so each is woken by one that is going to sleep.
TEST(Monitor, ThreadsTakeTurnsWithoutSignalling) {
  constexpr int kThreads = 3;
  constexpr int kTurns = 300;
  Monitor monitor;
  int turn = 0;
  const Deadline deadline = in_milliseconds(120'000);
  {
    std::vector<std::jthread> threads;
    for (int first = 0; first < kThreads; ++first) {
      threads.emplace_back([&, first] {
        Monitor::Lock lock(monitor);
        for (int mine = first; mine < kTurns && lock.wait([&] { return turn == mine; }, deadline);
             mine += kThreads)
          ++turn;
      });
    }
  }
  EXPECT_EQ(turn, kTurns);
  EXPECT_LT(std::chrono::steady_clock::now(), deadline);
}

TEST(Monitor, AWaitEndsAtItsDeadlineAndSaysWhetherTheConditionHolds) {
  Monitor monitor;
  Monitor::Lock lock(monitor);
  const Deadline deadline = in_milliseconds(5);
  EXPECT_FALSE(lock.wait([] { return false; }, deadline));
  EXPECT_GE(std::chrono::steady_clock::now(), deadline);
  EXPECT_TRUE(lock.wait([] { return true; }, deadline));
}

}  // namespace
}  // namespace cudah264

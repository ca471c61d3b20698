// The work that a queue has been given from one record() to the next.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <exception>
#include <memory>
#include <vector>

#include "cuda/device/hardware.h"
#include "cuda/device/time_account.h"

namespace cudah264 {

struct Job;

// Where an event stands: after so many of a job's steps. With no job, it has passed.
struct Point {
  std::shared_ptr<Job> job;
  size_t steps = 0;
};

struct Step {
  enum class Kind { Launch, Copy, Clear, Mark };

  Kind kind;
  const KernelEntry* entry = nullptr;
  size_t argument_offset = 0;
  int items = 1;
  Transfer transfer{};

  // What its time is counted as, or null.
  [[nodiscard]] const char* name() const {
    return kind == Kind::Launch ? entry->name : kind == Kind::Copy ? "copy" : nullptr;
  }
};

struct Job {
  // The step with this number does not start until the point has passed.
  struct Need {
    Point point;
    size_t step;
  };
  enum class State { Waiting, Sending, Running, Done };

  const Queue* queue = nullptr;
  Priority priority = Priority::Normal;
  std::vector<Step> steps;
  std::vector<std::byte> arguments;
  std::vector<Need> needs;      // In the order of their steps.
  std::shared_ptr<Fence> gate;  // In someone else's stream. No step starts until it has passed.
  std::shared_ptr<TimeAccount> account;
  bool timed = false;

  // These are the dispatcher's, behind its lock.
  State state = State::Waiting;
  int64_t turn = 0;  // The lowest goes first.
  int holds = 0;     // Work on the host that has to end before any step starts.
  int channel = 0;
  bool awaited = false;  // A thread sleeps on `done`.
  bool gate_watched = false;
  std::condition_variable done;
  std::exception_ptr failure;
};

}  // namespace cudah264

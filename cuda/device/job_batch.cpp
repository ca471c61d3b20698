#include "cuda/device/job_batch.h"

#include <algorithm>

namespace cudah264 {

bool JobBatch::alike(const Job& a, const Job& b) {
  return a.priority == b.priority && std::ranges::equal(a.steps, b.steps, [](const Step& x, const Step& y) {
           return x.kind == y.kind && x.entry == y.entry;
         });
}

int JobBatch::capacity(const Job& job) {
  int most = kMostBatched;
  for (const Step& step : job.steps) {
    if (step.entry != nullptr && step.entry->wavefront)
      most = std::min(most, most_batched(step.entry->argument_bytes));
  }
  return most;
}

void JobBatch::fail_all() {
  for (std::exception_ptr& failure : failures) {
    if (!failure) failure = std::current_exception();
  }
}

void JobBatch::send(Hardware& hardware, int channel, bool time_all) {
  const bool timed = time_all || std::ranges::any_of(jobs, [](const auto& job) { return job->timed; });
  const auto fill = [&](Channel& lent) {
    try {
      send_steps(lent, timed);
    } catch (...) {
      fail_all();
    }
    // Even after a failure, since the steps before it use the jobs' memory.
    end_ = lent.record(Fence::Use::Sleep);
  };
  try {
    hardware.use_channel(channel, jobs.front()->priority, std::cref(fill));
  } catch (...) {
    fail_all();
  }
}

void JobBatch::send_steps(Channel& channel, bool timed) {
  const std::vector<Step>& steps = jobs.front()->steps;
  auto wait = waits.begin();
  for (size_t step = 0; step <= steps.size(); ++step) {
    const bool waited = wait != waits.end() && wait->step == step;
    for (; wait != waits.end() && wait->step == step; ++wait) channel.wait_for(*wait->fence);
    if (step == steps.size()) break;
    if (!timed || steps[step].name() == nullptr) {
      send_step(channel, step);
      continue;
    }
    const bool follows_a_span = !waited && !spans_.empty() && spans_.back().step + 1 == step;
    std::shared_ptr<Fence> start = follows_a_span ? spans_.back().stop : channel.record(Fence::Use::Time);
    send_step(channel, step);
    spans_.push_back({step, std::move(start), channel.record(Fence::Use::Time)});
  }
}

void JobBatch::send_step(Channel& channel, size_t step) {
  const Step& model = jobs.front()->steps[step];
  if (model.kind == Step::Kind::Mark) {
    marks_.emplace_back(step + 1, channel.record(Fence::Use::Order));
    return;
  }
  std::array<Launch, kMostBatched> launches{};
  size_t count = 0;
  auto* failure = failures.data();
  for (const std::shared_ptr<Job>& job : jobs) {
    std::exception_ptr& own_failure = *failure++;
    if (own_failure) continue;
    const Step& own = job->steps[step];
    if (own.kind == Step::Kind::Launch) {
      launches.at(count++) = {&job->arguments[own.argument_offset], own.items};
      continue;
    }
    // A copy may be refused for its caller's addresses, which is no concern of the other jobs.
    try {
      channel.transfer(own.transfer);
    } catch (...) {
      own_failure = std::current_exception();
    }
  }
  for (size_t first = 0; first < count;) {
    const size_t taken = std::min<size_t>(count - first, most_batched(model.entry->argument_bytes));
    channel.launch(*model.entry, std::span(launches).subspan(first, taken));
    first += taken;
  }
}

void JobBatch::share_out_time(const Span& span) const {
  double items = 0;
  for (const std::shared_ptr<Job>& job : jobs) items += job->steps[span.step].items;
  const double microseconds = span.stop->microseconds_since(*span.start);
  for (const std::shared_ptr<Job>& job : jobs) {
    const Step& step = job->steps[span.step];
    job->account->add_sample(step.name(), microseconds * step.items / items);
  }
}

void JobBatch::finish() {
  if (!end_) return;
  try {
    end_->wait();
    for (const Span& span : spans_) share_out_time(span);
  } catch (...) {
    fail_all();
  }
}

bool JobBatch::has_ended() const {
  try {
    return !end_ || end_->passed();
  } catch (...) {
    return true;  // finish() meets the same failure.
  }
}

std::shared_ptr<Fence> JobBatch::fence_after(size_t steps) const {
  const auto mark = std::ranges::find(marks_, steps, [](const auto& entry) { return entry.first; });
  return mark != marks_.end() ? mark->second : end_;
}

void JobBatch::clear() {
  waits.clear();
  failures = {};
  marks_.clear();
  spans_.clear();
  end_.reset();
}

}  // namespace cudah264

#include "common/pipeline/coding_queue.h"

#include <algorithm>
#include <ranges>

namespace cudah264 {

CodingQueue::CodingQueue(const Settings& settings, const RateMemory& memory)
    : sequence_(settings.stream.sequence),
      nal_format_(settings.options.nal_format),
      rate_(sequence_, settings.ceiling, memory),
      schedule_(sequence_.hrd ? memory.schedule : HrdSchedule()) {}

auto CodingQueue::attempts() {
  return std::ranges::subrange(pictures_.begin() + (accepted_ - received_),
                               pictures_.begin() + (started_ - received_));
}

void CodingQueue::add(PlannedPicture planned) { pictures_.emplace_back().planned = std::move(planned); }

bool CodingQueue::can_start() const {
  return !refused_ && has_unstarted() &&
         started_ - accepted_ < rate_.feedback_distance(at(started_).planned.rate());
}

CodingQueue::Start CodingQueue::start() {
  Picture& picture = at(started_++);
  PlannedPicture& planned = picture.planned;
  // A plan holds its pictures' device memory, so the queue keeps a copy only where it may be needed again.
  const bool may_repeat = std::ranges::any_of(
      attempts(), [&](const Picture& attempt) { return rate_.may_refuse(attempt.planned.rate()); });
  planned.plan.qp = rate_.plan(planned.rate(), planned.upcoming());
  if (may_repeat) return {picture, planned.plan};
  return {picture, std::move(planned.plan)};
}

bool CodingQueue::can_collect() const {
  return !collecting_ && collected_ < started_ && at(collected_).coding != nullptr;
}

CodingQueue::Picture& CodingQueue::begin_collecting() {
  collecting_ = true;
  return at(collected_);
}

void CodingQueue::end_collecting() {
  collecting_ = false;
  ++collected_;
}

bool CodingQueue::accepts(const PlannedPicture& planned, std::vector<uint8_t>& bytes) {
  const h264::AccessUnit& unit = planned.unit;
  if (!unit.hrd) return rate_.settle(8 * std::ssize(bytes));
  HrdSchedule schedule = schedule_;
  const h264::Timing timing = schedule.advance({.hrd = *unit.hrd,
                                                .tick = h264::tick_of(sequence_.format),
                                                .pace = planned.rate().pace,
                                                .begins_period = unit.parameter_sets,
                                                .reorders = sequence_.max_num_reorder_frames > 0,
                                                .output_delay_ns = planned.pts_ns - planned.dts_ns});
  h264::insert_timing(sequence_, unit, timing, nal_format_, bytes);
  if (!rate_.settle(8 * std::ssize(bytes), schedule.room())) return false;
  if (const int64_t filler = schedule.remove(8 * std::ssize(bytes)); filler > 0)
    h264::append_filler(filler, nal_format_, bytes);
  schedule_ = schedule;
  return true;
}

void CodingQueue::settle(Picture& picture, Packet packet) {
  picture.packet = std::move(packet);
  for (Picture& attempt : attempts()) {
    if (refused_ || !attempt.packet) break;
    refused_ = !accepts(attempt.planned, attempt.packet->data);
    if (refused_) break;
    attempt.planned = {};
    ++accepted_;
  }

  const auto has_ended = [](const Picture& attempt) { return attempt.packet.has_value(); };
  if (!refused_ || !std::ranges::all_of(attempts(), has_ended)) return;
  for (Picture& attempt : attempts()) attempt.packet.reset();
  started_ = collected_ = accepted_;
  refused_ = false;
}

Packet CodingQueue::take_packet() {
  Packet packet = std::move(pictures_.front().packet).value_or(Packet{});
  pictures_.pop_front();
  ++received_;
  return packet;
}

RateMemory CodingQueue::rate_memory() const {
  RateMemory memory = rate_.memory();
  memory.schedule = schedule_;
  return memory;
}

}  // namespace cudah264

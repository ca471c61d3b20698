#include "common/pipeline/coding_queue.h"

#include <algorithm>
#include <ranges>

namespace cudah264 {

CodingQueue::CodingQueue(const Settings& settings, const RateMemory& memory)
    : rate_(settings.stream.sequence, settings.ceiling, memory) {}

auto CodingQueue::attempts() {
  return std::ranges::subrange(pictures_.begin() + (accepted_ - received_),
                               pictures_.begin() + (started_ - received_));
}

void CodingQueue::add(PlannedPicture planned) { pictures_.emplace_back().planned = std::move(planned); }

bool CodingQueue::can_start() const {
  return !refused_ && started_ - received_ < std::ssize(pictures_) &&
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

void CodingQueue::settle(Picture& picture, Packet packet) {
  picture.packet = std::move(packet);
  for (Picture& attempt : attempts()) {
    if (refused_ || !attempt.packet) break;
    refused_ = !rate_.settle(8 * std::ssize(attempt.packet->data));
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

}  // namespace cudah264

// The C API's encoders: each call checks its arguments, and hands over to the encoder's Stream.
#include <cstddef>
#include <cstring>

#include "common/api/calls.h"
#include "common/api/formats.h"
#include "common/api/lossless.h"
#include "common/h264/tables/levels.h"

namespace cudah264::api {
namespace {

// The fields that an earlier header lacks are zero.
cudah264_format whole_format(const cudah264_format* given) {
  cudah264_format format{};
  std::memcpy(&format, given, sized(given, "format", offsetof(cudah264_format, has_alpha)).size);
  return format;
}

void check_size(const cudah264_stream_info* info) {
  sized(info, "info", offsetof(cudah264_stream_info, chroma_format_idc));
}

// As much of it as the caller's structure holds.
void hand_over(cudah264_stream_info described, cudah264_stream_info* info) {
  described.size = info->size;
  std::memcpy(info, &described, described.size);
}

using Turn = Stream::Turn;
using Role = Stream::Role;

Deadline deadline_after(int32_t wait_ms) {
  if (wait_ms < 0) return std::nullopt;
  return std::chrono::steady_clock::now() + std::chrono::milliseconds(wait_ms);
}

void leave_notices(const Wishes& wishes, const Settings& settings, Notices& notices) {
  for (const std::string& name : wishes.ignored) notices.add(CUDAH264_NOTICE_NOTE, name + " is ignored");
  for (const std::string& text : settings.stream.overruled) notices.add(CUDAH264_NOTICE_NOTE, text);
  for (const std::string& text : wishes.warnings) notices.add(CUDAH264_NOTICE_WARNING, text);
  for (const std::string& text : settings.stream.warnings) notices.add(CUDAH264_NOTICE_WARNING, text);
}

std::shared_ptr<DeviceContext> device_for(cudah264_encoder& encoder, const Wishes& wishes) {
  if (encoder.given_device) return encoder.given_device;
  const std::pair choice{wishes.backend, wishes.device_id};
  if (!encoder.own_device || encoder.own_device_choice != choice) {
    encoder.own_device = open_device(wishes, encoder.notices);
    encoder.own_device_choice = choice;
  }
  return encoder.own_device;
}

// Calls a frame's `release` when the last holder lets go, provided that the frame was taken.
struct PixelsOwner {
  PixelsOwner() = default;
  PixelsOwner(const PixelsOwner&) = delete;
  PixelsOwner& operator=(const PixelsOwner&) = delete;
  ~PixelsOwner() {
    if (release != nullptr) release(opaque);
  }

  void (*release)(void*) = nullptr;
  void* opaque = nullptr;
  PixelLoan loan;
};

cudah264_packet view_of(const Packet& packet) {
  using enum h264::SliceType;
  return {.size = sizeof(cudah264_packet),
          .type = packet.type == I   ? CUDAH264_PICTURE_I
                  : packet.type == P ? CUDAH264_PICTURE_P
                                     : CUDAH264_PICTURE_B,
          .data = packet.data.data(),
          .data_size = packet.data.size(),
          .pts = packet.pts_ns,
          .dts = packet.dts_ns,
          .duration = packet.duration_ns,
          .id = packet.id,
          .key = packet.idr || packet.recovery_point,
          .reference = packet.reference,
          .mean_qp = packet.mean_qp,
          .psnr = {packet.psnr[0], packet.psnr[1], packet.psnr[2]},
          .lowest_sample = packet.extremes.lowest,
          .highest_sample = packet.extremes.highest,
          .temporal_layer = packet.temporal_layer,
          .repairs = packet.repairs};
}

// Runs `body` on the encoder's stream, unless another thread is in the middle of a call of the same role.
template <class Body>
cudah264_status in_turn(cudah264_encoder* encoder, Role role, const Body& body) {
  return guarded([&] {
    Stream& stream = usable(encoder, "encoder").stream;
    const Turn turn(stream, role);
    return body(stream);
  });
}

}  // namespace
}  // namespace cudah264::api

using namespace cudah264;
using namespace cudah264::api;

cudah264_status cudah264_create(cudah264_encoder** encoder) {
  return guarded([&] {
    required(encoder, "encoder") = nullptr;
    *encoder = new cudah264_encoder;
  });
}

cudah264_status cudah264_close(cudah264_encoder* encoder) {
  // What a forked child inherits is left alone, since its threads do not exist to be joined.
  if (encoder == nullptr || encoder->process != getpid()) return CUDAH264_OK;
  const cudah264_status status = cudah264_stop(encoder);
  if (status == CUDAH264_OK) delete encoder;
  return status;
}

cudah264_status cudah264_describe(cudah264_encoder* encoder, const cudah264_format* format,
                                  cudah264_stream_info* info) {
  return guarded([&] {
    const std::shared_ptr<const Wishes> wishes = usable(encoder, "encoder").options.wishes();
    check_size(info);
    hand_over(stream_info_of(settings_for(whole_format(format), *wishes)), info);
  });
}

cudah264_status cudah264_review(cudah264_encoder* encoder, const cudah264_format* format) {
  return guarded([&] {
    const std::shared_ptr<const Wishes> wishes = usable(encoder, "encoder").options.wishes();
    leave_notices(*wishes, settings_for(whole_format(format), *wishes), encoder->notices);
  });
}

cudah264_status cudah264_open(cudah264_encoder* encoder, const cudah264_format* format,
                              cudah264_stream_info* info) {
  return in_turn(encoder, Role::Both, [&](Stream& stream) {
    if (info != nullptr) check_size(info);
    const std::shared_ptr<const Wishes> wishes = encoder->options.wishes();
    const cudah264_format whole = whole_format(format);
    const Settings settings = settings_for(whole, *wishes);
    const cudah264_stream_info described = stream_info_of(settings);
    leave_notices(*wishes, settings, encoder->notices);
    stream.open(settings, expected_input(whole, *wishes), device_for(*encoder, *wishes),
                wishes->recon_location);
    encoder->format = whole;
    encoder->opened_with = wishes;
    encoder->options.put_in_force();
    if (info != nullptr) hand_over(described, info);
  });
}

cudah264_status cudah264_send(cudah264_encoder* encoder, const cudah264_frame* frame, int32_t wait_ms) {
  return in_turn(encoder, Role::Sender, [&](Stream& stream) {
    sized(frame, "frame");
    if (!stream.wait_for_room(deadline_after(wait_ms))) return CUDAH264_AGAIN;
    Frame input = frame_of(*frame, encoder->format, *encoder->opened_with);
    const std::shared_ptr<const Wishes> wishes = encoder->options.live_wishes();
    input.rate = wishes->options.rate;
    input.filters = wishes->filters;
    input.image.field_order = wishes->field_order.value_or(input.image.field_order);
    for (std::string& text : lossless_warnings(input.image, encoder->format, *encoder->opened_with, *wishes))
      encoder->notices.add(CUDAH264_NOTICE_WARNING, std::move(text));
    const auto owner = std::make_shared<PixelsOwner>();
    input.image.owner = owner;
    if ((frame->flags & CUDAH264_FRAME_READ_LATER) != 0) input.image.loan = {owner, &owner->loan};
    try {
      stream.send(std::move(input), time_of(*frame), wishes->least_key_interval_ns);
    } catch (...) {
      const std::lock_guard lock(owner->loan.mutex);
      owner->loan.recalled = true;
      throw;
    }
    owner->release = frame->release;
    owner->opaque = frame->opaque;
    return CUDAH264_OK;
  });
}

cudah264_status cudah264_request_key_frame(cudah264_encoder* encoder, int64_t time, uint64_t id) {
  return guarded([&] {
    usable(encoder, "encoder")
        .stream.request_key_frame(time != CUDAH264_NO_TIME ? std::optional(time) : std::nullopt, id);
  });
}

cudah264_status cudah264_invalidate(cudah264_encoder* encoder, int64_t pts_of_first_lost_frame) {
  return guarded([&] { usable(encoder, "encoder").stream.invalidate(pts_of_first_lost_frame); });
}

cudah264_status cudah264_drain(cudah264_encoder* encoder) {
  return in_turn(encoder, Role::Sender, [](Stream& stream) { stream.drain(); });
}

cudah264_status cudah264_finish(cudah264_encoder* encoder) {
  return in_turn(encoder, Role::Sender, [](Stream& stream) { stream.finish(); });
}

cudah264_status cudah264_receive(cudah264_encoder* encoder, cudah264_packet* packet, int32_t wait_ms) {
  return in_turn(encoder, Role::Receiver, [&](Stream& stream) {
    sized(packet, "packet");
    std::optional<Stream::Delivery> delivery = stream.receive(deadline_after(wait_ms));
    if (!delivery) return stream.has_ended() ? CUDAH264_END : CUDAH264_AGAIN;
    encoder->delivery = std::move(*delivery);
    *packet = view_of(encoder->delivery.packet);
    packet->key_request_count = static_cast<int32_t>(encoder->delivery.key_requests.size());
    packet->key_requests = encoder->delivery.key_requests.data();
    return CUDAH264_OK;
  });
}

cudah264_status cudah264_cancel(cudah264_encoder* encoder) {
  return guarded([&] { usable(encoder, "encoder").stream.cancel(); });
}

cudah264_status cudah264_stop(cudah264_encoder* encoder) {
  return in_turn(encoder, Role::Both, [](Stream& stream) { stream.stop(); });
}

cudah264_status cudah264_reset(cudah264_encoder* encoder) {
  return in_turn(encoder, Role::Both, [&](Stream& stream) {
    stream.reset();
    encoder->notices.clear();
  });
}

cudah264_status cudah264_get_statistics(cudah264_encoder* encoder, cudah264_statistics* statistics) {
  return guarded([&] {
    thread_local Stream::Statistics totals;
    thread_local std::vector<cudah264_stage_time> stages;
    cudah264_statistics& result = sized(statistics, "statistics");
    totals = usable(encoder, "encoder").stream.statistics();
    stages.clear();
    for (const StageTime& stage : totals.stage_times)
      stages.push_back({stage.name.c_str(), stage.microseconds_per_frame});
    result = {.size = result.size,
              .on_gpu = totals.on_gpu,
              .frames = totals.frames,
              .bytes = totals.bytes,
              .mean_qp = totals.frames > 0 ? totals.qp_sum / static_cast<double>(totals.frames) : 0,
              .frames_sent = {totals.frames_sent[0], totals.frames_sent[1], totals.frames_sent[2]},
              .stage_count = static_cast<int32_t>(stages.size()),
              .stages = stages.data()};
  });
}

#include "common/h264/headers/sei.h"

#include <string>

#include "common/support/error.h"

namespace cudah264::h264 {
namespace {

enum class PayloadType : uint8_t {
  BufferingPeriod = 0,
  PictureTiming = 1,
  RegisteredUserData = 4,
  UnregisteredUserData = 5,
  RecoveryPoint = 6
};

constexpr size_t kUuidBytes = 16;

void begin_message(PayloadType type, size_t payload_bytes, BitWriter& out) {  // 7.3.2.3.1
  out.reserve(payload_bytes + payload_bytes / 255 + 3);
  out.put(static_cast<uint8_t>(type), 8);
  for (; payload_bytes >= 255; payload_bytes -= 255) out.put(255, 8);
  out.put(payload_bytes, 8);
}

void write_recovery_point(int recovery_frame_cnt, BitWriter& out) {  // D.1.8
  RbspStorage storage;
  BitWriter payload(storage);
  payload.ue(recovery_frame_cnt);
  payload.flag(true);       // exact_match_flag
  payload.flag(false);      // broken_link_flag
  payload.put(0, 2);        // changing_slice_group_idc
  payload.trailing_bits();  // The bits so far are odd in number, so D.1.1 always pads them.
  begin_message(PayloadType::RecoveryPoint, payload.bytes().size(), out);
  out.put_bytes(payload.bytes());
}

// ATSC A/53 part 4. A message counts its triplets in five bits, so many make several messages.
void write_captions(std::span<const uint8_t> triplets, BitWriter& out) {
  // The country, the provider, the identifier, and the type that means cc_data().
  static constexpr uint8_t kHeader[] = {0xB5, 0x00, 0x31, 'G', 'A', '9', '4', 0x03};
  constexpr size_t kMostTriplets = 31;
  constexpr int kProcessCcData = 0x40;
  while (triplets.size() >= 3) {
    const size_t count = std::min(triplets.size() / 3, kMostTriplets);
    begin_message(PayloadType::RegisteredUserData, sizeof kHeader + 3 * count + 3, out);
    out.put_bytes(kHeader);
    out.put(kProcessCcData | count, 8);
    out.put(0xFF, 8);  // em_data
    out.put_bytes(triplets.first(3 * count));
    out.put(0xFF, 8);  // marker_bits
    triplets = triplets.subspan(3 * count);
  }
}

void write_user_data(std::span<const uint8_t> data, BitWriter& out) {  // D.1.7
  if (data.size() < kUuidBytes) {
    throw Error(Error::Kind::Input,
                "User data of " + std::to_string(data.size()) + " bytes is too short to begin with a UUID");
  }
  begin_message(PayloadType::UnregisteredUserData, data.size(), out);
  out.put_bytes(data);
}

}  // namespace

void write_sei(const Sei& sei, BitWriter& out) {
  if (sei.recovery_frame_count) write_recovery_point(*sei.recovery_frame_count, out);
  for (const auto& triplets : sei.captions) write_captions(triplets, out);
  for (const auto& data : sei.user_data) write_user_data(data, out);
  if (!out.bytes().empty()) out.trailing_bits();
}

void write_timing_sei(const Timing& timing, BitWriter& out) {
  constexpr int kDelayBytes = kHrdDelayBits / 8;
  const auto put_delay = [&](int64_t delay) { out.put(delay & ((1 << kHrdDelayBits) - 1), kHrdDelayBits); };
  if (timing.begins_period) {  // D.1.2
    begin_message(PayloadType::BufferingPeriod, 2 * kDelayBytes + 1, out);
    out.ue(0);  // seq_parameter_set_id
    put_delay(timing.initial_cpb_removal_delay);
    put_delay(timing.initial_cpb_removal_delay_offset);
    out.trailing_bits();
  }
  begin_message(PayloadType::PictureTiming, size_t{2} * kDelayBytes, out);  // D.1.3
  put_delay(timing.cpb_removal_delay);
  put_delay(timing.dpb_output_delay);
  out.trailing_bits();
}

}  // namespace cudah264::h264

#include "common/h264/headers/nal.h"

#include <cstring>

namespace cudah264::h264 {
namespace {

constexpr uint8_t kEmulationPreventionByte = 3;

// The first byte that two zeros precede and that is at most 3, or `end`.
const uint8_t* find_emulation(const uint8_t* from, const uint8_t* end) {
  while (end - from > 2) {
    const auto* zero = static_cast<const uint8_t*>(std::memchr(from, 0, end - from - 2));
    if (zero == nullptr) break;
    if (zero[1] == 0 && zero[2] <= kEmulationPreventionByte) return zero + 2;
    from = zero + 1;
  }
  return end;
}

void set_prefix(NalFormat format, size_t nal_bytes, uint8_t* prefix) {
  const size_t value = format == NalFormat::Avc ? nal_bytes : 1;
  for (int i = 0; i < kNalPrefixBytes; ++i) prefix[i] = value >> (8 * (kNalPrefixBytes - 1 - i));
}

}  // namespace

void append_nal(const Nal& nal, std::vector<uint8_t>& out) {
  // Escapes are rare, so this is nearly always the one allocation.
  const size_t likely_size = out.size() + nal.rbsp.size() + nal.rbsp.size() / 64 + 16;
  if (likely_size > out.capacity()) out.reserve(likely_size + out.size());

  out.push_back(nal.nal_ref_idc << 5 | static_cast<int>(nal.type));
  const uint8_t* const end = nal.rbsp.data() + nal.rbsp.size();
  for (const uint8_t* from = nal.rbsp.data(); from != end;) {
    const uint8_t* stop = find_emulation(from, end);
    out.insert(out.end(), from, stop);
    if (stop != end || out.back() == 0) out.push_back(kEmulationPreventionByte);  // 7.4.1
    from = stop;
  }
}

void append_framed_nal(const Nal& nal, NalFormat format, std::vector<uint8_t>& out) {
  const size_t start = out.size();
  out.resize(start + kNalPrefixBytes);
  append_nal(nal, out);
  set_prefix(format, out.size() - start - kNalPrefixBytes, &out[start]);
}

void append_framed_bytes(std::span<const uint8_t> nal, NalFormat format, std::vector<uint8_t>& out) {
  const size_t start = out.size();
  out.resize(start + kNalPrefixBytes);
  set_prefix(format, nal.size(), &out[start]);
  out.insert(out.end(), nal.begin(), nal.end());
}

}  // namespace cudah264::h264

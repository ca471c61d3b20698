#include "tests/conformance/hrd_model.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

namespace cudah264::conformance {
namespace {

using Seconds = long double;
constexpr Seconds kRounding = 1e-12;

class BitReader {
 public:
  explicit BitReader(std::span<const uint8_t> payload) {
    int zeros = 0;
    for (const uint8_t byte : payload) {
      if (zeros < 2 || byte != 3) bytes_.push_back(byte);
      zeros = byte == 0 ? zeros + 1 : 0;
    }
  }

  int64_t u(int64_t bits) {
    int64_t value = 0;
    for (; bits > 0; --bits, ++position)
      value = value << 1 | (bytes_.at(position / 8) >> (7 - position % 8) & 1);
    return value;
  }
  bool flag() { return u(1) != 0; }
  int64_t ue() {
    int zeros = 0;
    while (!flag()) ++zeros;
    return (int64_t{1} << zeros) - 1 + u(zeros);
  }
  void skip_codes(int count) {
    for (; count > 0; --count) ue();
  }
  int64_t sum_of_bytes() {  // 7.3.2.3.1
    int64_t sum = 0;
    for (int64_t byte = 255; byte == 255; sum += byte) byte = u(8);
    return sum;
  }
  [[nodiscard]] bool has_more() const { return position / 8 + 1 < bytes_.size(); }

  size_t position = 0;

 private:
  Bytes bytes_;
};

struct Parameters {
  Seconds tick = 0;
  Seconds bit_rate = 0;
  Seconds cpb_size = 0;
  bool cbr = false;
  int64_t initial_bits = 0;
  int64_t removal_bits = 0;
  int64_t output_bits = 0;
};

void skip_to_vui(BitReader& in) {  // 7.3.2.1.1
  const int64_t profile_idc = in.u(24) >> 16;
  in.ue();
  if (profile_idc >= 100) {
    in.skip_codes(3);
    in.u(2);
  }
  in.ue();
  if (in.ue() == 0) in.ue();
  in.ue();
  in.flag();
  in.skip_codes(2);
  in.u(2);
  if (in.flag()) in.skip_codes(4);
  in.flag();
}

Parameters read_sps(BitReader in) {  // E.1
  skip_to_vui(in);
  if (in.flag() && in.u(8) == 255) in.u(32);
  if (in.flag()) in.flag();
  if (in.flag() && (in.u(5) & 1) != 0) in.u(24);
  if (in.flag()) in.skip_codes(2);
  Parameters sps;
  if (!in.flag()) return sps;
  sps.tick = in.u(32);
  sps.tick /= in.u(32);
  in.flag();
  if (!in.flag() || in.ue() != 0) return sps;
  const int64_t bit_rate_scale = in.u(4);
  const int64_t cpb_size_scale = in.u(4);
  sps.bit_rate = (in.ue() + 1) << (6 + bit_rate_scale);
  sps.cpb_size = (in.ue() + 1) << (4 + cpb_size_scale);
  sps.cbr = in.flag();
  for (int64_t* length : {&sps.initial_bits, &sps.removal_bits, &sps.output_bits}) *length = in.u(5) + 1;
  return sps;
}

struct Unit {
  Parameters sps;
  int64_t bits = 0;
  bool needs_period = false;
  bool has_period = false;
  bool has_timing = false;
  int messages = 0;
  int64_t initial_delay = 0;
  int64_t initial_offset = 0;
  int64_t removal_delay = 0;
  int64_t output_delay = 0;
};

void read_sei(BitReader in, Unit& unit) {  // D.1
  for (; in.has_more(); ++unit.messages) {
    const int64_t type = in.sum_of_bytes();
    const int64_t size = in.sum_of_bytes();
    const size_t end = in.position + 8 * size;
    if (type == 0 && unit.messages == 0) {  // 7.4.1.2.3: it has to be the first.
      in.ue();
      unit.has_period = true;
      unit.initial_delay = in.u(unit.sps.initial_bits);
      unit.initial_offset = in.u(unit.sps.initial_bits);
    } else if (type == 1) {
      unit.has_timing = true;
      unit.removal_delay = in.u(unit.sps.removal_bits);
      unit.output_delay = in.u(unit.sps.output_bits);
    }
    unit.needs_period = unit.needs_period || type == 6;
    in.position = end;
  }
}

std::vector<Unit> read_units(const Bytes& stream, HrdReport& report) {
  const Bytes start_code{0, 0, 0, 1};
  std::vector<Unit> units;
  for (auto at = stream.begin(); at != stream.end();) {
    const auto end = std::search(at + 4, stream.end(), start_code.begin(), start_code.end());
    const int type = at[4] & 31;
    const std::span payload(at + 5, end);
    if (type == 9) units.push_back({units.empty() ? Parameters{} : units.back().sps});
    Unit& unit = units.at(units.size() - 1);
    unit.bits += 8 * (end - at);
    if (type == 7) unit.sps = read_sps(BitReader(payload));
    if (type == 6) read_sei(BitReader(payload), unit);
    if (type == 12) report.filler_bytes += end - at;
    unit.needs_period = unit.needs_period || type == 5;
    at = end;
  }
  return units;
}

struct Times {
  Seconds initial_arrival = 0;
  Seconds final_arrival = 0;
  Seconds removal = 0;
};

std::vector<Times> schedule(std::span<const Unit> units) {  // C.1
  std::vector<Times> times(units.size());
  size_t period = 0;
  for (size_t n = 0; n < units.size(); ++n) {
    const Unit& unit = units[n];
    Times& time = times[n];
    time.removal =
        n == 0 ? unit.initial_delay / 90000.0L : times[period].removal + unit.sps.tick * unit.removal_delay;
    if (unit.has_period) period = n;
    const int64_t lead = units[period].initial_delay + (unit.has_period ? 0 : units[period].initial_offset);
    if (n > 0) time.initial_arrival = times[n - 1].final_arrival;
    if (n > 0 && !unit.sps.cbr)
      time.initial_arrival = std::max(time.initial_arrival, time.removal - lead / 90000.0L);
    time.final_arrival = time.initial_arrival + unit.bits / unit.sps.bit_rate;
  }
  return times;
}

// The buffer is fullest just before a removal.
Seconds bits_before_removal(std::span<const Unit> units, std::span<const Times> times) {
  Seconds bits = 0;
  for (size_t n = 0; n < units.size() && units[n].sps.bit_rate == units[0].sps.bit_rate; ++n) {
    bits += std::clamp<Seconds>((times[0].removal - times[n].initial_arrival) * units[n].sps.bit_rate, 0,
                                units[n].bits);
  }
  return bits;
}

void check_from(std::span<const Unit> units, size_t first, HrdReport& report) {  // C.3
  units = units.subspan(first);
  const std::vector<Times> times = schedule(units);
  for (size_t n = 0; n < units.size(); ++n) {
    const Unit& unit = units[n];
    const auto expect = [&](bool holds, const char* fault) {
      if (!holds)
        report.faults.push_back(fault + (" at " + std::to_string(first + n)) + " from " +
                                std::to_string(first));
    };
    expect(times[n].final_arrival <= times[n].removal + kRounding, "underflow");
    expect(bits_before_removal(units.subspan(n), std::span(times).subspan(n)) <= unit.sps.cpb_size + 1e-3,
           "overflow");
    expect(n == 0 || times[n].removal > times[n - 1].removal, "removal out of order");
    if (first > 0) continue;
    report.removal_times.push_back(static_cast<double>(times[n].removal - times[0].removal));
    report.output_times.push_back(report.removal_times.back() +
                                  static_cast<double>(unit.sps.tick * unit.output_delay));
    if (!unit.has_period) continue;
    expect(unit.initial_delay > 0 && unit.initial_delay * unit.sps.bit_rate <= 90000 * unit.sps.cpb_size,
           "a delay beyond the buffer");
    if (n == 0) continue;
    const Seconds gap = 90000 * (times[n].removal - times[n - 1].final_arrival);
    expect(unit.initial_delay <= std::ceil(gap + 1e-6), "too long a delay");
    expect(!unit.sps.cbr || unit.initial_delay >= std::floor(gap - 1e-6), "too short a delay");
  }
}

}  // namespace

HrdReport check_hrd(const Bytes& stream) {
  HrdReport report;
  const std::vector<Unit> units = read_units(stream, report);
  for (const Unit& unit : units) {
    if (unit.sps.bit_rate > 0 && unit.has_timing && (unit.has_period || !unit.needs_period)) continue;
    report.faults.emplace_back("parameters or SEI are missing");
    return report;
  }
  for (size_t first = 0; first < units.size(); ++first) {
    if (units[first].has_period) check_from(units, first, report);
  }
  const Parameters& last = units.at(units.size() - 1).sps;
  report.bit_rate = static_cast<double>(last.bit_rate);
  report.cpb_size = static_cast<double>(last.cpb_size);
  report.cbr = last.cbr;
  return report;
}

}  // namespace cudah264::conformance

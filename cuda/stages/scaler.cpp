#include "cuda/stages/scaler.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

namespace cudah264 {
namespace {

constexpr int kLobes = 3;

double lanczos(double distance) {
  if (distance == 0) return 1;
  if (std::abs(distance) >= kLobes) return 0;
  const double angle = std::numbers::pi * distance;
  return kLobes * std::sin(angle) * std::sin(angle / kLobes) / (angle * angle);
}

// A plane's samples along one axis of a picture that is `length` luma samples long. Sample i lies at luma
// position step * i + offset.
struct Sampling {
  int length;
  int step = 1;
  double offset = 0;

  [[nodiscard]] int count() const { return divide_up(length, step); }
};

// Figure E-1.
Sampling chroma_across(int width, Subsampling chroma, int location) {
  if (chroma.across == 0) return {width};
  return {width, 2, location % 2 == 1 ? 0.5 : 0};
}
Sampling chroma_down(int height, Subsampling chroma, int location) {
  if (chroma.down == 0) return {height};
  return {height, 2, location < 2 ? 0.5 : location < 4 ? 0 : 1};
}

// Appends Taps::first and Taps::weights to `table`, and gives the rest.
Taps design(const Sampling& in, const Sampling& out, std::vector<int>& table) {
  const double ratio = static_cast<double>(in.length) / out.length;
  // To shrink without aliasing, the filter widens to the output's samples.
  const double stretch = std::max(1.0, ratio * out.step / in.step);
  const int reach = static_cast<int>(std::ceil(kLobes * stretch));
  const Taps taps{nullptr, nullptr, std::min(2 * reach, in.count()), round_up(out.count(), 16 / out.step)};
  const size_t start = table.size();
  table.resize(start + static_cast<size_t>(1 + taps.count) * taps.positions);

  std::vector<double> weights(taps.count);
  for (int position = 0; position < taps.positions; ++position) {
    const double luma = std::min(position, out.count() - 1) * out.step + out.offset;
    const double centre = ((luma + 0.5) * ratio - 0.5 - in.offset) / in.step;
    const int lowest = static_cast<int>(std::floor(centre)) - reach + 1;
    const int first = std::clamp(lowest, 0, in.count() - taps.count);
    table[start + position] = first;

    // Taps beyond an edge fall on its last sample.
    std::ranges::fill(weights, 0);
    for (int i = lowest; i < lowest + 2 * reach; ++i) {
      weights[std::clamp(i, 0, in.count() - 1) - first] += lanczos((i - centre) / stretch);
    }
    // Rounding the running sum makes the weights add up exactly.
    std::partial_sum(weights.begin(), weights.end(), weights.begin());
    int dealt = 0;
    for (int tap = 0; tap < taps.count; ++tap) {
      const int due =
          static_cast<int>(std::lround(std::ldexp(weights[tap] / weights.back(), Taps::kWeightBits)));
      table[start + static_cast<size_t>(1 + tap) * taps.positions + position] = due - dealt;
      dealt = due;
    }
  }
  return taps;
}

// The same for samples that are only repeated.
Taps design_repeats(const Sampling& in, const Sampling& out, std::vector<int>& table) {
  const Taps taps{nullptr, nullptr, 1, round_up(out.count(), 16 / out.step)};
  for (int position = 0; position < taps.positions; ++position)
    table.push_back(std::min(position, out.count() - 1) * out.step / in.step);
  table.resize(table.size() + taps.positions, 1 << Taps::kWeightBits);
  return taps;
}

}  // namespace

void Scaler::design_filters(const Source& source, Subsampling coded, Queue& queue) {
  designed_for_.reset();
  const int from = source.chroma_location;
  const int to = format_.colour.chroma_location;
  const bool repeats = lossless_ && source.width == format_.width && source.height == format_.height;
  const auto design_chroma = repeats ? design_repeats : design;
  std::vector<int> table;
  across_[0] = design({source.width}, {format_.width}, table);
  across_[1] = design_chroma(chroma_across(source.width, source.chroma, from),
                             chroma_across(format_.width, coded, to), table);
  down_[0] = design({source.height}, {format_.height}, table);
  down_[1] = design_chroma(chroma_down(source.height, source.chroma, from),
                           chroma_down(format_.height, coded, to), table);

  const auto pinned = device_.allocate_pinned<int>(table.size());
  std::ranges::copy(table, pinned.get());
  int* next = tables_.reserve(table.size(), device_, queue);
  queue.copy(next, pinned.get(), table.size() * sizeof(int));
  wait_until_idle(device_, queue);

  for (Taps* taps : {&across_[0], &across_[1], &down_[0], &down_[1]}) {
    taps->first = next;
    taps->weights = next + taps->positions;
    next += static_cast<size_t>(1 + taps->count) * taps->positions;
  }
  designed_for_ = source;
}

void Scaler::run(const Source& source, const Picture& in, const Picture& out, Queue& queue) {
  if (designed_for_ != source) design_filters(source, subsampling_of(out), queue);

  const auto size = [&](int plane) { return Extent{in.planes[plane].width, out.planes[plane].height}; };
  const auto samples = [&](int plane) { return static_cast<size_t>(size(plane).width) * size(plane).height; };
  int16_t* luma = half_scaled_.reserve(samples(0) + 2 * samples(1), device_, queue);
  int16_t* chroma = luma + samples(0);
  const HalfScaled half_scaled{{luma, chroma, chroma + samples(1)}, {size(0), size(1)}};

  const ScaleHeight height{in, {down_[0], down_[1]}, half_scaled};
  queue.launch(height, height.items());
  const ScaleWidth width{half_scaled, {across_[0], across_[1]}, out};
  queue.launch(width, width.items());
}

}  // namespace cudah264

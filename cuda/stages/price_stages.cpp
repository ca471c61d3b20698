#include "cuda/stages/price_stages.h"

#include <utility>

#include "common/h264/entropy/cabac_contexts.h"
#include "common/h264/entropy/cabac_residual.h"
#include "common/support/fixed_point.h"

namespace cudah264 {
namespace {

constexpr int kUsualQpDrop = 6;  // From a picture's QP to its macroblocks'.

// A sample of about this many macroblocks tells as much as all of them.
constexpr int kCountedMacroblocks = 2048;

// In 256ths. The less probable value's chance falls from a half by 0.075 doublings with each state.
uint8_t chance_of_one(h264::ContextState state) {
  const int less_probable = scale_by_exp2_q8(128, -(state / 2) * 77 / 4);
  return static_cast<uint8_t>(state % 2 != 0 ? 256 - less_probable : less_probable);
}

CountBuffers make_counts(Device& device) { return {device.allocate<BinCounts>(1), device.make_event()}; }

}  // namespace

PricedContexts priced_contexts() {
  using namespace h264::cabac;
  PricedContexts contexts{};
  for (int kind = 0; kind < kBlockKinds; ++kind) {
    const Category& category = kind == kLuma4x4Kind ? kLuma4x4 : kind == kChromaKind ? kChromaAc : kLuma8x8;
    for (int i = 0; i + 1 < category.coefficients; ++i) {
      const int position = first_position_of(kind) + category.first_position + i;
      contexts.significant[position] =
          category.significant + (kind == kLuma8x8Kind ? kSignificantInc8x8[i] : i);
      contexts.last[position] = category.last + (kind == kLuma8x8Kind ? kLastInc8x8[i] : i);
    }
    const auto context = [](int index) { return static_cast<uint16_t>(index); };
    contexts.magnitudes[kind] = {.first = {context(category.level + 2), context(category.level)},
                                 .more = context(category.level + 6),
                                 .block = context(kind == kLuma8x8Kind ? 0 : category.coded_block_flag + 1)};
  }
  return contexts;
}

PriceHistory::PriceHistory(const Settings& settings, Device& device, int pictures)
    : settings_(settings), device_(device) {
  // Each picture may hold an earlier one's counts beside its own.
  if (settings.adaptive_prices) pool_.stock(2 * pictures + settings.bframes + 1, device, make_counts);
}

void PriceHistory::link(const PicturePlan& plan) {
  // A picture that rate control has coded again keeps its place, as do all that were started after it.
  StoredPicture& picture = stored(*plan.picture);
  if (std::exchange(picture.has_price_history, true)) return;
  if (plan.type == h264::SliceType::I) by_layer_.clear();
  if (!settings_.adaptive_prices || plan.type == h264::SliceType::I) return;
  picture.counts = pool_.take([&] { return make_counts(device_); });
  auto& earlier = by_layer_[plan.layer];
  // A pyramid has this many pictures in the layer.
  const size_t distance = plan.layer > 1 ? size_t{1} << (plan.layer - 1) : 1;
  if (!earlier.empty()) picture.earlier_counts = earlier.front();
  if (earlier.size() == distance) earlier.pop_front();
  earlier.push_back(picture.counts);
}

void set_prices(const Settings& settings, const PicturePlan& plan, const Workspace& workspace, Queue& queue) {
  const StoredPicture& picture = stored(*plan.picture);
  SetPrices kernel{.fixed = settings.prices,
                   .follows_counts = picture.counts != nullptr,
                   .contexts = priced_contexts(),
                   .initial_ones = {},
                   .earlier = picture.earlier_counts ? picture.earlier_counts->counts.get() : nullptr,
                   .table = workspace.prices,
                   .counts = picture.counts ? picture.counts->counts.get() : nullptr};
  const h264::ContextStates states = h264::initial_states(plan.type, plan.qp / 256 - kUsualQpDrop);
  for (int i = 0; i < kCountedContexts; ++i) kernel.initial_ones[i] = chance_of_one(states.at(i));
  if (picture.earlier_counts) queue.wait_for(*picture.earlier_counts->ready);
  queue.launch(kernel, SetPrices::kItems);
}

void count_bins(const Settings& settings, const PicturePlan& plan, const Workspace& workspace, Queue& queue) {
  const StoredPicture& picture = stored(*plan.picture);
  if (!picture.counts) return;
  const Geometry geometry = geometry_of(settings);
  const CountBins kernel{.geometry = geometry,
                         .stride = geometry.macroblocks() / kCountedMacroblocks | 1,
                         .contexts = priced_contexts(),
                         .records = workspace.output.records,
                         .payload = workspace.output.payload,
                         .counts = picture.counts->counts.get()};
  queue.launch(kernel, kernel.items());
  queue.mark(*picture.counts->ready);
}

}  // namespace cudah264

#include <map>

#include "cuda/kernels/decide/decide.h"
#include "cuda/kernels/primitives/ranked.h"
#include "tests/cuda/kernel_rig.h"
#include "tests/cuda/plain_error.h"

namespace cudah264 {
namespace {

using h264::MacroblockMotion;
using h264::Motion;

class Committing : public SceneRig {
 protected:
  enum class Kind { Skipped, Inferred, Proposed, Intra, Suggested, SkippedAtOnce };
  struct Outcome {
    MacroblockMotion motion;
    int cost;
    Kind kind;
  };

  // Most of the picture moves as one, so that skips and the neighbours' motions often win.
  void make_picture(h264::SliceType slice_type, int noise = 8) {
    type = slice_type;
    make_references(2, b_slice() ? 1 : 0);
    const auto any_motion = [&] {
      const Motion past = random_motion(0, 3);
      return plain::uniform(past, b_slice() && between(0, 1) == 0 ? random_motion(1, 3) : Motion::unused());
    };
    const MacroblockMotion usual[2] = {any_motion(), any_motion()};
    std::vector<MacroblockMotion> truth(kCount);
    for (auto& one : truth) one = usual[between(0, 3) / 3];
    make_source(truth, noise);
    for (int macroblock = 0; macroblock < kCount; ++macroblock) {
      Proposal& proposal = proposals[macroblock] = {};
      for (int option = 0; option < kMaxOptions; ++option) {
        MacroblockMotion& motion = proposal.options[option] =
            between(0, 3) == 0 ? truth[macroblock] : any_motion();
        if (option == 1) motion.lists[0][2] = motion.lists[0][3] = random_motion(0, 3);
        if (option == 2) motion.lists[0][between(0, 3)] = random_motion(0, 3);
        if (option == 3) motion = {};
        proposal.costs[option] = option < 3 ? plain_residual(macroblock, motion).coded : kUnaffordable;
        proposal.dropped[option] = option < 3 ? plain_residual(macroblock, motion).dropped : kUnaffordable;
      }
      proposal.likely_option = between(0, 2);
      proposal.error_bias = between(-300, 300);
      proposal.intra_cost = between(0, 5) == 0 ? proposal.costs[0] : kUnaffordable;
      proposal.intra_type = static_cast<int>(h264::MbType::Intra16x16);
      provisional[macroblock] = proposal.options[proposal.likely_option];
      still[macroblock] = static_cast<uint8_t>(between(0, 3) == 0 ? between(0, 15) : 0);
    }
  }

  void check_picture(int tile_columns, int tile_rows) {
    const CommitMotion kernel{.picture = picture,
                              .references = references,
                              .limits = kLimits,
                              .refresh = {},
                              .skip = {type, upload(still)},
                              .residual = residual,
                              .prices = prices,
                              .neighbour_options = 2,
                              .intra_budget = 0,
                              .quiet_saving = quiet_saving,
                              .tile_columns = tile_columns,
                              .tile_rows = tile_rows,
                              .proposals = upload(proposals),
                              .provisional = upload(provisional),
                              .motion = zeros<MacroblockMotion>(kCount),
                              .decisions = zeros<Decision>(kCount),
                              .tickets = zeros<uint32_t>(1)};
    estimates_levels ? launch(CommitByEstimate{kernel}, kernel.items()) : launch(kernel, kernel.items());
    const auto motion = fetch(kernel.motion, kCount);
    const auto decisions = fetch(kernel.decisions, kCount);
    for (int macroblock = 0; macroblock < kCount; ++macroblock) {
      const Outcome expected = plain_commit(macroblock, border_of(kernel, macroblock, motion),
                                            skip_price(kernel, macroblock, decisions));
      ASSERT_EQ(motion[macroblock], expected.motion) << "macroblock " << macroblock;
      ASSERT_EQ(decisions[macroblock].skipped(),
                expected.kind == Kind::Skipped || expected.kind == Kind::SkippedAtOnce)
          << "macroblock " << macroblock;
      ++wins[expected.kind];
    }
  }

  QuietSaving quiet_saving = QuietSaving::None;
  bool estimates_levels = false;
  std::map<Kind, int> wins;

 private:
  [[nodiscard]] bool b_slice() const { return type == h264::SliceType::B; }

  // Neighbours in the same tile have their final motion, and the others their provisional one.
  [[nodiscard]] h264::Border border_of(const CommitMotion& kernel, int macroblock,
                                       const std::vector<MacroblockMotion>& committed) const {
    const auto tile_of = [&](int at) {
      return std::pair(at % kAcross / kernel.tile_columns, at / kAcross / kernel.tile_rows);
    };
    h264::Border border{};
    for (int cell = 0; cell < h264::kBorderCells; ++cell) {
      const h264::BorderCell at = h264::border_cell(cell);
      const int column = macroblock % kAcross + at.dx;
      const int other = macroblock + at.dy * kAcross + at.dx;
      if (column < 0 || column >= kAcross || other < 0) continue;
      const MacroblockMotion& motion =
          (tile_of(other) == tile_of(macroblock) ? committed : provisional)[other];
      for (int list = 0; list < 2; ++list) border.lists[list][cell] = motion.lists[list][at.quadrant];
    }
    return border;
  }

  // By the skipped neighbours in the tile. One alone counts twice.
  [[nodiscard]] int skip_price(const CommitMotion& kernel, int macroblock,
                               const std::vector<Decision>& decisions) const {
    std::vector<int> skipped;
    if (macroblock % kAcross % kernel.tile_columns > 0)
      skipped.push_back(int{decisions[macroblock - 1].skipped()});
    if (macroblock / kAcross % kernel.tile_rows > 0)
      skipped.push_back(int{decisions[macroblock - kAcross].skipped()});
    return table.skips[skipped.empty() ? 1 : skipped.front() + skipped.back()];
  }

  [[nodiscard]] int header_price(const MacroblockMotion& motion, const h264::Border& border,
                                 const MacroblockMotion& inferred) const {
    const int shape = h264::shape_of(motion);
    int price = 0;
    for (int quadrant = 0; quadrant < 4; ++quadrant) {
      if (!h264::starts_partition(shape, quadrant)) continue;
      price += quadrant == 0 ? prices.inter : prices.partition;
      if (b_slice() && shape == h264::kShape8x8 && motion.same(quadrant, inferred)) continue;
      const int partition = h264::partition_of(shape, quadrant);
      for (int list = 0; list < 2; ++list) {
        const Motion own = motion.lists[list][quadrant];
        if (!own.used()) continue;
        const Motion predicted = h264::predict_motion(
            partition, own.ref(), h264::neighbours_of(partition, border.lists[list], motion.lists[list]));
        price += prices.vector * (plain::reference_length(own.ref(), references.lengths[list]) +
                                  plain::vector_length(own.x() - predicted.x(), own.y() - predicted.y()));
      }
    }
    return price;
  }

  // The first two that are new, of the predictor for the likely references and the neighbours A, B and C.
  static std::vector<MacroblockMotion> suggestions(const h264::Border& border, const MacroblockMotion& likely,
                                                   const MacroblockMotion& inferred) {
    std::vector<MacroblockMotion> fresh;
    for (int which = 0; which < 4 && fresh.size() < 2; ++which) {
      Motion lists[2];
      for (int list = 0; list < 2; ++list) {
        const h264::Neighbours near = h264::neighbours_of(0, border.lists[list], likely.lists[list]);
        const Motion own = likely.lists[list][0];
        lists[list] = std::array{own.used() ? h264::predict_motion(0, own.ref(), near) : own, near.a, near.b,
                                 near.c}[which];
      }
      const MacroblockMotion motion = plain::uniform(lists[0], lists[1]);
      if (!motion.intra() && motion != inferred && motion != likely && std::ranges::count(fresh, motion) == 0)
        fresh.push_back(motion);
    }
    return fresh;
  }

  [[nodiscard]] bool is_spared(const Proposal& proposal) const {
    return quiet_saving != QuietSaving::None &&
           proposal.costs[proposal.likely_option] == proposal.dropped[proposal.likely_option];
  }

  struct Costs {
    int coded;
    int dropped;
  };
  [[nodiscard]] Costs costs_of(int macroblock, const MacroblockMotion& motion) const {
    const Proposal& proposal = proposals[macroblock];
    if (is_spared(proposal) && std::ranges::count(proposal.options, motion) == 0) {
      const int error =
          std::max(0, proposal.error_bias + plain::squared_error(plain::read(source, macroblock),
                                                                 plain::predict(frames, macroblock, motion),
                                                                 qps[macroblock]));
      return {error, error};
    }
    if (estimates_levels && std::ranges::count(proposal.options, motion) == 0) {
      const plain::Residual estimate = plain_estimate(macroblock, motion);
      return {estimate.coded, estimate.dropped};
    }
    const plain::Residual quantised = plain_residual(macroblock, motion);
    return {quantised.coded, quantised.dropped};
  }

  // Prices every choice in turn, and takes the first of the cheapest.
  [[nodiscard]] Outcome plain_commit(int macroblock, const h264::Border& border, int skip_price) const {
    const Proposal& proposal = proposals[macroblock];
    MacroblockMotion inferred{};
    for (int i = 0; i < 8; ++i)
      inferred.lists[i / 4][i % 4] =
          h264::infer_motion(type, i / 4, border, (still[macroblock] >> (i % 4) & 1) != 0);
    const auto cost = [&](int price) { return plain::distortion_of_price(price, qps[macroblock]); };
    const auto header = [&](const MacroblockMotion& motion) {
      return cost(header_price(motion, border, inferred));
    };

    if (is_spared(proposal) && inferred == proposal.options[proposal.likely_option] &&
        std::ranges::find(proposal.options, inferred) - proposal.options == proposal.likely_option &&
        proposal.dropped[proposal.likely_option] < proposal.intra_cost)
      return {inferred, 0, Kind::SkippedAtOnce};
    const Costs as_inferred = costs_of(macroblock, inferred);
    std::vector<Outcome> outcomes{
        {inferred, as_inferred.dropped + cost(skip_price), Kind::Skipped},
        {inferred, as_inferred.coded + (b_slice() ? cost(prices.direct) : header(inferred)), Kind::Inferred}};
    for (int option = 0; option < kMaxOptions; ++option) {
      outcomes.push_back({proposal.options[option], proposal.costs[option] + header(proposal.options[option]),
                          Kind::Proposed});
    }
    outcomes.push_back({plain::uniform(Motion::unused()), proposal.intra_cost, Kind::Intra});
    for (const MacroblockMotion& motion :
         suggestions(border, proposal.options[proposal.likely_option], inferred)) {
      outcomes.push_back({motion, costs_of(macroblock, motion).coded + header(motion), Kind::Suggested});
    }
    return std::ranges::min(outcomes, {}, &Outcome::cost);
  }

  h264::SliceType type = h264::SliceType::P;
  std::vector<Proposal> proposals{kCount};
  std::vector<MacroblockMotion> provisional{kCount};
  std::vector<uint8_t> still = std::vector<uint8_t>(kCount);
};
RUN_ON_EACH_BACKEND(Committing);

TEST_P(Committing, TheWavefrontChoosesWhatAPlainPassInRasterOrderDoes) {
  for (const h264::SliceType slice_type : {h264::SliceType::P, h264::SliceType::B}) {
    for (const auto& [columns, rows] : {std::pair{kAcross, kDown}, {3, 2}, {4, 3}}) {
      make_picture(slice_type);
      ASSERT_NO_FATAL_FAILURE(check_picture(columns, rows)) << "tiles of " << columns << "x" << rows;
    }
  }
  EXPECT_EQ(wins.size(), 5U) << "each kind of choice should win somewhere";
}

TEST_P(Committing, AnEstimateOfTheLevelsStandsInForTheQuantiser) {
  estimates_levels = true;
  for (const int noise : {3, 6, 9}) {
    for (const auto& [columns, rows] : {std::pair{kAcross, kDown}, {3, 2}}) {
      make_picture(h264::SliceType::B, noise);
      ASSERT_NO_FATAL_FAILURE(check_picture(columns, rows)) << "tiles of " << columns << "x" << rows;
    }
  }
  EXPECT_EQ(wins.size(), 5U) << "each kind of choice should win somewhere";
}

TEST_P(Committing, QuietMacroblocksArePricedByTheirSquaredErrorOrSkippedAtOnce) {
  quiet_saving = QuietSaving::Pricing;
  for (int picture_count = 0; picture_count < 40; ++picture_count) {
    make_picture(picture_count % 2 == 0 ? h264::SliceType::P : h264::SliceType::B, 2 + picture_count % 7);
    ASSERT_NO_FATAL_FAILURE(check_picture(kAcross, kDown));
  }
  EXPECT_GT(wins[Kind::SkippedAtOnce], 0);
  EXPECT_GT(wins[Kind::Suggested], 0);
}

}  // namespace
}  // namespace cudah264

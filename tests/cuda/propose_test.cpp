#include "cuda/kernels/decide/decide.h"
#include "cuda/kernels/primitives/ranked.h"
#include "tests/cuda/kernel_rig.h"

namespace cudah264 {
namespace {

using h264::MacroblockMotion;
using h264::Motion;

class Proposing : public SceneRig {
 protected:
  // Stands in for the searches, with plain SADs and SATDs: vector_of(search, macroblock, quadrant) is what
  // they found for the partitions that start in that quadrant, unless the 16x16 vector matches them better.
  template <class F>
  void set_matches(F vector_of) {
    for (int search = 0; search < references.searches(); ++search) {
      for (int macroblock = 0; macroblock < kCount; ++macroblock) {
        const plain::Pixels block = plain::read(source, macroblock);
        IntegerPelMatch& match = integer_matches.emplace_back();
        const plain::Pixels unsplit =
            plain::predict(frames, macroblock, motion_of(search, vector_of(search, macroblock, 0)));
        for (int quadrant = 0; quadrant < 4; ++quadrant) {
          const h264::QuarterPel vector = vector_of(search, macroblock, quadrant);
          const plain::Pixels moved = plain::predict(frames, macroblock, motion_of(search, vector));
          if (quadrant == 0) subpel_matches.push_back({vector, plain::satd(block, moved)});
          for (int shape = 0; shape < h264::kShapes; ++shape) {
            if (!h264::starts_partition(shape, quadrant)) continue;
            const int partition = h264::partition_of(shape, quadrant);
            const int own = plain::sad(block, moved, shape, partition);
            const int shared = plain::sad(block, unsplit, shape, partition);
            match.vectors[partition] = own <= shared ? vector : match.vectors[0];
            match.sads[partition] = static_cast<uint16_t>(std::min(own, shared));
          }
        }
      }
    }
  }

  [[nodiscard]] MacroblockMotion motion_of(int search, h264::QuarterPel vector) const {
    const Motion motion = Motion::of(references.ref_of(search), vector);
    return references.list_of(search) == 0 ? plain::uniform(motion)
                                           : plain::uniform(Motion::unused(), motion);
  }

  std::vector<Proposal> propose(int split_shapes, QuietSaving quiet_saving = QuietSaving::None) {
    const ProposeModes kernel{.picture = picture,
                              .references = references,
                              .limits = kLimits,
                              .residual = residual,
                              .prices = prices,
                              .split_rounds = 4,
                              .bipred_rounds = 0,
                              .split_shapes = split_shapes,
                              .split_bits = split_bits,
                              .priced_options = kMaxOptions,
                              .quiet_saving = quiet_saving,
                              .integer_matches = upload(integer_matches),
                              .subpel_matches = upload(subpel_matches),
                              .proposals = zeros<Proposal>(kCount),
                              .provisional = zeros<MacroblockMotion>(kCount)};
    estimates_levels ? launch(ProposeByEstimate{kernel}, kCount) : launch(kernel, kCount);
    provisional = fetch(kernel.provisional, kCount);
    return fetch(kernel.proposals, kCount);
  }

  struct Candidate {
    MacroblockMotion motion;
    int vector_cost;
    int cost;
  };

  // A B picture's candidates of 16x16: the best of each list, and the two together. The cheapest is first.
  [[nodiscard]] std::vector<Candidate> plain_candidates(int macroblock) const {
    std::vector<Candidate> best(2, {{}, 0, kUnaffordable});
    for (int search = 0; search < references.searches(); ++search) {
      const int list = references.list_of(search);
      std::vector<h264::QuarterPel> field(kCount);
      for (int i = 0; i < kCount; ++i) field[i] = subpel_matches[search * kCount + i].vector;
      const h264::QuarterPel guess = plain::guess(geometry, macroblock, field);
      const SubpelMatch& match = subpel_matches[search * kCount + macroblock];
      const int side =
          plain::sad_of_bits(plain::reference_length(references.ref_of(search), references.lengths[list]) +
                                 plain::vector_length(match.vector.x - guess.x, match.vector.y - guess.y),
                             qps[macroblock]);
      if (match.satd + side < best[list].cost)
        best[list] = {motion_of(search, match.vector), side, match.satd + side};
    }
    const MacroblockMotion both = plain::uniform(best[0].motion.lists[0][0], best[1].motion.lists[1][0]);
    const int side = best[0].vector_cost + best[1].vector_cost;
    best.push_back(
        {both, side,
         side + plain::satd(plain::read(source, macroblock), plain::predict(frames, macroblock, both))});
    std::ranges::stable_sort(best, {}, &Candidate::cost);
    return best;
  }

  void check_shortlists();

  int split_bits = 1;
  bool estimates_levels = false;
  std::vector<MacroblockMotion> provisional;
  std::vector<IntegerPelMatch> integer_matches;
  std::vector<SubpelMatch> subpel_matches;
};
RUN_ON_EACH_BACKEND(Proposing);

void Proposing::check_shortlists() {
  make_references(2, 1);
  std::vector<MacroblockMotion> motion(kCount);
  for (auto& one : motion) one.lists[0][0] = random_motion(0, 20);
  for (auto& one : motion) one = plain::uniform(one.lists[0][0], random_motion(1, 20));
  make_source(motion, 60);
  set_matches([&](int search, int macroblock, int) {
    const Motion truth = motion[macroblock].lists[references.list_of(search)][0];
    return h264::quarter_pel(truth.x() + search, truth.y());
  });
  const std::vector<Proposal> proposals = propose(0);

  int listed = 0;
  int with_levels = 0;
  for (int macroblock = 0; macroblock < kCount; ++macroblock) {
    SCOPED_TRACE(macroblock);
    const Proposal& proposal = proposals[macroblock];
    const MacroblockQp& qp = qps[macroblock];
    std::vector<Candidate> candidates = plain_candidates(macroblock);
    const int least = candidates[0].cost;
    std::erase_if(candidates, [&](const Candidate& one) {
      return one.cost > least * 119 / 100 + plain::sad_of_bits(11, qp);
    });
    std::vector<int> totals;
    for (const Candidate& candidate : candidates) {
      const int cost = (estimates_levels ? plain_estimate(macroblock, candidate.motion)
                                         : plain_residual(macroblock, candidate.motion))
                           .coded;
      EXPECT_EQ(proposal.options[totals.size()], candidate.motion);
      EXPECT_EQ(proposal.costs[totals.size()], cost);
      totals.push_back(cost +
                       plain::distortion_of_price(
                           prices.inter + prices.vector * 16 * candidate.vector_cost / qp.sad_per_bit, qp));
      ++listed;
    }
    EXPECT_EQ(proposal.costs[totals.size()], kUnaffordable);
    EXPECT_EQ(proposal.likely_satd, least);
    EXPECT_EQ(proposal.likely_cost, std::ranges::min(totals));
    EXPECT_EQ(proposal.likely_option, std::ranges::min_element(totals) - totals.begin());
    EXPECT_EQ(provisional[macroblock], proposal.options[proposal.likely_option]);
    EXPECT_EQ(proposal.intra_cost, kUnaffordable);
    with_levels += int{proposal.likely_has_levels()};
  }
  EXPECT_GT(with_levels, 0);
  EXPECT_GT(listed, kCount);
  EXPECT_LT(listed, 3 * kCount);
}

TEST_P(Proposing, CandidatesNearTheBestSatdAreListedInOrderWithTheirPlainCosts) { check_shortlists(); }

TEST_P(Proposing, AnEstimateOfTheLevelsStandsInForTheQuantiser) {
  estimates_levels = true;
  check_shortlists();
}

TEST_P(Proposing, PartitionsThatMoveApartGetTheirOwnVectorsAndReferences) {
  make_references(2, 0);
  std::vector<MacroblockMotion> motion(kCount, plain::uniform(Motion::unused()));
  for (int macroblock = 0; macroblock < kCount; ++macroblock) {
    Motion partitions[h264::kPartitions];
    for (Motion& one : partitions) one = random_motion(0, 4, 4);
    // A shape is tried only where the nearest reference gains by it, so its last partition moves in that one.
    Motion& last = partitions[h264::partition_of(macroblock % h264::kShapes, 3)];
    last = Motion::of(0, last.x(), last.y());
    for (int quadrant = 0; quadrant < 4; ++quadrant) {
      motion[macroblock].lists[0][quadrant] =
          partitions[h264::partition_of(macroblock % h264::kShapes, quadrant)];
    }
  }
  make_source(motion, 0);
  set_matches([&](int, int macroblock, int quadrant) {
    const Motion truth = motion[macroblock].lists[0][quadrant];
    return h264::quarter_pel(truth.x(), truth.y());
  });
  const std::vector<Proposal> proposals = propose(3);
  for (int macroblock = 0; macroblock < kCount; ++macroblock) {
    const Proposal& proposal = proposals[macroblock];
    EXPECT_EQ(proposal.options[proposal.likely_option], motion[macroblock]) << "macroblock " << macroblock;
    EXPECT_EQ(proposal.costs[proposal.likely_option], 0) << "macroblock " << macroblock;
  }

  split_bits = 100'000;  // More than any partition can save.
  for (const Proposal& proposal : propose(3))
    EXPECT_EQ(h264::shape_of(proposal.options[proposal.likely_option]), 0);
}

TEST_P(Proposing, AQuietMacroblocksSquaredErrorComesNearItsQuantisedCost) {
  make_references(1, 0);
  std::vector<MacroblockMotion> motion(kCount);
  for (auto& one : motion) one = plain::uniform(random_motion(0, 20));
  make_source(motion, 3);
  set_matches([&](int, int macroblock, int) {
    const Motion truth = motion[macroblock].lists[0][0];
    return h264::quarter_pel(truth.x(), truth.y());
  });
  const std::vector<Proposal> proposals = propose(3, QuietSaving::Search);

  int unquantised = 0;
  for (int macroblock = 0; macroblock < kCount; ++macroblock) {
    SCOPED_TRACE(macroblock);
    const Proposal& proposal = proposals[macroblock];
    const int quantised = plain_residual(macroblock, motion[macroblock]).dropped;
    EXPECT_EQ(proposal.quiet != 0, proposal.costs[0] == proposal.dropped[0]);
    // The quantiser rounds each of its 384 coefficients towards zero.
    EXPECT_NEAR(proposal.dropped[0], quantised, quantised / 4.0 + 384);
    unquantised += int{proposal.dropped[0] != quantised};
  }
  EXPECT_GT(unquantised, 0);
  EXPECT_LT(unquantised, kCount);
}

// Each column of the source has one shade, so the macroblock above predicts it exactly.
TEST_P(Proposing, IntraIsProposedWhereTheNeighboursPredictBetterThanMotionDoes) {
  make_references(1, 1);
  const MacroblockMotion still = plain::uniform(Motion::of(0, 0, 0));
  make_source(std::vector(kCount, still), 0);
  for (int macroblock = 0; macroblock < kCount; ++macroblock) {
    plain::Pixels pixels{};
    for (int i = 0; i < 256; ++i) pixels[0][i / 16][i % 16] = i % 16 * 77 % 256;
    plain::write(source, macroblock, pixels);
  }
  picture.source = upload(source.bytes);
  set_matches([](int, int, int) { return h264::quarter_pel(0, 0); });
  std::vector<Proposal> inter = propose(0);
  constexpr int kQuiet = kCount - 1;
  inter[kQuiet].quiet = 1;

  for (const bool estimates : {false, true}) {
    const ProposeIntra kernel{.picture = picture,
                              .refresh = {},
                              .residual = residual,
                              .intra = {.try_8x8 = true, .try_4x4 = false, .header_price = prices.intra},
                              .split_reach = 200,
                              .integer_matches = upload(integer_matches),
                              .proposals = upload(inter),
                              .provisional = upload(provisional)};
    estimates ? launch(ProposeIntraByEstimate{kernel}, kCount) : launch(kernel, kCount);
    const auto proposals = fetch(kernel.proposals, kCount);
    const auto guesses = fetch(kernel.provisional, kCount);
    for (int macroblock = kAcross; macroblock < kQuiet; ++macroblock) {
      EXPECT_EQ(proposals[macroblock].intra_cost, plain::distortion_of_price(prices.intra, qps[macroblock]));
      EXPECT_TRUE(guesses[macroblock].intra()) << "macroblock " << macroblock;
    }
    EXPECT_GT(proposals[0].intra_cost, 10 * proposals[kAcross].intra_cost) << "nothing lies above it";
    EXPECT_EQ(proposals[kQuiet].intra_cost, kUnaffordable);
    EXPECT_EQ(guesses[kQuiet], provisional[kQuiet]);
  }
}

// Intra 16x16 has no diagonal direction.
TEST_P(Proposing, SplitIntraIsProposedForDiagonalStripes) {
  make_references(1, 1);
  make_source(std::vector(kCount, plain::uniform(Motion::of(0, 0, 0))), 0);
  plain::Pixels pixels{};
  for (int y = 0; y < 16; ++y) {
    for (int x = 0; x < 16; ++x) pixels[0][y][x] = 30 + 24 * std::abs((x - y + 16) % 16 - 8);
  }
  for (int macroblock = 0; macroblock < kCount; ++macroblock) plain::write(source, macroblock, pixels);
  picture.source = upload(source.bytes);
  set_matches([](int, int, int) { return h264::quarter_pel(0, 0); });
  const std::vector<Proposal> inter = propose(0);

  for (const bool estimates : {false, true}) {
    const auto propose_intra = [&](bool try_8x8, bool try_4x4) {
      const ProposeIntra kernel{.picture = picture,
                                .refresh = {},
                                .residual = residual,
                                .intra = {try_8x8, try_4x4, prices.intra},
                                .split_reach = 1000,
                                .integer_matches = upload(integer_matches),
                                .proposals = upload(inter),
                                .provisional = upload(provisional)};
      estimates ? launch(ProposeIntraByEstimate{kernel}, kCount) : launch(kernel, kCount);
      return fetch(kernel.proposals, kCount)[kAcross + 1];
    };
    const Proposal unsplit = propose_intra(false, false);
    EXPECT_EQ(unsplit.intra_type, static_cast<int>(h264::MbType::Intra16x16));
    for (const bool large : {false, true}) {
      const Proposal split = propose_intra(large, !large);
      EXPECT_EQ(split.intra_type, static_cast<int>(large ? h264::MbType::Intra8x8 : h264::MbType::Intra4x4));
      EXPECT_LT(split.intra_cost, unsplit.intra_cost);
    }
  }
}

}  // namespace
}  // namespace cudah264

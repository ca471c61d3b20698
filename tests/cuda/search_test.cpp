#include <climits>

#include "tests/cuda/kernel_rig.h"

namespace cudah264 {
namespace {

using h264::Motion;

class MotionSearch : public SceneRig {
 protected:
  // Each macroblock of the source moves by a vector of its own.
  void plant(int reach, int step, int noise) {
    make_references(1, 0);
    for (auto& one : planted) one = plain::uniform(random_motion(0, reach, step));
    make_source(planted, noise);
  }
  [[nodiscard]] SearchedSource searched() const { return {references.entries[0][0].samples, 64, 0}; }
  [[nodiscard]] plain::Pixels moved(int macroblock, int x, int y) const {
    return plain::predict(frames, macroblock, plain::uniform(Motion::of(0, x, y)));
  }

  // The SAD of an integer-pel vector, plus the price of its bits.
  [[nodiscard]] int integer_cost(int macroblock, const plain::Pixels& block, int dx, int dy) const {
    const auto price = [&](int part) {
      return plain::sad_of_bits(plain::vector_length(4 * part, 0) - 1, qps[macroblock]);
    };
    int cost = price(dx) + price(dy);
    for (int i = 0; i < 256; ++i) {
      cost +=
          std::abs(block[0][i / 16][i % 16] - frames[0][0].at(0, 16 * (macroblock % kAcross) + i % 16 + dx,
                                                              16 * (macroblock / kAcross) + i / 16 + dy));
    }
    return cost;
  }

  // Tries the match and the guessed predictor, and then a pair of opposite steps at a time from the best.
  [[nodiscard]] SubpelMatch plain_refine(int macroblock, const std::vector<h264::QuarterPel>& starts) const {
    const h264::QuarterPel predictor = plain::guess(geometry, macroblock, starts);
    SubpelMatch best{};
    int least = INT_MAX;
    const auto attempt = [&](int x, int y) {
      if (std::abs(x) > kLimits.max_x || std::abs(y) > kLimits.max_y) return;
      const int satd = plain::satd(plain::read(source, macroblock), moved(macroblock, x, y));
      const int cost =
          satd +
          plain::sad_of_bits(plain::vector_length(x - predictor.x, y - predictor.y), qps[macroblock]) / 2;
      if (cost < least) best = {h264::quarter_pel(x, y), satd};
      least = std::min(least, cost);
    };
    attempt(starts[macroblock].x, starts[macroblock].y);
    attempt(predictor.x, predictor.y);
    for (const auto& [dx, dy] : {std::pair{2, 0}, {0, 2}, {1, 0}, {0, 1}, {1, 1}, {1, -1}}) {
      const int good = dx != 0 && dy != 0 ? good_match.for_diagonal_steps : good_match.for_subpel_steps;
      if (least < plain::sad_of_bits(good, qps[macroblock])) break;
      const h264::QuarterPel centre = best.vector;
      attempt(centre.x + dx, centre.y + dy);
      attempt(centre.x - dx, centre.y - dy);
    }
    return best;
  }

  void check_refinement() {
    std::vector<IntegerPelMatch> matches(kCount);
    std::vector<h264::QuarterPel> starts(kCount);
    for (int macroblock = 0; macroblock < kCount; ++macroblock) {
      const Motion truth = planted[macroblock].lists[0][0];
      starts[macroblock] = matches[macroblock].vectors[0] =
          h264::quarter_pel(truth.x() / 4 * 4, truth.y() / 4 * 4);
      matches[macroblock].sads[0] = 1;  // No exact match.
    }
    const RefineMotion kernel{
        picture, references, kLimits, 6, good_match, upload(matches), zeros<SubpelMatch>(kCount)};
    launch(kernel, kCount);
    const auto refined = fetch(kernel.subpel_matches, kCount);
    for (int macroblock = 0; macroblock < kCount; ++macroblock) {
      const SubpelMatch expected = plain_refine(macroblock, starts);
      EXPECT_EQ(Motion::of(0, refined[macroblock].vector), Motion::of(0, expected.vector))
          << "macroblock " << macroblock;
      EXPECT_EQ(refined[macroblock].satd, expected.satd) << "macroblock " << macroblock;
    }
  }

  GoodMatch good_match{};
  std::vector<h264::MacroblockMotion> planted{kCount};
};
RUN_ON_EACH_BACKEND(MotionSearch);

TEST_P(MotionSearch, TheFullSearchFindsTheCheapestPositionInRange) {
  constexpr int kRange = 7;
  plant(4 * kRange + 8, 1, 30);
  const SearchFull kernel{picture, {4 * kRange, 4 * kRange, 0}, {searched()}, zeros<BlockLink>(kCount)};
  launch(kernel, kCount);
  const auto seeds = fetch(kernel.seeds, kCount);
  for (int macroblock = 0; macroblock < kCount; ++macroblock) {
    const plain::Pixels block = plain::read(source, macroblock);
    int least = INT_MAX;
    for (int dy = -kRange; dy <= kRange; ++dy) {
      for (int dx = -kRange; dx <= kRange; ++dx)
        least = std::min(least, integer_cost(macroblock, block, dx, dy));
    }
    const h264::QuarterPel found = seeds[macroblock].vectors[0];
    EXPECT_EQ(integer_cost(macroblock, block, found.x / 2, found.y / 2), least)
        << "macroblock " << macroblock;
  }
}

TEST_P(MotionSearch, TheIntegerSearchWalksFromItsSeedsToTheTrueMotionAndReportsEachPartitionsSad) {
  plant(5, 4, 2);
  std::vector<BlockLink> links(kCount);
  for (int macroblock = 0; macroblock < kCount; ++macroblock) {
    const Motion truth = planted[macroblock].lists[0][0];  // The seeds are two pixels off, and at half scale.
    links[macroblock].vectors[1] =
        h264::quarter_pel(truth.x() / 4 + (macroblock % 2 == 0 ? 2 : -2), truth.y() / 4 + between(-2, 2));
  }
  const SearchIntegerPel kernel{.picture = picture,
                                .limits = kLimits,
                                .sources = {searched()},
                                .seeds = {{upload(links), 1, 512}},
                                .first_step = 1,
                                .search_quadrants = true,
                                .lengths = {1, 0},
                                .matches = zeros<IntegerPelMatch>(kCount)};
  launch(kernel, kCount);
  const auto matches = fetch(kernel.matches, kCount);
  for (int macroblock = 0; macroblock < kCount; ++macroblock) {
    SCOPED_TRACE(macroblock);
    const IntegerPelMatch& match = matches[macroblock];
    EXPECT_EQ(Motion::of(0, match.vectors[0]), planted[macroblock].lists[0][0]);
    for (int i = 0; i < 4 * h264::kShapes; ++i) {
      const int partition = h264::partition_of(i / 4, i % 4);
      const h264::QuarterPel vector = match.vectors[partition];
      EXPECT_EQ(match.sads[partition], plain::sad(plain::read(source, macroblock),
                                                  moved(macroblock, vector.x, vector.y), i / 4, partition));
    }
  }
}

TEST_P(MotionSearch, RefinementTakesTheStepsThatAPlainSearchTakes) {
  plant(kLimits.max_y + 2, 1, 6);
  check_refinement();
}

TEST_P(MotionSearch, WhereBitsAreDearRefinementLeansTowardsThePredictor) {
  plant(6, 1, 6);
  for (MacroblockQp& qp : qps) qp.sad_per_bit = static_cast<uint16_t>(between(500, 3000));
  picture.qps = upload(qps);
  check_refinement();
}

TEST_P(MotionSearch, RefinementStopsAtAMatchThatIsGoodEnough) {
  for (const int bits : {100, 200, 400, 800, 1600}) {
    plant(12, 1, 6);
    good_match.for_subpel_steps = bits / 4;
    good_match.for_diagonal_steps = bits;
    check_refinement();
  }
}

TEST_P(MotionSearch, AFurtherReferenceIsSearchedOnlyWhereTheNearestMatchesBadly) {
  make_references(2, 0);
  for (int macroblock = 0; macroblock < kCount; ++macroblock)
    planted[macroblock] = plain::uniform(Motion::of(macroblock % 2, 0, 0));
  make_source(planted, 0);
  SearchIntegerPel kernel{.picture = picture,
                          .limits = kLimits,
                          .sources = {searched(), {references.entries[0][1].samples, 64, 0}},
                          .first_step = 1,
                          .good_match = {.for_further_references = 20},
                          .lengths = {2, 0},
                          .matches = zeros<IntegerPelMatch>(size_t{2} * kCount)};
  launch(kernel, kernel.items());
  kernel.further = true;
  launch(kernel, kernel.items());
  const auto further = fetch(kernel.matches + kCount, kCount);
  for (int macroblock = 0; macroblock < kCount; ++macroblock) {
    EXPECT_EQ(further[macroblock].sads[0], macroblock % 2 == 0 ? IntegerPelMatch::kNotSearched : 0)
        << "macroblock " << macroblock;
  }
}

TEST_P(MotionSearch, TheWindowSearchFindsTheCheapestPositionAtThePyramidsTop) {
  const Geometry large = Geometry::of(18, 13);
  std::vector<uint8_t> pictures[2];
  const Pyramid pyramid = Pyramid::of(large);
  SearchWindow kernel{{large, pyramid.levels[kPyramidLevels - 1], 0, nullptr, {}}};
  uint8_t* on_device[2];
  for (int i = 0; i < 2; ++i) {
    std::vector<uint8_t> samples(large.picture_bytes());
    std::ranges::generate(samples, [&] { return between(0, 255); });
    on_device[i] = zeros<uint8_t>(pyramid.bytes);
    const MeasureSources measure{large,
                                 pyramid,
                                 zeros<Tally<SourceTotals>>(1),
                                 zeros<SourceTotals>(1),
                                 {{upload(samples), on_device[i], zeros<BlockMeasure>(large.macroblocks())}},
                                 {},
                                 nullptr};
    launch(measure, measure.items_per_source());
    pictures[i] = fetch(on_device[i], pyramid.bytes);
  }
  const Plane block = kernel.level.plane(pictures[0].data());
  const Plane other = kernel.level.plane(pictures[1].data());
  const auto cost = [&](int index, int dx, int dy) {
    int total = 2 * plain::vector_length(dx, dy);
    for (int i = 0; i < 64; ++i) {
      const int x = 8 * (index % kernel.level.columns) + i % 8;
      const int y = 8 * (index / kernel.level.columns) + i / 8;
      total += std::abs(*block.at(x, y) - *other.at(std::clamp(x + dx, 0, other.width - 1),
                                                    std::clamp(y + dy, 0, other.height - 1)));
    }
    return total;
  };
  for (const int range : {2, 7, 24}) {
    kernel.range = 8 * range;
    kernel.pairs[0] = {on_device[0], on_device[1], zeros<IntegerPel>(pyramid.vectors), nullptr, 0, {64, 0}};
    launch(kernel, kernel.level.blocks());
    const auto found = fetch(kernel.pairs[0].field + kernel.level.first_vector, kernel.level.blocks());
    for (int index = 0; index < kernel.level.blocks(); ++index) {
      int least = INT_MAX;
      for (int i = 0; i < 4 * range * range; ++i)
        least = std::min(least, cost(index, i % (2 * range) - range, i / (2 * range) - range));
      EXPECT_EQ(cost(index, found[index].x, found[index].y), least)
          << "block " << index << " within " << range;
    }
  }
}

}  // namespace
}  // namespace cudah264

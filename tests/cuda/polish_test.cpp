#include "cuda/kernels/decide/polish.h"

#include "tests/cuda/kernel_rig.h"

namespace cudah264 {
namespace {

using h264::MacroblockMotion;
using h264::Motion;

class Polishing : public SceneRig {
 protected:
  std::vector<MacroblockMotion> polish(const std::vector<MacroblockMotion>& motion, VectorLimits limits) {
    PolishMotion kernel{.picture = picture,
                        .references = references,
                        .limits = limits,
                        .skip = {h264::SliceType::P, nullptr},
                        .residual = residual,
                        .prices = prices,
                        .phase = 0,
                        .motion = upload(motion),
                        .decisions = upload(std::vector(kCount, Decision::of(false, 0)))};
    for (; kernel.phase < PolishMotion::kPhases; ++kernel.phase) launch(kernel, kernel.items());
    return fetch(kernel.motion, kCount);
  }
};
RUN_ON_EACH_BACKEND(Polishing);

TEST_P(Polishing, MendsVectorsThatAreAStepOffButLeavesIntraAloneAndKeepsToTheLimits) {
  make_references(1, 0);
  const MacroblockMotion truth = plain::uniform(Motion::of(0, 9, -5));
  make_source(std::vector(kCount, truth), 0);
  std::vector<MacroblockMotion> motion(kCount);
  for (int i = 0; i < kCount; ++i) motion[i] = plain::uniform(Motion::of(0, 8, -5));
  motion[8] = plain::uniform(Motion::unused());

  const auto polished = polish(motion, kLimits);
  EXPECT_TRUE(polished[8].intra());
  EXPECT_GT(std::ranges::count(polished, truth), kCount / 2);
  for (const MacroblockMotion& one : polish(motion, {.max_x = 8, .max_y = 48, .refreshed_rows = 0})) {
    for (const Motion quadrant : one.lists[0]) EXPECT_LE(quadrant.x(), 8);
  }
}

}  // namespace
}  // namespace cudah264

#include "cuda/stages/workspace.h"

#include <algorithm>

#include "cuda/kernels/entropy/entropy.h"

namespace cudah264 {
namespace {

// Lays two sets of arrays over the same memory. The first is dead before the second is written.
template <class Earlier, class Later>
void share(Carver& carver, Earlier place_earlier, Later place_later) {
  Carver earlier = carver;
  place_earlier(earlier);
  place_later(carver);
  if (earlier.used() > carver.used()) carver = earlier;
}

}  // namespace

Workspace::Workspace(const Settings& settings, Device& device) {
  const Geometry geometry = geometry_of(settings);
  const size_t macroblocks = geometry.macroblocks();
  const size_t searches =
      std::max(settings.p_references, settings.bframes > 0 ? 2 * settings.b_references : 0);
  memory = Carver::allocate(device, Memory::Device, [&](Carver& carver) {
    carver.add(output.totals, 1);
    carver.add(output.done, macroblocks);
    carver.add(output.last_qps, geometry.rows);
    carver.add(output.motion, macroblocks);
    carver.add(decisions, macroblocks);
    carver.add(ready.counts, 1);
    carver.add(ready.entries, macroblocks);
    carver.add(ready.blockers, macroblocks);
    carver.add(listing_progress, ListBins::progress_words(geometry));
    zeroed_bytes = carver.used();
    carver.add(qps, macroblocks);
    carver.add(prices, 1);
    // CodeInter is the first to write any of the later ones, and no stage from there on reads the earlier.
    share(
        carver,
        [&](Carver& earlier) {
          earlier.add(full_seeds, settings.search == SearchMethod::Full ? searches * macroblocks : 0);
          earlier.add(integer_matches, searches * macroblocks);
          earlier.add(subpel_matches, searches * macroblocks);
          earlier.add(provisional, macroblocks);
        },
        [&](Carver& later) {
          later.add(output.records, macroblocks);
          later.add(output.payload, macroblocks * h264::most_payload_words(geometry.full_chroma()));
          later.add(output.unfiltered, geometry.picture_bytes());
        });
    // CodeIntra is the last to read the proposals.
    share(
        carver, [&](Carver& earlier) { earlier.add(proposals, macroblocks); },
        [&](Carver& later) { later.add(edges, macroblocks); });
  });
}

}  // namespace cudah264

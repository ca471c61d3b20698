#include "cuda/stages/workspace.h"

#include <algorithm>

namespace cudah264 {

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
    zeroed_bytes = carver.used();
    carver.add(output.records, macroblocks);
    carver.add(output.payload, macroblocks * h264::most_payload_words(geometry.full_chroma()));
    carver.add(output.unfiltered, geometry.picture_bytes());
    carver.add(provisional, macroblocks);
    carver.add(qps, macroblocks);
    carver.add(prices, 1);
    carver.add(full_seeds, settings.search == SearchMethod::Full ? searches * macroblocks : 0);
    carver.add(integer_matches, searches * macroblocks);
    carver.add(subpel_matches, searches * macroblocks);
    carver.add(proposals, macroblocks);
    carver.add(edges, macroblocks);
  });
}

}  // namespace cudah264

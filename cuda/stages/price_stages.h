// Hands the counts of CABAC's bins on from picture to picture, and fills in the kernels that use them.
#pragma once

#include <deque>
#include <map>

#include "cuda/device/pool.h"
#include "cuda/stages/workspace.h"

namespace cudah264 {

// Pictures of one layer are alike, so each is priced by the counts of an earlier one of its layer. That one
// lies about a pyramid back, where waiting for it holds nothing up.
class PriceHistory {
 public:
  PriceHistory(const Settings& settings, Device& device, int pictures);

  // Takes the pictures in decoding order, and gives each its counts and the earlier ones.
  void link(const PicturePlan& plan);

 private:
  const Settings& settings_;
  Device& device_;
  Pool<CountBuffers> pool_;
  std::map<int, std::deque<std::shared_ptr<CountBuffers>>> by_layer_;
};

PricedContexts priced_contexts();

// Before the first stage that prices levels, and after the picture's records are final.
void set_prices(const Settings& settings, const PicturePlan& plan, const Workspace& workspace, Queue& queue);
void count_bins(const Settings& settings, const PicturePlan& plan, const Workspace& workspace, Queue& queue);

}  // namespace cudah264

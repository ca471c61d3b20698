#include "common/control/settings/prices.h"

namespace cudah264 {

const Prices& prices_for(bool cabac) {
  static constexpr Prices kCabac{
      .residual = {.levels_4x4 = {56, 13, 40, 32},
                   .levels_8x8 = {52, 12, 40, 24},
                   .block_group = 16,
                   .any_levels = 36,
                   .exact = {.nonzero = 22, .escape = 16, .block = 24, .bin = 10}},
      .modes =
          {.skip = 4, .skip_step = 10, .direct = 36, .inter = 8, .partition = 44, .intra = 184, .vector = 11},
      .surcharges_4x4 = {0, 0, 0, 16},
      .surcharges_8x8 = {0, 0, 0, -8}};
  static constexpr Prices kCavlc{
      .residual = {.levels_4x4 = {60, 10, 40, 24},
                   .levels_8x8 = {68, 6, 40, 96},
                   .block_group = 24,
                   .any_levels = 16,
                   .exact = {.nonzero = 22, .escape = 24, .block = 24, .bin = 0}},
      .modes =
          {.skip = 4, .skip_step = 0, .direct = 48, .inter = 8, .partition = 28, .intra = 176, .vector = 16},
      .surcharges_4x4 = {},
      .surcharges_8x8 = {}};
  return cabac ? kCabac : kCavlc;
}

}  // namespace cudah264

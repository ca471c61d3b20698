#include "common/control/settings/presets.h"

#include <array>

namespace cudah264 {

const PresetRow& preset_row(Preset preset) {
  using enum UsedIn;
  // clang-format off
  static constexpr std::array<PresetRow, 10> kRows{{
  // The columns are PresetRow's and then Effort's fields, in order.
      {7,  70, 0,  1, 1, false, false, false, false, {2,  0, 0, 1, 0, 16, 8,  8,  IAndP, None,  None,  150, false}},  // ultrafast
      {7,  70, 8,  1, 1, false, true,  true,  true,  {4,  0, 0, 1, 1, 20, 12, 12, IAndP, I,     I,     150, false}},  // superfast
      {7,  70, 16, 1, 1, false, true,  true,  true,  {4,  0, 1, 1, 2, 30, 17, 16, IAndP, IAndP, I,     150, false}},  // veryfast
      {7,  81, 24, 2, 1, true,  true,  true,  true,  {4,  0, 1, 2, 2, 40, 23, 24, All,   IAndP, IAndP, 200, true}},   // faster
      {7,  81, 32, 2, 1, true,  true,  true,  true,  {6,  2, 2, 3, 2, 60, 34, 40, All,   IAndP, IAndP, 200, true}},   // fast
      {7,  81, 40, 3, 2, true,  true,  true,  true,  {6,  2, 2, 3, 2, 60, 34, 64, All,   All,   IAndP, 200, true}},   // medium
      {7,  81, 48, 4, 2, true,  true,  true,  true,  {8,  4, 3, 4, 2, 0,  0,  0,  All,   All,   All,   400, true}},   // slow
      {15, 81, 48, 5, 3, true,  true,  true,  true,  {8,  4, 3, 4, 2, 0,  0,  0,  All,   All,   All,   400, true}},   // slower
      {15, 81, 96, 6, 3, true,  true,  true,  true,  {10, 6, 3, 4, 2, 0,  0,  0,  All,   All,   All,   400, true}},   // veryslow
      {15, 81, 96, 6, 3, true,  true,  true,  true,  {10, 6, 3, 4, 2, 0,  0,  0,  All,   All,   All,   400, true}},   // placebo
  }};
  // clang-format on
  return kRows.at(static_cast<size_t>(preset));
}

}  // namespace cudah264

// Which classes turn a residual into levels, in each mode of coding.
#pragma once

#include <type_traits>

#include "cuda/kernels/code/bypass.h"

namespace cudah264 {

// A block in a lane, a plane's 4x4 blocks, and four 8x8 blocks.
template <class Mode>
using BlockCoder = std::conditional_t<Mode::kLossless, BlockBypass, BlockQuantiser>;
template <class Mode>
using SmallBlocks = std::conditional_t<Mode::kLossless, Bypass4x4<Mode>, Residual4x4<Mode>>;
template <class Mode>
using LargeBlocks = std::conditional_t<Mode::kLossless, Bypass8x8, Residual8x8>;

}  // namespace cudah264

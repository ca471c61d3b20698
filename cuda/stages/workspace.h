// The memory that one picture needs while it is being coded.
#pragma once

#include "cuda/kernels/code/code.h"
#include "cuda/kernels/loop_filter/loop_filter.h"
#include "cuda/stages/pictures.h"

namespace cudah264 {

struct Workspace {
  Workspace(const Settings& settings, Device& device);

  std::shared_ptr<uint8_t[]> memory;
  size_t zeroed_bytes = 0;  // This much of the memory, from its start, is cleared before each picture.
  CodedOutput output{};
  Decision* decisions = nullptr;
  h264::MacroblockMotion* provisional = nullptr;
  MacroblockQp* qps = nullptr;
  PriceTable* prices = nullptr;
  BlockLink* full_seeds = nullptr;
  IntegerPelMatch* integer_matches = nullptr;
  SubpelMatch* subpel_matches = nullptr;
  Proposal* proposals = nullptr;
  ReadyList ready{};
  EdgeStrengths* edges = nullptr;
  uint32_t* listing_progress = nullptr;
};

}  // namespace cudah264

// How a coded picture gets to the host.
#pragma once

#include "cuda/stages/workspace.h"

namespace cudah264 {

// Pinned memory for a picture's results, which the entropy coder reads in place.
struct Results {
  // With room for a usual picture.
  Results(const Settings& settings, Device& device);
  // `capacity` is a multiple of eight.
  Results(const Settings& settings, Device& device, uint32_t capacity);

  std::shared_ptr<uint8_t[]> memory;
  PictureTotals* totals = nullptr;
  uint32_t* slice_ends = nullptr;  // These two are for CABAC.
  uint32_t* has_pcm = nullptr;
  h264::Macroblock* records = nullptr;  // For CAVLC.
  uint16_t* words = nullptr;            // CABAC's bins, or the payload for CAVLC.
  uint32_t capacity;                    // In words.
  uint8_t* reconstruction = nullptr;
  size_t reconstruction_bytes = 0;
  std::unique_ptr<Event> arrived;
};

// Queues what completes a coded picture's records.
void label(const Settings& settings, const PicturePlan& plan, const SkipInference& skip,
           const Workspace& workspace, Queue& queue);

// Queues what brings a coded picture to the host: as its bins for CABAC, and as it is for CAVLC.
void download(const Settings& settings, const PicturePlan& plan, const Workspace& workspace,
              const Results& results, Queue& queue);

// Holds all that a picture's queued work uses, until its results are there.
std::unique_ptr<Coding> make_coding(const Settings& settings, Device& device, PicturePlan plan,
                                    std::shared_ptr<Workspace> workspace, std::shared_ptr<Results> results,
                                    std::unique_ptr<Queue> queue);

}  // namespace cudah264

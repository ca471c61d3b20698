// What the device holds for one picture.
#pragma once

#include <map>
#include <memory>
#include <utility>

#include "common/control/settings/settings.h"
#include "common/h264/weights.h"
#include "common/pipeline/backend.h"
#include "cuda/device/buffers.h"
#include "cuda/kernels/code/prices.h"
#include "cuda/kernels/lookahead/lookahead.h"
#include "cuda/stages/ingest.h"

namespace cudah264 {

// A picture as it came in, with what is known of each macroblock.
struct SourceBuffers {
  std::shared_ptr<uint8_t[]> memory;
  uint8_t* samples = nullptr;
  BlockMeasure* measures = nullptr;
  uint32_t* importance = nullptr;
  std::unique_ptr<Event> arrived;
  std::shared_ptr<void> image_owner;  // Until the upload is known to be over.
};

// A picture as a decoder will have it.
struct ReferenceBuffers {
  std::shared_ptr<uint8_t[]> memory;
  uint8_t* samples = nullptr;
  uint8_t* still = nullptr;
  std::unique_ptr<Event> ready;
};

// The bins of a picture and, with less weight, of earlier ones like it.
struct CountBuffers {
  std::shared_ptr<BinCounts[]> counts;
  std::unique_ptr<Event> ready;
};

// Smaller copies of a source's luma.
using PyramidBuffer = std::shared_ptr<uint8_t[]>;
// The coarse motion from one picture to another, at each level of the pyramid.
using FieldBuffer = std::shared_ptr<IntegerPel[]>;
// How each macroblock is best predicted from given references.
using LinkBuffer = std::shared_ptr<BlockLink[]>;

class StoredPicture final : public DevicePicture {
 public:
  struct Estimate {
    std::shared_ptr<LinkBuffer> links;
    std::shared_ptr<LinkBuffer> earlier_links;  // With me=fast, those of the question's motion hint.
  };
  // How it moved from the picture before it. Both are null where that is not known.
  struct Hint {
    std::shared_ptr<FieldBuffer> field;
    std::shared_ptr<LinkBuffer> links;
  };
  // How far back and ahead a prediction reaches; 0 for nowhere.
  using Reach = std::pair<int, int>;

  using DevicePicture::DevicePicture;

  // Positive for the past.
  [[nodiscard]] int distance_from(const DevicePicture& other) const {
    return static_cast<int>(display_index() - other.display_index());
  }
  [[nodiscard]] Reach reach(const DevicePicture* past, const DevicePicture* future) const {
    return {past != nullptr ? distance_from(*past) : 0, future != nullptr ? -distance_from(*future) : 0};
  }
  // The future's share, of 64, in a bi-prediction.
  [[nodiscard]] int second_weight(const Settings& settings, const DevicePicture& past,
                                  const DevicePicture* future) const {
    if (future == nullptr || !settings.stream.sequence.implicit_bipred) return 32;
    return h264::implicit_weight(past.display_index(), display_index(), future->display_index());
  }

  std::shared_ptr<SourceBuffers> source;
  ExtremesReader read_extremes;
  // These three are the planning thread's, and last only while questions may name the picture.
  std::shared_ptr<PyramidBuffer> pyramid;
  std::map<int, std::shared_ptr<FieldBuffer>> fields;  // By distance.
  Hint hint;
  std::map<Reach, Estimate> estimates;  // Once it has its type, only the one that it is coded by.
  bool leant_on = false;                // Its importance has been worked out.
  std::shared_ptr<Event> propagated;    // Passes once that importance is there.
  std::shared_ptr<ReferenceBuffers> reference;
  bool has_price_history = false;
  std::shared_ptr<CountBuffers> counts;  // These two are from PriceHistory, and may be null.
  std::shared_ptr<CountBuffers> earlier_counts;
};

inline StoredPicture& stored(DevicePicture& picture) { return static_cast<StoredPicture&>(picture); }

// A lookahead has to keep ahead of the pictures being coded. Live pictures do best in the order that they
// came.
inline Priority priority_ahead_of_coding(const Settings& settings) {
  return settings.stream.held_frames > 0 ? Priority::Lookahead : Priority::Live;
}

inline Geometry geometry_of(const Settings& settings) {
  const h264::VideoFormat& format = settings.options.format;
  return Geometry::of(format.width_in_mbs(), format.height_in_mbs(), format.full_chroma());
}

}  // namespace cudah264

// Turns buffers into the encoder's images.
#pragma once

#include <memory>

#include "common/pipeline/image.h"
#include "gst/caps/formats.h"
#include "gst/handles.h"
#include "gst/memory/placement.h"

namespace cudah264::gst {

// The part of a buffer's frame that is shown.
GstVideoRectangle visible_part(GstBuffer* buffer, const GstVideoInfo& info);

class InputReader {
 public:
  explicit InputReader(const GstVideoCodecState& state);

  // The image's owner keeps the buffer mapped. Memory that `place` cannot reach is read through the host.
  // Throws an Error where the buffer does not hold a whole frame.
  Image read(GstBuffer* buffer, const Place& place);

 private:
  std::shared_ptr<GstVideoFrame> repack(const GstVideoFrame& frame);

  GstVideoInfo info_;
  InputFormat format_;
  h264::Colour colour_;
  Owned<GstVideoConverter> repacker_;
  GstVideoInfo repacked_info_{};
};

}  // namespace cudah264::gst

// The order of the stages that code one picture.
#pragma once

#include "cuda/stages/results.h"

namespace cudah264 {

class PictureStages {
 public:
  // A picture with no reference buffers is not deblocked. `intra_order` is that of CodeIntra.
  PictureStages(const Settings& settings, const PicturePlan& plan, const Workspace& workspace,
                const uint32_t* intra_order, Queue& queue);

  void run(const Results& results);

 private:
  // Launches the kernel that a stage has for the stream's chroma format, lossless or not.
  template <class Stage>
  void launch_in_mode(const Stage& stage, int items);

  void assign_qps();
  void search_integer_pel();
  void refine();
  void propose();
  void commit();
  void polish();
  void code();
  void deblock();
  void interpolate();
  void report(const Results& results);

  // The views of picture_views.h that several stages share.
  [[nodiscard]] VectorLimits vector_limits() const;
  [[nodiscard]] RefreshRows refresh_rows() const;
  [[nodiscard]] SkipInference skip_inference() const;
  [[nodiscard]] ResidualCoding residual_for_coding() const;
  [[nodiscard]] ResidualCoding residual_for_pricing() const;
  [[nodiscard]] IntraChoices intra_choices() const;

  const Settings& settings_;
  const PicturePlan& plan_;
  const StoredPicture& picture_;
  const Workspace& workspace_;
  const uint32_t* intra_order_;
  Queue& queue_;
  const Effort& effort_;
  CurrentPicture current_;
  ReferenceLists references_;
  int macroblocks_;
};

}  // namespace cudah264

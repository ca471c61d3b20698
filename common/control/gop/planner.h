// Turns source frames into pictures that lack only their QP. The result depends on the frames and on where
// they were hurried, and never on timing.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "common/control/gop/picture_types.h"
#include "common/control/gop/quality.h"
#include "common/control/gop/references.h"
#include "common/control/rate/rate_picture.h"
#include "common/h264/headers/access_unit.h"

namespace cudah264 {

// A picture with everything decided but its QP.
struct PlannedPicture {
  uint64_t id = 0;
  int64_t display_index = 0;
  SampleExtremes extremes{};
  int64_t pts_ns = 0;
  int64_t dts_ns = 0;
  int64_t duration_ns = 0;
  int temporal_layer = 0;
  bool repairs = false;  // It is the first after a report of loss.
  PicturePlan plan;
  h264::AccessUnit unit;
  std::shared_ptr<const std::vector<RatePicture>> outlook;  // This picture and those known after it,
  size_t outlook_index = 0;                                 // from here.

  [[nodiscard]] const RatePicture& rate() const { return outlook->at(outlook_index); }
  [[nodiscard]] std::span<const RatePicture> upcoming() const {
    return std::span(*outlook).subspan(outlook_index + 1);
  }
};

// The planner never calls the device. It says what it needs to know, and goes on when it has been told.
class Planner {
 public:
  // One window's pictures, which can now be coded.
  struct Release {
    std::optional<Propagation> propagation;  // This goes to the device before the pictures do.
    std::vector<PlannedPicture> pictures;    // In decoding order.
  };
  using Step = std::variant<std::monostate, Question, Choice, Release>;

  explicit Planner(const Settings& settings)
      : settings_(settings), references_(settings), types_(settings, references_), quality_(settings) {}

  // Whether all that follows from the input so far has been given out. Only then may more come in.
  [[nodiscard]] bool needs_input() const { return state_ == State::NeedsInput; }
  void push(std::shared_ptr<SourceFrame> frame);
  // Has every frame so far released, without waiting for later ones.
  void hurry() { state_ = State::Hurrying; }

  // Gives nothing once it needs input. It repeats a question until it is told the answer.
  Step next();
  void tell(const Question& question, const Answer& answer) { types_.tell(question, answer); }

 private:
  enum class State { NeedsInput, Planning, Hurrying };

  struct Entry {
    TypedPicture picture;
    RatePicture rate;
    int rank;
    int64_t dts_ns;
    PicturePlan plan{};  // These two have all that concerns references.
    h264::SliceHeader header{};
  };

  Choice add_window(const Window& window);
  Release release_window();
  [[nodiscard]] Propagation propagation() const;
  void refresh(const SourceFrame& frame, PlannedPicture& planned);

  const Settings& settings_;
  State state_ = State::NeedsInput;
  References references_;
  PictureTypes types_;
  Quality quality_;
  std::deque<Entry> decided_;  // The lookahead: pictures that have a type, in decoding order.
  std::deque<int> window_lengths_;
  PictureRef anchor_;                 // Of the latest window.
  std::optional<int> propagated_qp_;  // Of the latest propagation, until another window is decided.
  KeyPlace last_refresh_;             // Or the last IDR, where that came later.
  int refresh_steps_ = 0;             // How many pictures that refresh takes.
  int since_still_ = INT32_MAX / 2;   // Pictures since one that hardly differed from its reference.
};

}  // namespace cudah264

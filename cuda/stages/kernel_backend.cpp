// The backend over either device: which queue a picture takes, and what it holds until it is done.
#include <utility>

#include "common/pipeline/device_context.h"
#include "common/support/error.h"
#include "cuda/stages/intake.h"
#include "cuda/stages/lookahead_stages.h"
#include "cuda/stages/picture_stages.h"
#include "cuda/stages/price_stages.h"

namespace cudah264 {
namespace {

// Diagonals that lean far enough for a macroblock's neighbour above right to come first.
std::shared_ptr<uint32_t[]> upload_intra_order(const Geometry& geometry, Device& device) {
  const size_t count = geometry.macroblocks();
  const auto host = device.allocate_pinned<uint32_t>(count);
  uint32_t* next = host.get();
  for (int diagonal = 0; next < host.get() + count; ++diagonal) {
    for (int row = 0; row < geometry.rows; ++row) {
      const int column = diagonal - 2 * row;
      if (column >= 0 && column < geometry.columns) *next++ = row * geometry.columns + column;
    }
  }
  auto order = device.allocate<uint32_t>(count);
  const auto queue = device.make_queue(Priority::Lookahead);
  queue->copy(order.get(), host.get(), count * sizeof(uint32_t));
  wait_until_idle(device, *queue);
  return order;
}

class KernelBackend final : public Backend {
 public:
  // Takes at once the device memory for coding `depth` pictures at a time. So a stream that has started does
  // not run out, and does not hold up the GPU's other users by allocating.
  KernelBackend(std::shared_ptr<DeviceContext> context, Settings settings, const ExpectedInput& input,
                int depth)
      : settings_(std::move(settings)),
        context_(std::move(context)),
        device_(context_->open(settings_.options.threads)),
        geometry_(geometry_of(settings_)),
        intra_order_(upload_intra_order(geometry_, *device_)),
        intake_(settings_, input, *device_, depth),
        lookahead_(settings_, *device_),
        prices_(settings_, *device_, depth + stored_pictures()) {
    StockOrder order(*device_);
    const int sources = stored_pictures() + uncoded_pictures(settings_, depth);
    intake_.stock(sources, order);
    lookahead_.stock(sources, order);
    // Half of a pyramid's pictures are references.
    const int references = settings_.bframes > 0 ? divide_up(depth, 2) : depth;
    order.add(references_, references + stored_pictures(),
              [this](Device& device) { return make_reference(device); });
    order.add(workspaces_, depth, [this](Device& device) { return make_workspace(device); });
    std::move(order).deliver();
    if (is_live()) results_.stock(depth + 1, *device_, [&](Device& bulk) { return make_results(bulk); });
    if (!device_->make_room(intake_.upload_bytes() + kDriverBytes))
      throw Error(Error::Kind::OutOfMemory, "out of memory on the " + context_->name());
  }

  PictureRef prepare(const Image& image, const Filters& filters, int64_t display_index) override {
    return intake_.prepare(image, filters, display_index);
  }

  void ask(const Question& question) override { lookahead_.ask(question); }

  // The measuring of a new picture ends after its intake, so with the answer first the thread sleeps only
  // once.
  Answer wait_for_answer(const Question& question) override {
    Answer answer = lookahead_.wait_for_answer(question);
    if (question.new_picture) Intake::release_image(stored(*question.new_picture));
    return answer;
  }

  void choose(const Choice& choice) override { lookahead_.choose(choice); }
  void propagate(const Propagation& propagation) override { lookahead_.propagate(propagation); }

  std::unique_ptr<Coding> code(const PicturePlan& plan) override {
    StoredPicture& picture = stored(*plan.picture);
    if (needs_reference(plan)) picture.reference = references_.take([&] { return make_reference(*device_); });
    prices_.link(plan);
    auto workspace = workspaces_.take([&] { return make_workspace(*device_); });
    auto results = results_.take([&] { return make_results(*device_); });

    std::unique_ptr<Queue> queue = device_->make_queue(priority_of(plan));
    if (picture.leant_on) queue->wait_for(*picture.propagated);
    PictureStages(settings_, plan, *workspace, intra_order_.get(), *queue).run(*results);
    return make_coding(settings_, *device_, plan, std::move(workspace), std::move(results), std::move(queue));
  }

  [[nodiscard]] bool has_room_to_prepare() const override { return intake_.has_room(); }
  [[nodiscard]] bool has_room_to_code(const PicturePlan& plan) const override {
    return workspaces_.has_spare() && (!needs_reference(plan) || references_.has_spare());
  }

  [[nodiscard]] std::vector<StageTime> stage_times(int64_t frames) const override {
    std::vector<StageTime> times;
    for (const KernelTime& time : device_->kernel_times()) {
      times.push_back({time.name, time.microseconds / static_cast<double>(frames)});
    }
    return times;
  }

 private:
  [[nodiscard]] bool is_live() const { return settings_.stream.held_frames == 0; }
  [[nodiscard]] int stored_pictures() const { return settings_.stream.sequence.max_num_ref_frames; }
  // A picture that nothing is predicted from, and nobody looks at, is not even deblocked.
  [[nodiscard]] bool needs_reference(const PicturePlan& plan) const {
    const bool seen =
        plan.reference || settings_.options.measure_psnr || settings_.options.keep_reconstruction;
    return seen && !stored(*plan.picture).reference;
  }

  // All B pictures wait for the I and P pictures around them.
  [[nodiscard]] Priority priority_of(const PicturePlan& plan) const {
    if (is_live()) return Priority::Live;
    return settings_.bframes > 0 && plan.type != h264::SliceType::B ? Priority::Urgent : Priority::Normal;
  }

  Workspace make_workspace(Device& device) const { return {settings_, device}; }
  Results make_results(Device& device) const { return {settings_, device}; }

  ReferenceBuffers make_reference(Device& device) const {
    ReferenceBuffers buffers;
    buffers.memory = Carver::allocate(device, Memory::Device, [&](Carver& carver) {
      carver.add(buffers.samples, geometry_.reference_bytes());
      carver.add(buffers.still, geometry_.macroblocks());
    });
    buffers.ready = device.make_event();
    return buffers;
  }

  const Settings settings_;
  std::shared_ptr<DeviceContext> context_;
  std::unique_ptr<Device> device_;
  Geometry geometry_;
  std::shared_ptr<uint32_t[]> intra_order_;
  Intake intake_;
  LookaheadStages lookahead_;
  PriceHistory prices_;
  Pool<ReferenceBuffers> references_;
  Pool<Workspace> workspaces_;
  Pool<Results> results_;
};

}  // namespace

// Where memory is short, fewer pictures are coded at a time, which changes no byte.
std::unique_ptr<Backend> make_backend(const std::shared_ptr<DeviceContext>& context, const Settings& settings,
                                      const ExpectedInput& input) {
  for (int depth = settings.pictures_on_device;; depth /= 2) {
    try {
      return std::make_unique<KernelBackend>(context, settings, input, depth);
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::OutOfMemory || depth == 1) throw;
    }
    // What that attempt took is now kept, in blocks that are too large for the next.
    context->open(1)->make_room(SIZE_MAX);
  }
}

}  // namespace cudah264

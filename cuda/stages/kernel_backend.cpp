// The backend over either device: which queue a picture takes, and what it holds until it is done.
#include <algorithm>
#include <numeric>

#include "common/pipeline/device_context.h"
#include "cuda/stages/intake.h"
#include "cuda/stages/lookahead_stages.h"
#include "cuda/stages/picture_stages.h"

namespace cudah264 {
namespace {

// I and P pictures take turns on two queues, so that one's search and download run beside the other's chain.
// Beside B pictures they are urgent, since those all wait for them.
constexpr size_t kAnchorQueues = 2;
constexpr size_t kBQueues = 4;

// For each macroblock: enough for usual pictures.
constexpr int kUsualPayloadWords = 48;

// Diagonals that lean far enough for a macroblock's neighbour above right to come first.
std::shared_ptr<uint32_t[]> upload_intra_order(const Geometry& geometry, Device& device) {
  const size_t count = geometry.macroblocks();
  const auto host = device.allocate_pinned<uint32_t>(count);
  std::iota(host.get(), host.get() + count, 0);
  std::stable_sort(host.get(), host.get() + count,
                   [columns = static_cast<uint32_t>(geometry.columns)](uint32_t a, uint32_t b) {
                     return a % columns + 2 * (a / columns) < b % columns + 2 * (b / columns);
                   });
  auto order = device.allocate<uint32_t>(count);
  const auto queue = device.make_queue(Priority::Normal);
  queue->copy(order.get(), host.get(), count * sizeof(uint32_t));
  wait_until_idle(device, *queue);
  return order;
}

class DeviceCoding final : public Coding {
 public:
  DeviceCoding(const Settings& settings, Device& device, PicturePlan plan,
               std::shared_ptr<Workspace> workspace, std::shared_ptr<Results> results, Queue& queue)
      : settings_(settings),
        device_(device),
        plan_(std::move(plan)),
        workspace_(std::move(workspace)),
        results_(std::move(results)),
        queue_(queue) {}

  CodedPicture finish() override {
    results_->arrived->wait();
    const PictureTotals totals = *results_->totals;
    if (totals.payload_words > results_->payload_capacity) fetch_again(totals.payload_words);
    workspace_.reset();
    plan_ = {};

    const int macroblocks = geometry_of(settings_).macroblocks();
    return {
        {{results_->records, static_cast<size_t>(macroblocks)}, {results_->payload, totals.payload_words}},
        totals.slice_qp(macroblocks),
        static_cast<double>(totals.qp_sum) / macroblocks,
        {totals.squared_errors[0], totals.squared_errors[1], totals.squared_errors[2]},
        {results_->reconstruction, results_->reconstruction_bytes}};
  }

 private:
  // The slot grows, and stays so: a stream with one such picture has more.
  void fetch_again(uint32_t words) {
    *results_ = Results(settings_, device_, round_up(static_cast<int>(words + words / 2), 8));
    download(settings_, *workspace_, stored(*plan_.picture), *results_, queue_);
    results_->arrived->wait();
  }

  const Settings& settings_;
  Device& device_;
  PicturePlan plan_;  // Holds the pictures that the kernels read.
  std::shared_ptr<Workspace> workspace_;
  std::shared_ptr<Results> results_;
  Queue& queue_;
};

class KernelBackend final : public Backend {
 public:
  KernelBackend(std::shared_ptr<DeviceContext> context, Settings settings)
      : settings_(std::move(settings)),
        context_(std::move(context)),
        device_(context_->open(settings_.options.threads)),
        geometry_(geometry_of(settings_)),
        intra_order_(upload_intra_order(geometry_, *device_)),
        intake_(settings_, *device_),
        lookahead_(settings_, *device_) {
    const bool pyramids = settings_.bframes > 0;
    for (size_t i = 0; i < kAnchorQueues + (pyramids ? kBQueues : 0); ++i) {
      queues_.push_back(
          device_->make_queue(pyramids && i < kAnchorQueues ? Priority::Urgent : Priority::Normal));
    }
    if (settings_.stream.held_frames == 0) stock();
  }

  PictureRef prepare(const Image& image, const Filters& filters, int64_t display_index) override {
    return intake_.prepare(image, filters, display_index);
  }

  void ask(const Question& question) override { lookahead_.estimate(question); }

  // An estimate of the new picture ends after its intake, so with the costs first the thread sleeps only
  // once.
  Answer wait_for_answer(const Question& question) override {
    Answer answer;
    answer.costs = lookahead_.wait_for_costs(question);
    if (question.new_picture) answer.statistics = intake_.wait_for_statistics(stored(*question.new_picture));
    return answer;
  }

  void propagate(const Propagation& propagation) override { lookahead_.propagate(propagation); }

  std::unique_ptr<Coding> code(const PicturePlan& plan) override {
    StoredPicture& picture = stored(*plan.picture);
    // A picture that nothing is predicted from, and nobody looks at, is not even deblocked.
    const bool seen =
        plan.reference || settings_.options.measure_psnr || settings_.options.keep_reconstruction;
    if (seen && !picture.reference) picture.reference = references_.take([&] { return make_reference(); });
    auto workspace = workspaces_.take([&] { return make_workspace(); });
    auto results = results_.take([&] { return make_results(); });

    Queue& queue = *queues_[choose_queue(plan)];
    if (picture.leant_on) queue.wait_for(lookahead_.propagated());
    PictureStages(settings_, plan, *workspace, intra_order_.get(), queue).run(*results);
    return std::make_unique<DeviceCoding>(settings_, *device_, plan, std::move(workspace), std::move(results),
                                          queue);
  }

  [[nodiscard]] std::vector<StageTime> stage_times(int64_t frames) const override {
    std::vector<StageTime> times;
    for (const KernelTime& time : device_->kernel_times()) {
      times.push_back({time.name, time.microseconds / static_cast<double>(frames)});
    }
    return times;
  }

 private:
  // Allocating stalls a busy GPU's other users. A live stream would otherwise do it just when it falls
  // behind, and so hold up the rest. This covers a late GPU; late entropy coding still makes the pools grow.
  void stock() {
    const int sources = settings_.uncoded_pictures + settings_.p_references;
    intake_.stock(sources);
    lookahead_.stock(sources);
    references_.stock(settings_.pictures_on_device + settings_.p_references,
                      [&] { return make_reference(); });
    workspaces_.stock(settings_.pictures_on_device, [&] { return make_workspace(); });
    results_.stock(settings_.pictures_on_device + 1, [&] { return make_results(); });
  }

  size_t choose_queue(const PicturePlan& plan) {
    return plan.type == h264::SliceType::B ? kAnchorQueues + b_pictures_++ % kBQueues
                                           : anchors_++ % kAnchorQueues;
  }

  Workspace make_workspace() { return {settings_, *device_}; }
  Results make_results() {
    return {settings_, *device_, static_cast<uint32_t>(kUsualPayloadWords * geometry_.macroblocks())};
  }

  ReferenceBuffers make_reference() {
    ReferenceBuffers buffers;
    buffers.memory = Carver::allocate(*device_, Memory::Device, [&](Carver& carver) {
      carver.add(buffers.samples, geometry_.reference_bytes());
      carver.add(buffers.still, geometry_.macroblocks());
    });
    buffers.ready = device_->make_event();
    return buffers;
  }

  const Settings settings_;
  std::shared_ptr<DeviceContext> context_;
  std::unique_ptr<Device> device_;
  Geometry geometry_;
  std::shared_ptr<uint32_t[]> intra_order_;
  Intake intake_;
  LookaheadStages lookahead_;
  Pool<ReferenceBuffers> references_;
  Pool<Workspace> workspaces_;
  Pool<Results> results_;
  size_t anchors_ = 0;
  size_t b_pictures_ = 0;
  std::vector<std::unique_ptr<Queue>> queues_;  // These wait for their work, so they end before the memory.
};

}  // namespace

std::unique_ptr<Backend> make_backend(const std::shared_ptr<DeviceContext>& context,
                                      const Settings& settings) {
  return std::make_unique<KernelBackend>(context, settings);
}

}  // namespace cudah264

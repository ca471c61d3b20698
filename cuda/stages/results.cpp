#include "cuda/stages/results.h"

#include "cuda/kernels/code/results.h"

namespace cudah264 {
namespace {

// For each macroblock: enough for usual pictures, and a multiple of eight.
int usual_payload_words(const Options& options) {
  const int words = options.lossless ? 320 : 48;
  return options.format.full_chroma() ? 2 * words : words;
}

class DeviceCoding final : public Coding {
 public:
  DeviceCoding(const Settings& settings, Device& device, PicturePlan plan,
               std::shared_ptr<Workspace> workspace, std::shared_ptr<Results> results,
               std::unique_ptr<Queue> queue)
      : settings_(settings),
        device_(device),
        plan_(std::move(plan)),
        workspace_(std::move(workspace)),
        results_(std::move(results)),
        queue_(std::move(queue)) {}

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
    download(settings_, plan_, *workspace_, *results_, *queue_);
    results_->arrived->wait();
  }

  const Settings& settings_;
  Device& device_;
  PicturePlan plan_;  // Holds the pictures that the kernels read.
  std::shared_ptr<Workspace> workspace_;
  std::shared_ptr<Results> results_;
  std::unique_ptr<Queue> queue_;  // It waits for its work, so it ends before the memory that the work uses.
};

}  // namespace

Results::Results(const Settings& settings, Device& device)
    : Results(settings, device, usual_payload_words(settings.options) * geometry_of(settings).macroblocks()) {
}

Results::Results(const Settings& settings, Device& device, uint32_t payload_words)
    : payload_capacity(payload_words), arrived(device.make_event()) {
  const h264::VideoFormat& format = settings.options.format;
  if (settings.options.keep_reconstruction) reconstruction_bytes = format.samples();
  memory = Carver::allocate(device, Memory::Pinned, [&](Carver& carver) {
    carver.add(totals, 1);
    carver.add(records, geometry_of(settings).macroblocks());
    carver.add(payload, payload_words);
    carver.add(reconstruction, reconstruction_bytes);
  });
}

void label(const Settings& settings, const PicturePlan& plan, const SkipInference& skip,
           const Workspace& workspace, Queue& queue) {
  if (plan.type == h264::SliceType::I) return;
  const Geometry geometry = geometry_of(settings);
  queue.launch(
      LabelMotion{{geometry, settings.slices}, skip, workspace.output.motion, workspace.output.records},
      runs_of(geometry));
}

void download(const Settings& settings, const PicturePlan& plan, const Workspace& workspace,
              const Results& results, Queue& queue) {
  const Geometry geometry = geometry_of(settings);
  queue.launch(Download{.macroblocks = geometry.macroblocks(),
                        .payload_capacity = results.payload_capacity,
                        .from = {workspace.output.totals, workspace.output.records, workspace.output.payload},
                        .to = {results.totals, results.records, results.payload}},
               Download::kItems);
  uint8_t* to = results.reconstruction;
  for (int index = 0; index < 3 && settings.options.keep_reconstruction; ++index) {
    const size_t width = settings.options.format.plane_width(index);
    const size_t height = settings.options.format.plane_height(index);
    const Plane plane = geometry.plane(stored(*plan.picture).reference->samples, index);
    queue.copy_rows(to, width, plane.origin, plane.stride, width, height);
    to += width * height;
  }
  queue.record(*results.arrived);
}

std::unique_ptr<Coding> make_coding(const Settings& settings, Device& device, PicturePlan plan,
                                    std::shared_ptr<Workspace> workspace, std::shared_ptr<Results> results,
                                    std::unique_ptr<Queue> queue) {
  return std::make_unique<DeviceCoding>(settings, device, std::move(plan), std::move(workspace),
                                        std::move(results), std::move(queue));
}

}  // namespace cudah264

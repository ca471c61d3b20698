#include "cuda/stages/results.h"

#include "cuda/kernels/code/results.h"
#include "cuda/kernels/entropy/entropy.h"

namespace cudah264 {
namespace {

// For each macroblock: enough for usual pictures, and a multiple of eight.
uint32_t usual_words(const Settings& settings) {
  const Options& options = settings.options;
  const int payload = options.lossless ? 320 : 48;
  const int bins = options.lossless ? 1024 : 192;
  const int words = settings.stream.sequence.cabac ? bins : payload;
  return options.format.full_chroma() ? 2 * words : words;
}

void list_bins(const Settings& settings, const PicturePlan& plan, const Workspace& workspace,
               const Results& results, Queue& queue) {
  const Geometry geometry = geometry_of(settings);
  const CodedOutput& coded = workspace.output;
  *results.has_pcm = 0;
  queue.launch(
      ListBins{.layout = {geometry, settings.slices},
               .syntax = {plan.type,
                          {static_cast<int>(plan.lists[0].size()), static_cast<int>(plan.lists[1].size())},
                          settings.stream.sequence.transform_8x8},
               .records = coded.records,
               .payload = coded.payload,
               .last_qps = coded.last_qps,
               .totals = coded.totals,
               .capacity = results.capacity,
               .progress = workspace.listing_progress,
               .to = {results.totals, results.words, results.slice_ends, results.has_pcm}},
      ListBins::items(geometry));
}

void copy_macroblocks(const Settings& settings, const Workspace& workspace, const Results& results,
                      Queue& queue) {
  queue.launch(Download{.macroblocks = geometry_of(settings).macroblocks(),
                        .payload_capacity = results.capacity,
                        .from = {workspace.output.totals, workspace.output.records, workspace.output.payload},
                        .to = {results.totals, results.records, results.words}},
               Download::kItems);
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
    const uint32_t words = cabac() ? results_->slice_ends[settings_.slices - 1] : totals.payload_words;
    if (words > results_->capacity) fetch_again(words);
    workspace_.reset();
    plan_ = {};

    const int macroblocks = geometry_of(settings_).macroblocks();
    return {coded_macroblocks(words),
            totals.slice_qp(macroblocks),
            static_cast<double>(totals.qp_sum) / macroblocks,
            {totals.squared_errors[0], totals.squared_errors[1], totals.squared_errors[2]},
            {results_->reconstruction, results_->reconstruction_bytes}};
  }

 private:
  [[nodiscard]] bool cabac() const { return settings_.stream.sequence.cabac; }

  [[nodiscard]] h264::CodedMacroblocks coded_macroblocks(uint32_t words) const {
    const Results& results = *results_;
    if (!cabac()) {
      return {.records = {results.records, static_cast<size_t>(geometry_of(settings_).macroblocks())},
              .payload = {results.words, words}};
    }
    return {.listed = {{results.words, words},
                       {results.slice_ends, static_cast<size_t>(settings_.slices)},
                       *results.has_pcm != 0}};
  }

  // The slot grows, and stays so: a stream with one such picture has more.
  void fetch_again(uint32_t words) {
    *results_ = Results(settings_, device_, (words + words / 2 + 7) / 8 * 8);
    queue_->clear(workspace_->listing_progress,
                  ListBins::progress_words(geometry_of(settings_)) * sizeof(uint32_t));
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
    : Results(settings, device, usual_words(settings) * geometry_of(settings).macroblocks()) {}

Results::Results(const Settings& settings, Device& device, uint32_t capacity)
    : capacity(capacity), arrived(device.make_event()) {
  const h264::VideoFormat& format = settings.options.format;
  if (settings.options.keep_reconstruction) reconstruction_bytes = format.samples();
  memory = Carver::allocate(device, Memory::Pinned, [&](Carver& carver) {
    carver.add(totals, 1);
    carver.add(slice_ends, settings.slices);
    carver.add(has_pcm, 1);
    carver.add(records, settings.stream.sequence.cabac ? 0 : geometry_of(settings).macroblocks());
    carver.add(words, capacity);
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
  settings.stream.sequence.cabac ? list_bins(settings, plan, workspace, results, queue)
                                 : copy_macroblocks(settings, workspace, results, queue);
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

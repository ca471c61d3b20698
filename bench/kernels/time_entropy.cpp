#include <chrono>
#include <limits>
#include <stdexcept>

#include "bench/driver/clip.h"
#include "bench/kernels/commands.h"
#include "common/pipeline/encoder.h"

namespace cudah264::bench {
namespace {

struct EntropyTotals {
  double bins = 0;
  double one_thread_us = 0;
  double arithmetic_us = 0;
};

template <class Work>
double least_microseconds(const Work& work) {
  constexpr int kRuns = 5;
  std::chrono::duration<double, std::micro> least(std::numeric_limits<double>::infinity());
  for (int run = 0; run < kRuns; ++run) {
    const auto begin = std::chrono::steady_clock::now();
    work();
    least = std::min<decltype(least)>(least, std::chrono::steady_clock::now() - begin);
  }
  return least.count();
}

// The arithmetic coder alone, and then all that the host does to make the picture's bytes.
void time_picture(const h264::Sequence& sequence, const h264::AccessUnit& unit,
                  const h264::CodedMacroblocks& macroblocks, EntropyTotals& totals) {
  h264::RbspStorage storage;
  for (const h264::Slice& slice : h264::slices_of(sequence, unit, macroblocks)) {
    int64_t bins = 0;
    totals.arithmetic_us += least_microseconds([&] {
      h264::BitWriter out(storage);
      bins = h264::write_cabac_slice_data(slice, out);
    });
    totals.bins += static_cast<double>(bins);
  }
  totals.one_thread_us += least_microseconds(
      [&] { h264::write_access_unit(sequence, unit, macroblocks, h264::NalFormat::ByteStream); });
}

// Times each picture as it comes from the device, which is then idle.
class TimingBackend final : public Backend {
 public:
  TimingBackend(std::unique_ptr<Backend> inner, const h264::Sequence& sequence, EntropyTotals& totals)
      : inner_(std::move(inner)), sequence_(sequence), totals_(totals) {}

  PictureRef prepare(const Image& image, const Filters& filters, int64_t display_index) override {
    return inner_->prepare(image, filters, display_index);
  }
  void ask(const Question& question) override { inner_->ask(question); }
  Answer wait_for_answer(const Question& question) override { return inner_->wait_for_answer(question); }
  void choose(const Choice& choice) override { inner_->choose(choice); }
  void propagate(const Propagation& propagation) override { inner_->propagate(propagation); }
  [[nodiscard]] std::vector<StageTime> stage_times(int64_t frames) const override {
    return inner_->stage_times(frames);
  }

  std::unique_ptr<Coding> code(const PicturePlan& plan) override {
    auto finished = std::make_unique<Finished>();
    finished->coding = inner_->code(plan);
    const CodedPicture& coded = finished->picture = finished->coding->finish();
    time_picture(sequence_,
                 {.header = {.type = plan.type, .qp = coded.slice_qp},
                  .slices = static_cast<int>(coded.macroblocks.listed.slice_ends.size())},
                 coded.macroblocks, totals_);
    return finished;
  }

 private:
  struct Finished final : Coding {
    std::unique_ptr<Coding> coding;
    CodedPicture picture;

    CodedPicture finish() override { return picture; }
  };

  std::unique_ptr<Backend> inner_;
  h264::Sequence sequence_;
  EntropyTotals& totals_;
};

Image image_of(const Clip& clip, int index) {
  const GstVideoInfo& info = clip.info();
  Image image{.width = info.width, .height = info.height};
  for (int plane = 0; plane < 3; ++plane) {
    image.planes[plane] = clip.pixels(index) + info.offset[plane];
    image.strides[plane] = info.stride[plane];
  }
  return image;
}

}  // namespace

Json time_entropy(const std::shared_ptr<DeviceContext>& context, const std::string& path, int frames,
                  Options options) {
  const Clip clip(path);
  const GstVideoInfo& info = clip.info();
  options.format = {.width = info.width, .height = info.height, .frame_rate = {info.fps_n, info.fps_d}};
  const Settings settings = resolve(options);
  const StreamInfo& stream = settings.stream;
  if (!stream.sequence.cabac) throw std::runtime_error("the preset does not use CABAC");

  EntropyTotals totals;
  Encoder encoder(settings,
                  std::make_unique<TimingBackend>(make_backend(context, settings), stream.sequence, totals));
  Timeline timeline(stream.sequence);
  int received = 0;
  for (int index = 0; index < frames; ++index) {
    for (; received < index - stream.held_frames; ++received) encoder.receive();
    encoder.submit({.image = image_of(clip, index), .time = timeline.place({}), .rate = options.rate});
  }
  encoder.release_held_frames();
  for (; received < frames; ++received) encoder.receive();
  return {{"bins", totals.bins / frames},
          {"one_thread_us", totals.one_thread_us / frames},
          {"arithmetic_us", totals.arithmetic_us / frames}};
}

}  // namespace cudah264::bench

#include "common/pipeline/bands.h"

#include <algorithm>
#include <atomic>
#include <exception>

#include "common/h264/entropy/cabac_bins.h"
#include "common/h264/entropy/cabac_engine.h"
#include "common/h264/entropy/cavlc.h"

namespace cudah264 {

using namespace h264;

namespace {

// More of them even out the threads' shares, but each has to go over the row above it.
constexpr int kBandsPerThread = 2;

// Enough for a usual 1080p key frame. Fresh memory costs a page fault for each thousand bins.
constexpr size_t kMostBytesKept = size_t{48} << 20;

// A band's bins, kept until the contexts' states at its start are known.
class CabacBand final : public BinSink {
 public:
  void record(const Slice& slice, Rows rows) {
    bins_.clear();
    pcm_.clear();
    history_.restart(context_count(slice.full_chroma));
    binarise(slice, rows, *this);
  }

  // Takes the states before the band, and leaves those after it.
  void pass_on(ContextStates& states) {
    first_states_ = states;
    history_.advance(states);
  }

  // I_PCM aligns to a byte of the whole slice, so a band that has any waits for its turn.
  void draft() {
    if (pcm_.empty()) draft_ = CabacEngine::draft(first_states_, bins_, storage_);
  }

  void write(CabacEngine& engine) const {
    if (pcm_.empty()) {
      engine.encode(bins_, draft_);
      return;
    }
    size_t done = 0;
    for (const Pcm& pcm : pcm_) {
      engine.encode(std::span(bins_).subspan(done, pcm.bins_before - done));
      engine.encode_pcm(pcm.samples);
      done = pcm.bins_before;
    }
    engine.encode(std::span(bins_).subspan(done));
  }

  // Nearly all of them.
  [[nodiscard]] size_t bytes_held() const { return bins_.capacity() * sizeof(Bin) + storage_.capacity; }

 private:
  struct Pcm {
    size_t bins_before;
    std::span<const uint8_t> samples;
  };

  void bins(std::span<const Bin> bins) override {
    bins_.insert(bins_.end(), bins.begin(), bins.end());
    history_.add(bins);
  }
  void pcm(std::span<const uint8_t> samples) override { pcm_.push_back({bins_.size(), samples}); }

  std::vector<Bin> bins_;
  std::vector<Pcm> pcm_;
  ContextHistory history_;
  ContextStates first_states_;
  RbspStorage storage_;
  CabacEngine::Draft draft_;
};

// Runs `work` on up to so many threads, and throws what one of them has thrown.
template <class Work>
void on_threads(WorkerPool& workers, int threads, const Work& work) {
  std::atomic_flag failed;
  std::exception_ptr failure;
  const auto guarded = [&](int /*thread*/) {
    try {
      work();
    } catch (...) {
      if (!failed.test_and_set()) failure = std::current_exception();
    }
  };
  workers.for_each(threads, std::cref(guarded));
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

struct Bands::Band {
  const Slice* slice = nullptr;
  Rows rows{};
  std::atomic<bool> recorded = false;
  CabacBand cabac;
  CavlcBand cavlc;
};

Bands::Bands() = default;
Bands::~Bands() = default;

std::vector<uint8_t> Bands::write_access_unit(const Sequence& sequence, const AccessUnit& unit,
                                              const CodedMacroblocks& macroblocks, NalFormat format,
                                              WorkerPool& workers, int threads) {
  const std::vector<Slice> slices = slices_of(sequence, unit, macroblocks);
  cut(slices, kBandsPerThread * threads);
  sequence.cabac ? code_cabac(workers, threads) : code_cavlc(workers, threads);
  const auto join = [&](const Slice& slice, BitWriter& out) {
    return sequence.cabac ? join_cabac(slice, out) : join_cavlc(slice, out);
  };
  std::vector<uint8_t> bytes = h264::write_access_unit(sequence, unit, slices, join, format);
  count_ = 0;
  if (bytes_held() > kMostBytesKept) bands_.clear();
  return bytes;
}

void Bands::cut(std::span<const Slice> slices, int most) {
  const int per_slice = divide_up(most, static_cast<int>(slices.size()));
  if (bands_.size() < per_slice * slices.size()) bands_ = std::vector<Band>(per_slice * slices.size());
  count_ = 0;
  for (const Slice& slice : slices) {
    const int count = std::min(per_slice, slice.rows());
    for (int i = 0; i < count; ++i) {
      Band& band = bands_[count_++];
      band.slice = &slice;
      band.rows = {i * slice.rows() / count, (i + 1) * slice.rows() / count};
      band.recorded = false;
    }
  }
}

void Bands::code_cavlc(WorkerPool& workers, int threads) {
  std::atomic<size_t> next = 0;
  on_threads(workers, threads, [&] {
    for (size_t i = next++; i < count_; i = next++) bands_[i].cavlc.record(*bands_[i].slice, bands_[i].rows);
  });
}

// A band can be drafted once all before it are recorded and have handed the states down. No thread waits for
// that: one that finds nothing to draft leaves the rest to those that are still recording.
void Bands::code_cabac(WorkerPool& workers, int threads) {
  std::atomic<size_t> to_record = 0;
  std::atomic<size_t> with_states = 0;
  std::atomic<size_t> to_draft = 0;
  std::atomic<int> requests = 0;  // Whoever makes the first hands down for the others too.
  ContextStates states;
  const auto hand_down = [&] {
    if (requests++ > 0) return;
    do {
      for (; with_states < count_ && bands_[with_states].recorded; ++with_states) {
        Band& band = bands_[with_states];
        if (band.rows.first == 0)
          states = initial_states(band.slice->type, band.slice->qp, band.slice->full_chroma);
        band.cabac.pass_on(states);
      }
    } while (--requests > 0);
  };
  on_threads(workers, threads, [&] {
    for (size_t i = to_record++; i < count_; i = to_record++) {
      bands_[i].cabac.record(*bands_[i].slice, bands_[i].rows);
      bands_[i].recorded = true;
      hand_down();
    }
    for (size_t i = to_draft; i < with_states; i = to_draft) {
      if (to_draft.compare_exchange_strong(i, i + 1)) bands_[i].cabac.draft();
    }
  });
}

size_t Bands::bytes_held() const {
  size_t bytes = 0;
  for (const Band& band : bands_) bytes += band.cabac.bytes_held() + band.cavlc.bytes_held();
  return bytes;
}

int64_t Bands::join_cavlc(const Slice& slice, BitWriter& out) const {
  unsigned skip_run = 0;
  for (const Band& band : std::span(bands_).first(count_)) {
    if (band.slice == &slice) band.cavlc.write(skip_run, out);
  }
  end_cavlc_slice_data(skip_run, out);
  return 0;
}

int64_t Bands::join_cabac(const Slice& slice, BitWriter& out) const {
  out.align_with_ones();  // cabac_alignment_one_bit
  CabacEngine engine(initial_states(slice.type, slice.qp, slice.full_chroma), out);
  for (const Band& band : std::span(bands_).first(count_)) {
    if (band.slice == &slice) band.cabac.write(engine);
  }
  engine.terminate();
  return engine.bins();
}

}  // namespace cudah264

#include "common/pipeline/bands.h"

#include <algorithm>
#include <atomic>
#include <exception>

#include "common/h264/entropy/cabac_engine.h"
#include "common/h264/entropy/cavlc.h"

namespace cudah264 {

using namespace h264;

namespace {

// More of them even out the threads' shares, but each has a start that is gone over twice.
constexpr int kBandsPerThread = 2;

// Enough for a usual 1080p key frame. Fresh memory costs page faults. CAVLC reserves much more than it uses.
constexpr size_t kMostCavlcBytesKept = size_t{48} << 20;
constexpr size_t kMostCabacBytesKept = size_t{4} << 20;

template <class Band>
size_t bytes_held_by(const std::vector<Band>& bands) {
  size_t bytes = 0;
  for (const Band& band : bands) bytes += band.bytes_held();
  return bytes;
}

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

struct Bands::OfRows {
  const Slice* slice = nullptr;
  Rows rows{};
  CavlcBand coded;

  [[nodiscard]] size_t bytes_held() const { return coded.bytes_held(); }
};

struct Bands::OfBins {
  const Slice* slice = nullptr;
  std::vector<BinRun> runs;
  std::atomic<bool> has_history = false;
  ContextHistory history;
  ContextStates first_states;
  RbspStorage storage;
  CabacEngine::Draft draft;

  void take_history() {
    history.restart(context_count(slice->full_chroma));
    for (const BinRun& run : runs) history.add(run.bins);
    has_history = true;
  }

  // I_PCM aligns to a byte of the whole slice, so a band that has any waits for its turn.
  [[nodiscard]] bool can_be_drafted() const { return runs.size() == 1 && runs[0].pcm.empty(); }

  void write(CabacEngine& engine) const {
    if (can_be_drafted()) {
      engine.encode(runs[0].bins, draft);
      return;
    }
    for (const BinRun& run : runs) engine.encode(run);
  }

  // Nearly all of them.
  [[nodiscard]] size_t bytes_held() const { return history.bytes_held() + storage.capacity; }
};

Bands::Bands() = default;
Bands::~Bands() = default;

std::vector<uint8_t> Bands::write_access_unit(const Sequence& sequence, const AccessUnit& unit,
                                              const CodedMacroblocks& macroblocks, NalFormat format,
                                              WorkerPool& workers, int threads) {
  const std::vector<Slice> slices = slices_of(sequence, unit, macroblocks);
  sequence.cabac ? cut_bins(slices, kBandsPerThread * threads) : cut_rows(slices, kBandsPerThread * threads);
  sequence.cabac ? code_cabac(workers, threads) : code_cavlc(workers, threads);
  const auto join = [&](const Slice& slice, BitWriter& out) {
    return sequence.cabac ? join_cabac(slice, out) : join_cavlc(slice, out);
  };
  std::vector<uint8_t> bytes = h264::write_access_unit(sequence, unit, slices, join, format);
  count_ = 0;
  if (bytes_held_by(cavlc_) > kMostCavlcBytesKept) cavlc_.clear();
  if (bytes_held_by(cabac_) > kMostCabacBytesKept) cabac_.clear();
  return bytes;
}

void Bands::cut_rows(std::span<const Slice> slices, int most) {
  const int per_slice = divide_up(most, static_cast<int>(slices.size()));
  if (cavlc_.size() < per_slice * slices.size()) cavlc_.resize(per_slice * slices.size());
  count_ = 0;
  for (const Slice& slice : slices) {
    const int count = std::min(per_slice, slice.rows());
    for (int i = 0; i < count; ++i) {
      OfRows& band = cavlc_[count_++];
      band.slice = &slice;
      band.rows = {i * slice.rows() / count, (i + 1) * slice.rows() / count};
    }
  }
}

// A band is full when it has its share of the picture's bins. The last of each slice may have fewer.
void Bands::cut_bins(std::span<const Slice> slices, int most) {
  size_t bins = 0;
  for (const Slice& slice : slices) bins += slice.bins.size();
  const size_t share = bins / most + 1;
  if (cabac_.size() < most + slices.size()) cabac_ = std::vector<OfBins>(most + slices.size());
  count_ = 0;
  for (const Slice& slice : slices) {
    size_t room = 0;
    for (BinRun rest : bin_runs(slice)) {
      do {
        if (room == 0) {
          OfBins& band = cabac_[count_++];
          band.slice = &slice;
          band.runs.clear();
          band.has_history = false;
          room = share;
        }
        const size_t taken = std::min(room, rest.bins.size());
        cabac_[count_ - 1].runs.push_back(taken == rest.bins.size() ? rest
                                                                    : BinRun{rest.bins.first(taken), {}});
        rest.bins = rest.bins.subspan(taken);
        room -= taken;
      } while (!rest.bins.empty());
    }
  }
}

void Bands::code_cavlc(WorkerPool& workers, int threads) {
  std::atomic<size_t> next = 0;
  on_threads(workers, threads, [&] {
    for (size_t i = next++; i < count_; i = next++) cavlc_[i].coded.record(*cavlc_[i].slice, cavlc_[i].rows);
  });
}

// A band can be drafted once all before it have their histories and have handed the states down. No thread
// waits for that: one that finds nothing to draft leaves the rest to those that are still at a history.
void Bands::code_cabac(WorkerPool& workers, int threads) {
  std::atomic<size_t> to_survey = 0;
  std::atomic<size_t> with_states = 0;
  std::atomic<size_t> to_draft = 0;
  std::atomic<int> requests = 0;  // Whoever makes the first hands down for the others too.
  ContextStates states;
  const auto hand_down = [&] {
    if (requests++ > 0) return;
    do {
      for (; with_states < count_ && cabac_[with_states].has_history; ++with_states) {
        OfBins& band = cabac_[with_states];
        if (with_states == 0 || cabac_[with_states - 1].slice != band.slice)
          states = initial_states(band.slice->type, band.slice->qp, band.slice->full_chroma);
        band.first_states = states;
        band.history.advance(states);
      }
    } while (--requests > 0);
  };
  on_threads(workers, threads, [&] {
    for (size_t i = to_survey++; i < count_; i = to_survey++) {
      cabac_[i].take_history();
      hand_down();
    }
    for (size_t i = to_draft; i < with_states; i = to_draft) {
      if (!to_draft.compare_exchange_strong(i, i + 1)) continue;
      OfBins& band = cabac_[i];
      if (band.can_be_drafted())
        band.draft = CabacEngine::draft(band.first_states, band.runs[0].bins, band.storage);
    }
  });
}

size_t Bands::bytes_held() const { return bytes_held_by(cavlc_) + bytes_held_by(cabac_); }

int64_t Bands::join_cavlc(const Slice& slice, BitWriter& out) const {
  unsigned skip_run = 0;
  for (const OfRows& band : std::span(cavlc_).first(count_)) {
    if (band.slice == &slice) band.coded.write(skip_run, out);
  }
  end_cavlc_slice_data(skip_run, out);
  return 0;
}

int64_t Bands::join_cabac(const Slice& slice, BitWriter& out) const {
  out.align_with_ones();  // cabac_alignment_one_bit
  CabacEngine engine(initial_states(slice.type, slice.qp, slice.full_chroma), out);
  for (const OfBins& band : std::span(cabac_).first(count_)) {
    if (band.slice == &slice) band.write(engine);
  }
  engine.terminate();
  return engine.bins();
}

}  // namespace cudah264

#include "cuda/stages/upload.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <cstring>
#include <span>
#include <utility>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "cuda/kernels/primitives/fetch.h"

namespace cudah264 {
namespace {

// One is filled while the other is uploaded.
constexpr size_t kMaxSlots = 2;
// The copy engine takes a call of the driver for each image, which counts only where they are small.
constexpr size_t kMostFetchedBytes = size_t{512} << 10;

constexpr int kRowAlignment = 64;  // A cache line.

// Each thread copies faster, until memory is the limit; but each has to be woken.
constexpr size_t kBytesPerThread = size_t{512} << 10;
constexpr size_t kMaxCopyThreads = 8;
// Threads take this much at a time, so that one that wakes late holds nobody up.
constexpr size_t kBandBytes = size_t{64} << 10;
// The processor's own prefetching stops at the end of each page.
constexpr size_t kPrefetchBytes = size_t{8} << 10;

// The planes one after another, with aligned rows.
struct Packing {
  std::array<size_t, 3> offsets{};
  std::array<size_t, 3> strides{};
  size_t bytes = 0;

  explicit Packing(const ImagePlanes& image) {
    for (int plane = 0; plane < image.count; ++plane) {
      offsets[plane] = bytes;
      strides[plane] = round_up(static_cast<int>(image.planes[plane].row_bytes), kRowAlignment);
      bytes += strides[plane] * image.planes[plane].count;
    }
  }
};

// Only the GPU reads `to`, so it goes past the cache, which also saves reading its old contents.
// `later` is a row to fetch meanwhile.
void stream_row(uint8_t* to, const uint8_t* from, [[maybe_unused]] const uint8_t* later, size_t bytes) {
  size_t done = 0;
#ifdef __SSE2__
  for (; done + kRowAlignment <= bytes; done += kRowAlignment) {
    _mm_prefetch(later + done, _MM_HINT_T1);
    for (size_t at = done; at < done + kRowAlignment; at += sizeof(__m128i)) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + at)));
    }
  }
#endif
  std::memcpy(to + done, from + done, bytes - done);
}

template <size_t kSampleBytes>
void gather_samples(uint8_t* to, const uint8_t* from, ptrdiff_t step, size_t bytes) {
  for (size_t i = 0; i < bytes / kSampleBytes; ++i) {
    std::memcpy(to + i * kSampleBytes, from + static_cast<ptrdiff_t>(i) * step, kSampleBytes);
  }
}

void gather_row(uint8_t* to, const uint8_t* from, const ImagePlanes::Scatter& scatter, size_t bytes) {
  const auto gather = scatter.sample_bytes == 1   ? gather_samples<1>
                      : scatter.sample_bytes == 2 ? gather_samples<2>
                                                  : gather_samples<4>;
  gather(to, from, scatter.step, bytes);
}

void finish_streaming() {
#ifdef __SSE2__
  _mm_sfence();
#endif
}

void pack(uint8_t* to, const Packing& packing, const ImagePlanes& image, WorkerPool& workers,
          size_t threads) {
  std::array<std::atomic<int>, 3> next_row{};
  const auto copy_bands = [&](int /*thread*/) {
    for (int plane = 0; plane < image.count; ++plane) {
      const ImagePlanes::Rows& rows = image.planes[plane];
      const int band = static_cast<int>(kBandBytes / rows.row_bytes) + 1;
      const int ahead = static_cast<int>(kPrefetchBytes / rows.row_bytes) + 1;
      for (int first = 0; (first = next_row[plane].fetch_add(band)) < rows.count;) {
        const int end = std::min(first + band, rows.count);
        for (int y = first; y < end; ++y) {
          uint8_t* packed = to + packing.offsets[plane] + y * packing.strides[plane];
          const uint8_t* row = rows.first + y * rows.stride;
          if (rows.scatter.step != 0) {
            gather_row(packed, row, rows.scatter, rows.row_bytes);
          } else {
            stream_row(packed, row, rows.first + std::min(y + ahead, end - 1) * rows.stride, rows.row_bytes);
          }
        }
      }
    }
    finish_streaming();
  };
  workers.for_each(static_cast<int>(threads), std::cref(copy_bands));
}

// Whether the GPU's copy engine can fetch the planes: each row is in one piece, and lies after the one
// before.
bool runs_downwards(const ImagePlanes& image) {
  return std::ranges::all_of(std::span(image.planes, image.count), [](const ImagePlanes::Rows& rows) {
    return rows.scatter.step == 0 && std::cmp_greater_equal(rows.stride, rows.row_bytes) &&
           rows.stride <= INT_MAX;
  });
}

}  // namespace

size_t uploaded_bytes(const ImagePlanes& planes) { return Packing(planes).bytes; }

Uploader::Slot& Uploader::free_slot(size_t bytes) {
  if (ring_.size() == kMaxSlots) {
    ring_.front().uploaded->wait();
  } else if (ring_.empty() || !ring_.front().uploaded->passed()) {
    ring_.push_front({nullptr, 0, device_.make_event()});
  }
  ring_.splice(ring_.end(), ring_, ring_.begin());
  Slot& slot = ring_.back();
  if (slot.bytes < bytes) {
    slot.memory = device_.allocate_pinned<uint8_t>(bytes);
    slot.bytes = bytes;
  }
  return slot;
}

ImagePlanes Uploader::upload(const Image& image, ImagePlanes planes, Queue& queue) {
  if (image.memory == MemoryKind::Device) {
    queue.wait_for_stream(image.producer_stream);
    return planes;
  }

  const Packing packing(planes);
  uint8_t* uploaded = uploaded_.reserve(packing.bytes, device_, queue);
  if (image.memory == MemoryKind::Pinned && runs_downwards(planes)) {
    for (int plane = 0; plane < planes.count; ++plane) {
      const ImagePlanes::Rows& rows = planes.planes[plane];
      queue.copy_rows(uploaded + packing.offsets[plane], packing.strides[plane], rows.first, rows.stride,
                      rows.row_bytes, rows.count);
    }
  } else {
    Slot& slot = free_slot(packing.bytes);
    const size_t threads = std::min(packing.bytes / kBytesPerThread + 1, kMaxCopyThreads);
    if (image.loan && threads > 1) {
      // One thread for each image wakes the fewest, and leaves the caller free to bring the next.
      queue.wait_for_host(workers_,
                          [&workers = workers_, loan = image.loan, to = slot.memory, packing, planes] {
                            const std::lock_guard lock(loan->mutex);
                            if (!loan->recalled) pack(to.get(), packing, planes, workers, 1);
                          });
    } else {
      pack(slot.memory.get(), packing, planes, workers_, threads);
    }
    if (packing.bytes <= kMostFetchedBytes) {
      const Fetch fetch{uploaded, slot.memory.get(), static_cast<int>(packing.bytes)};
      queue.launch(fetch, fetch.items());
    } else {
      queue.copy(uploaded, slot.memory.get(), packing.bytes);
    }
    queue.mark(*slot.uploaded);
  }

  for (int plane = 0; plane < planes.count; ++plane) {
    planes.planes[plane].first = uploaded + packing.offsets[plane];
    planes.planes[plane].stride = static_cast<ptrdiff_t>(packing.strides[plane]);
  }
  return planes;
}

}  // namespace cudah264

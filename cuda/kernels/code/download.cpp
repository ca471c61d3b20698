// A kernel does this, not a copy engine, because only the device knows yet how much there is.
#include "cuda/kernels/code/results.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

DEVICE void copy_share(void* to, const void* from, int count, int item) {
  each_lane([&](int lane) {
    for (int i = item * kLanes + lane; i < count; i += Download::kItems * kLanes) {
      store(static_cast<Bytes16*>(to) + i, load<Bytes16>(static_cast<const Bytes16*>(from) + i));
    }
  });
}

DEVICE void download(const Download& k, NoScratch&, int item) {
  constexpr int kWordsPerCopy = sizeof(Bytes16) / sizeof(uint16_t);
  const int words = static_cast<int>(lesser(k.from.totals->payload_words, k.payload_capacity));
  copy_share(k.to.records, k.from.records,
             k.macroblocks * static_cast<int>(sizeof(h264::Macroblock) / sizeof(Bytes16)), item);
  copy_share(k.to.payload, k.from.payload, words / kWordsPerCopy, item);
  if (item != 0) return;
  each_index(words % kWordsPerCopy,
             [&](int i) { k.to.payload[words - 1 - i] = k.from.payload[words - 1 - i]; });
  once([&] { *k.to.totals = *k.from.totals; });
}

}  // namespace

WARP_KERNEL(Download, NoScratch, download)

}  // namespace cudah264

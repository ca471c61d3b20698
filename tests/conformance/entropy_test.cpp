// The entropy coders alone, on random macroblocks that reach more of the syntax than any encoder would.
// CAVLC and CABAC share no code tables, so a decoder gets the same pictures from both only if both are right.
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <optional>
#include <thread>

#include "common/h264/headers/access_unit.h"
#include "common/pipeline/bands.h"
#include "common/pipeline/packet_writer.h"
#include "tests/conformance/decoders.h"
#include "tests/conformance/random.h"
#include "tests/cuda/listed_picture.h"
#include "tests/cuda/on_each_backend.h"

namespace cudah264::conformance {
namespace {

using namespace h264;

struct Mixture {
  int keep_one_in = 1;  // Of a P or B slice's macroblocks. The rest are skipped.
  bool pcm = true;
  Chroma chroma = Chroma::Yuv420;
  bool lossless = false;
  int most_columns = 12;
  std::shared_ptr<DeviceContext> lister = use_cpu(5);
};

class RandomPicture {
 public:
  RandomPicture(const Sequence& sequence, const AccessUnit& unit, Random& random, const Mixture& mixture)
      : sequence_(sequence), header_(unit.header), random_(random), mixture_(mixture) {
    const int rows = sequence.format.height_in_mbs();
    for (int y = 0; y < rows; ++y) {
      const bool first_row = y == first_row_of_slice(slice_of_row(y, unit.slices, rows), unit.slices, rows);
      for (int x = 0; x < sequence.format.width_in_mbs(); ++x) add_macroblock(x == 0 || first_row);
    }
    if (sequence.cabac) listed_.emplace(sequence, unit, records_, payload_, mixture.lister);
  }

  [[nodiscard]] CodedMacroblocks coded() const {
    return listed_ ? listed_->coded() : CodedMacroblocks{records_, payload_};
  }
  [[nodiscard]] std::span<const Macroblock> records() const { return records_; }
  [[nodiscard]] std::span<const uint16_t> payload() const { return payload_; }

 private:
  MbType draw_type() {
    if (header_.type != SliceType::I && !random_.one_in(mixture_.keep_one_in)) return MbType::Skip;
    const bool intra = header_.type == SliceType::I || random_.one_in(5);
    if (!intra && random_.one_in(3)) return MbType::Skip;
    const auto type =
        static_cast<MbType>(intra ? random_.between(0, mixture_.pcm ? 3 : 2) : random_.between(5, 9));
    if (type == MbType::Intra8x8 && !sequence_.transform_8x8) return MbType::Intra4x4;
    return type == MbType::Direct && header_.type == SliceType::P ? MbType::Inter16x16 : type;
  }

  // At an edge, only DC prediction and the predicted mode are sure to have their neighbours.
  void draw_intra(Macroblock& mb, bool at_edge) {
    mb.intra_16x16_mode = at_edge ? 2 : random_.between(0, 3);
    mb.intra_chroma_mode = at_edge ? 0 : random_.between(0, 3);
    for (int8_t& rem : mb.intra.rem_mode) rem = at_edge || random_.one_in(2) ? -1 : random_.between(0, 7);
  }

  int16_t draw_mvd() {
    const int reach = random_.one_of({0, 2, 10, 40, 300});
    return random_.between(-reach, reach);
  }

  void draw_inter(Macroblock& mb) {
    const bool b_slice = header_.type == SliceType::B;
    if (b_slice && mb.type == MbType::Inter8x8) mb.direct_quadrants = random_.between(0, 15);
    const int own_bits = mb.type == MbType::Inter8x8    ? 3
                         : mb.type == MbType::Inter16x8 ? 2
                                                        : mb.type == MbType::Inter8x16;
    for (int q = 0; q < 4; ++q) {
      const int lists = b_slice ? random_.between(1, 3) : 1;
      const int origin = q & own_bits;
      for (int list = 0; list < 2; ++list) {
        const bool used = (lists >> list & 1) != 0;
        const bool sent = used && (mb.direct_quadrants >> q & 1) == 0;
        mb.inter.ref_idx[list][q] = used ? random_.between(0, header_.lists[list].active - 1) : -1;
        mb.inter.mvd[list][q] = sent ? QuarterPel{draw_mvd(), draw_mvd()} : QuarterPel{};
        mb.inter.ref_idx[list][q] = mb.inter.ref_idx[list][origin];
        mb.inter.mvd[list][q] = mb.inter.mvd[list][origin];
      }
    }
  }

  // `budget` bounds the levels' sum, which keeps the inverse transform within 16 bits.
  void add_slot(Macroblock& mb, int slot, unsigned allowed, int budget) {
    unsigned positions = random_.one_in(8) ? allowed : random_.between(0, 0xFFFF) & allowed;
    for (int thinning = random_.between(0, 3); thinning > 0; --thinning)
      positions &= random_.between(0, 0xFFFF);
    while (std::popcount(positions) > budget) positions &= positions - 1;
    if (positions == 0) positions = std::bit_floor(allowed);
    (plane_ == 0 ? mb.coded_slots : mb.chroma_slots[plane_ - 1]) |= 1U << slot;
    payload_.push_back(positions);
    const int largest =
        std::max(1, std::min(budget / std::popcount(positions), random_.one_of({1, 3, 20, 999})));
    for (; positions != 0; positions &= positions - 1) {
      const int size = random_.one_in(2) ? 1 : random_.between(1, largest);
      payload_.push_back(random_.one_in(2) ? size : -size);
    }
  }

  // Fills some of `count` slots.
  void add_slots(Macroblock& mb, int first, int count, unsigned allowed, int budget) {
    const int chosen = random_.between(1, (1 << count) - 1);
    for (int i = 0; i < count; ++i) {
      if ((chosen >> i & 1) != 0) add_slot(mb, first + i, allowed, budget);
    }
  }

  void draw_residual(Macroblock& mb) {
    const bool separate_dc = mb.type == MbType::Intra16x16;
    const int luma = random_.one_in(3) ? 0 : separate_dc ? 15 : random_.between(1, 15);
    const int planes = sequence_.format.full_chroma() ? 3 : 1;
    const int chroma = planes > 1 ? 0 : random_.between(0, 2);
    mb.coded_block_pattern = luma | chroma << 4;
    mb.transform_8x8 = mb.type == MbType::Intra8x8 ||
                       (!is_intra(mb.type) && luma != 0 && sequence_.transform_8x8 && random_.one_in(2));
    if (random_.one_in(2)) qp_ = random_.between(0, random_.one_of({5, 24, 51}));
    mb.qp = sequence_.lossless ? 0 : qp_;
    const int budget = 400 >> mb.qp / 6;
    int coded_planes[4];  // By quadrant.
    for (int& some : coded_planes) some = random_.between(1, (1 << planes) - 1);
    for (plane_ = 0; plane_ < planes; ++plane_) {
      if (separate_dc && random_.one_in(2)) add_slot(mb, kLumaDcSlot, 0xFFFF, budget);
      for (int q = 0; q < 4; ++q) {
        if ((luma >> q & coded_planes[q] >> plane_ & 1) == 0) continue;
        add_slots(mb, kLumaSlot + 4 * q, 4, separate_dc ? 0xFFFE : 0xFFFF,
                  mb.transform_8x8 ? budget / 2 : budget);
      }
    }
    plane_ = 0;
    if (chroma > 0) add_slots(mb, kChromaDcSlot, 2, 0xF, budget);
    if (chroma > 1) add_slots(mb, kChromaAcSlot, 8, 0xFFFE, budget);
  }

  void add_macroblock(bool at_edge) {
    Macroblock& mb = records_.emplace_back();
    mb.type = draw_type();
    mb.payload_offset = payload_.size();
    if (mb.type == MbType::Pcm) {
      for (int word = 0; word < pcm_bytes(sequence_.format.full_chroma()) / 2; ++word)
        payload_.push_back(random_.between(0, 0xFFFF) | 0x0101);
    }
    if (mb.type == MbType::Pcm || mb.type == MbType::Skip) return;
    if (is_intra(mb.type)) draw_intra(mb, at_edge);
    if (mb.type >= MbType::Inter16x16) draw_inter(mb);
    draw_residual(mb);
  }

  const Sequence& sequence_;
  const SliceHeader& header_;
  Random& random_;
  Mixture mixture_;
  int qp_ = 26;
  int plane_ = 0;  // The one that slots are being added to.
  std::vector<Macroblock> records_;
  std::vector<uint16_t> payload_;
  std::optional<ListedPicture> listed_;
};

// The means to share a picture out among threads.
struct Helpers {
  WorkerPool& workers;
  int threads;
  Bands& bands;
};

// An IDR picture, then P pictures, each with a B picture before it where the sequence reorders.
Stream random_stream(uint32_t seed, bool b_frames, bool cabac, const Mixture& mixture = {},
                     const Helpers* helpers = nullptr) {
  constexpr int kAnchors = 6;
  Random random(seed);
  Sequence sequence;
  sequence.format = {.width = 16 * random.between(1, mixture.most_columns),
                     .height = 16 * random.between(1, 8)};
  sequence.format.chroma = mixture.chroma;
  if (sequence.format.full_chroma()) {
    sequence.format.width -= random.between(0, 15);
    sequence.format.height -= random.between(0, 15);
  }
  sequence.lossless = mixture.lossless;
  sequence.profile = sequence.lossless || sequence.format.full_chroma() ? Profile::High444 : Profile::High;
  sequence.level_idc = 40;
  sequence.max_num_ref_frames = 4;
  sequence.max_num_reorder_frames = b_frames ? 1 : 0;
  sequence.cabac = cabac;
  sequence.transform_8x8 = !random.one_in(4);

  Stream stream{sequence.format, {}};
  const auto add = [&](SliceType type, int references, int order) {
    AccessUnit unit;
    unit.header = {.type = type,
                   .idr = references == 0,
                   .nal_ref_idc = type == SliceType::B ? 0 : 1,
                   .frame_num = references,
                   .pic_order_cnt = 2 * order,
                   .qp = sequence.lossless ? 0 : random.between(0, 51)};
    for (auto& list : unit.header.lists) list.active = random.between(1, clip3(1, 4, references));
    unit.slices = random.between(1, std::min(3, sequence.format.height_in_mbs()));
    unit.parameter_sets = unit.header.idr;
    const RandomPicture picture(sequence, unit, random, mixture);
    stream.access_units.push_back(
        helpers == nullptr
            ? write_access_unit(sequence, unit, picture.coded(), NalFormat::ByteStream)
            : helpers->bands.write_access_unit(sequence, unit, picture.coded(), NalFormat::ByteStream,
                                               helpers->workers, helpers->threads));
  };
  add(SliceType::I, 0, 0);
  for (int anchor = 1; anchor < kAnchors; ++anchor) {
    add(SliceType::P, anchor, 2 * anchor);
    if (b_frames) add(SliceType::B, anchor + 1, 2 * anchor - 1);
  }
  return stream;
}

void expect_alike_from_both_coders(uint32_t seeds, const Mixture& mixture) {
  std::vector<Stream> streams;
  for (uint32_t seed = 0; seed < seeds; ++seed) {
    for (const bool cabac : {false, true})
      streams.push_back(random_stream(seed, seed % 4 != 0, cabac, mixture));
  }
  const std::vector<Pictures> decoded = decode_with_ffmpeg(streams);
  for (size_t i = 0; i < streams.size(); i += 2) {
    EXPECT_EQ(decoded[i].size(), streams[i].access_units.size());
    EXPECT_TRUE(same_pictures(streams[i].format, decoded[i], decoded[i + 1])) << "seed " << i / 2;
  }
}

TEST(EntropyCoding, RandomMacroblocksDecodeAlikeFromCavlcAndCabac) { expect_alike_from_both_coders(24, {}); }

TEST(EntropyCoding, RandomMacroblocksOfFullChromaAndAnySizeDecodeAlikeFromCavlcAndCabac) {
  expect_alike_from_both_coders(24, {.chroma = Chroma::Yuv444});
}

TEST(EntropyCoding, RandomLosslessMacroblocksDecodeAlikeFromCavlcAndCabac) {
  for (const Chroma chroma : {Chroma::Yuv420, Chroma::Yuv444})
    expect_alike_from_both_coders(6, {.chroma = chroma, .lossless = true});
}

class BinListing : public OnEachBackend {};
RUN_ON_EACH_BACKEND(BinListing);

// Several teams share a row of these. In the sparse ones, a QP is predicted from far back.
TEST_P(BinListing, WidePicturesDecodeAlikeFromCavlcAndCabac) {
  expect_alike_from_both_coders(4, {.most_columns = 100, .lister = context()});
  expect_alike_from_both_coders(6, {.keep_one_in = 60, .most_columns = 100, .lister = context()});
  expect_alike_from_both_coders(3, {.chroma = Chroma::Yuv444, .most_columns = 100, .lister = context()});
}

TEST_P(BinListing, BinsThatDoNotFitAreCountedButNotWritten) {
  Sequence sequence;
  sequence.format = {.width = 16 * 33, .height = 16 * 3};
  const AccessUnit unit;
  Random random(1);
  const RandomPicture picture(sequence, unit, random, {.pcm = false});
  ListedPicture listed(sequence, unit, picture.records(), picture.payload(), context());
  const std::span<const Bin> all = listed.coded().listed.bins;
  const uint32_t count = listed.count();
  for (const uint32_t capacity : {0U, 3U, 8U, 8195U, count / 2, count - 1, count + 20}) {
    std::vector<Bin> expected(count + 40, ListedPicture::kUnwritten);
    std::copy_n(all.begin(), std::min(capacity, count), expected.begin());
    EXPECT_TRUE(std::ranges::equal(listed.list(capacity, count + 40), expected)) << "room for " << capacity;
    EXPECT_EQ(listed.count(), count);
  }
}

TEST(EntropyCoding, SharingAPictureOutAmongThreadsKeepsItsBytes) {
  WorkerPool workers(4);
  Bands bands;
  for (uint32_t seed = 0; seed < 120; ++seed) {
    Random random(seed);
    const Mixture mixture{random.one_of({1, 1, 4, 30}), random.one_in(3),
                          seed % 3 == 0 ? Chroma::Yuv444 : Chroma::Yuv420};
    const Helpers helpers{workers, random.between(1, 6), bands};
    for (const bool cabac : {false, true}) {
      EXPECT_TRUE(random_stream(seed, true, cabac, mixture, &helpers).access_units ==
                  random_stream(seed, true, cabac, mixture).access_units)
          << "seed " << seed << (cabac ? ", CABAC" : ", CAVLC");
    }
  }
}

// All writers in a process share one set of bands. These do nothing but write, so that they often meet.
TEST(EntropyCoding, WritersSideBySideKeepTheirOwnBytes) {
  const auto write_often = [](uint32_t seed) {
    Settings settings;
    Sequence& sequence = settings.stream.sequence;
    sequence.format = {.width = 320, .height = 240};
    sequence.cabac = seed != 0;
    const PlannedPicture planned;
    Random random(seed);
    const RandomPicture picture(sequence, planned.unit, random, {});
    const CodedPicture coded{.macroblocks = picture.coded(), .slice_qp = planned.unit.header.qp};
    const auto expected =
        write_access_unit(sequence, planned.unit, coded.macroblocks, settings.options.nal_format);
    const PacketWriter writer(settings);
    WorkerPool workers(2);
    for (int turn = 0; turn < 100; ++turn) {
      ASSERT_TRUE(writer.write(planned, coded, workers, true).data == expected) << "writer " << seed;
      // Without a pause, none would ever be alone.
      std::this_thread::sleep_for(std::chrono::microseconds(random.between(0, 2000)));
    }
  };
  std::vector<std::jthread> writers;
  writers.reserve(3);
  for (uint32_t seed = 0; seed < 3; ++seed) writers.emplace_back(write_often, seed);
}

TEST(EntropyCoding, BandsKeepAUsualPicturesMemoryButNotAHugeOnes) {
  Sequence sequence;
  sequence.cabac = true;
  WorkerPool workers(2);
  Bands bands;
  // Each macroblock has the same 256 large levels, of about 17 bins each.
  std::vector<uint16_t> payload(16 * 17, 20);
  for (int slot = 0; slot < 16; ++slot) payload[17 * slot] = 0xFFFF;
  const Macroblock dense{
      .type = MbType::Intra4x4, .coded_block_pattern = 15, .coded_slots = 0xFFFF << kLumaSlot};
  const auto held_after = [&](int side) {
    sequence.format = {.width = 16 * side, .height = 16 * side};
    const ListedPicture listed(sequence, {}, std::vector(side * side, dense), payload, use_cpu());
    bands.write_access_unit(sequence, {}, listed.coded(), NalFormat::Avc, workers, 2);
    return bands.bytes_held();
  };
  EXPECT_GT(held_after(8), 0);
  EXPECT_EQ(held_after(56), 0);
  EXPECT_GT(held_after(8), 0);
}

}  // namespace
}  // namespace cudah264::conformance

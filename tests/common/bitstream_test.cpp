// The parts of the syntax that decoders would not complain of, against bytes worked out from the standard.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bitset>
#include <random>

#include "common/h264/bit_writer.h"
#include "common/h264/entropy/syntax_values.h"
#include "common/h264/headers/access_unit.h"
#include "common/h264/headers/nal.h"
#include "common/h264/headers/parameter_sets.h"
#include "common/h264/headers/sei.h"
#include "common/h264/headers/slice_header.h"
#include "common/h264/tables/levels.h"
#include "common/support/error.h"
#include "tests/cuda/listed_picture.h"

namespace cudah264::h264 {
namespace {

using Bytes = std::vector<uint8_t>;
using testing::ElementsAre;
using testing::HasSubstr;

template <class Write>
Bytes written(const Write& write) {
  RbspStorage storage;
  BitWriter out(storage);
  write(out);
  out.align_with_zeros();
  return {out.bytes().begin(), out.bytes().end()};
}

std::string digits(std::span<const uint8_t> bytes) {
  std::string text;
  for (const uint8_t byte : bytes) text += std::bitset<8>(byte).to_string();
  return text;
}

std::string without_spaces(std::string text) {
  std::erase(text, ' ');
  return text;
}

Sequence sequence_of(int width, int height, int frames_per_second = 30) {
  return {.format = {.width = width, .height = height, .frame_rate = {frames_per_second, 1}},
          .level_idc = 31};
}

TEST(BitWriter, WritesExpGolombCodes) {
  const Bytes bytes = written([](BitWriter& out) {
    for (const uint32_t value : {0, 1, 2, 8}) out.ue(value);
    for (const int value : {0, 1, -1, -3}) out.se(value);
    out.align_with_ones();
  });
  EXPECT_EQ(digits(bytes), without_spaces("1 010 011 0001001  1 010 011 00111  111111"));
}

TEST(BitWriter, KeepsItsBitsAsItGrows) {
  std::mt19937_64 random(1);
  std::string expected;
  const Bytes bytes = written([&](BitWriter& out) {
    for (int i = 0; i < 20000; ++i) {
      const int bits = 1 + static_cast<int>(random() % 56);
      const uint64_t value = random() >> (64 - bits);
      out.reserve(7);
      out.put(value, bits);
      expected += std::bitset<64>(value).to_string().substr(64 - bits);
    }
  });
  EXPECT_TRUE(digits(bytes).starts_with(expected));
}

TEST(Nal, EscapesJustWhatAPlainLoopDoes) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    Bytes rbsp(random() % 20);
    for (uint8_t& byte : rbsp) byte = random() % 2 == 0 ? 0 : random() % 6;
    rbsp.push_back(0x80);
    rbsp.resize(rbsp.size() + 2 * (random() % 3));  // cabac_zero_words
    Bytes expected = {0x65};
    int zeros = 0;
    for (const uint8_t byte : rbsp) {
      if (zeros == 2 && byte <= 3) {
        expected.push_back(3);
        zeros = 0;
      }
      expected.push_back(byte);
      zeros = byte == 0 ? zeros + 1 : 0;
    }
    if (zeros > 0) expected.push_back(3);
    Bytes nal;
    append_nal({NalType::IdrSlice, 3, rbsp}, nal);
    ASSERT_EQ(nal, expected);
  }
}

TEST(Nal, IsFramedByAStartCodeOrByItsEscapedLength) {
  const Bytes rbsp = {0, 0, 1};
  Bytes out;
  append_framed_nal({NalType::Sei, 0, rbsp}, NalFormat::ByteStream, out);
  append_framed_nal({NalType::Sei, 0, rbsp}, NalFormat::Avc, out);
  EXPECT_THAT(out, ElementsAre(0, 0, 0, 1, 6, 0, 0, 3, 1, 0, 0, 0, 5, 6, 0, 0, 3, 1));
}

TEST(ParameterSets, NameTheProfileAsReceiversExpect) {
  const auto head = [](Profile profile) {
    Sequence sequence = sequence_of(64, 64);
    sequence.profile = profile;
    Bytes sps = sps_nal(sequence);
    sps.resize(4);
    return sps;
  };
  EXPECT_THAT(head(Profile::ConstrainedBaseline), ElementsAre(0x67, 0x42, 0xE0, 0x1F));
  EXPECT_THAT(head(Profile::Main), ElementsAre(0x67, 0x4D, 0x40, 0x1F));
  EXPECT_THAT(head(Profile::ConstrainedHigh), ElementsAre(0x67, 0x64, 0x0C, 0x1F));
  EXPECT_THAT(head(Profile::High), ElementsAre(0x67, 0x64, 0x00, 0x1F));
}

TEST(ParameterSets, CarryCropAspectColourTimingAndReorderDepth) {
  Sequence sequence = sequence_of(30, 20);
  sequence.format.frame_rate = {0x01010101, 0x03030303};  // No zero bytes, so nothing is escaped.
  sequence.format.pixel_aspect = {32, 22};
  sequence.format.colour = {
      .primaries = 9, .transfer = 14, .matrix = 1, .full_range = true, .chroma_location = 2};
  sequence.max_num_ref_frames = 3;
  sequence.max_num_reorder_frames = 2;
  EXPECT_THAT(digits(sps_nal(sequence)).substr(32),
              testing::StartsWith(without_spaces(
                  "1 00101 1 00110 00100 0"       // The counters and the references.
                  "010 010 1 1  1 1 010 1 00111"  // The size and the crop.
                  "1  1 00000100  0"              // 16:11
                  "1 101 1 1 00001001 00001110 00000001  1 011 011"
                  "1 00000011 00000011 00000011 00000011  00000010 00000010 00000010 00000010 0"
                  "0 0 0  1 1 1 1 000010000 000010000 011 00100  1")));
}

TEST(ParameterSets, RoundAnAspectRatioThatSixteenBitsCannotHold) {
  Sequence sequence = sequence_of(64, 64);
  sequence.format.pixel_aspect = {1'000'001, 700'000};  // Nearly 65535:45874.
  EXPECT_THAT(digits(sps_nal(sequence)), HasSubstr(digits(Bytes{0xFF, 0xFF, 0xFF, 0xB3, 0x32})));
}

TEST(ParameterSets, StandInCodecDataBehindTheirLengths) {
  Sequence sequence = sequence_of(64, 64);
  sequence.profile = Profile::High;
  const Bytes sps = sps_nal(sequence);
  const Bytes pps = pps_nal(sequence);
  const auto size = [](const Bytes& nal) { return static_cast<uint8_t>(nal.size()); };
  EXPECT_EQ(digits(avc_configuration(sequence)), digits(Bytes{1, 100, 0, 31, 0xFF, 0xE1, 0, size(sps)}) +
                                                     digits(sps) + digits(Bytes{1, 0, size(pps)}) +
                                                     digits(pps) + digits(Bytes{0xFD, 0xF8, 0xF8, 0}));
}

TEST(SliceHeader, ReordersWeighsAndUnmarksReferences) {
  Sequence sequence = sequence_of(64, 64);
  sequence.weighted_pred = true;
  const SliceHeader header{.type = SliceType::P,
                           .nal_ref_idc = 2,
                           .frame_num = 256 + 5,
                           .qp = 25,
                           .lists = {{3, {2, 2, 1}, {{}, {.offset = {-1, 0, 0}}}}},
                           .unmarked = {3}};
  EXPECT_THAT(digits(written([&](BitWriter& out) { write_slice_header(sequence, header, 0, out); })),
              testing::StartsWith(without_spaces(
                  "1 00110 1 00000101  1 011"
                  "1  1 010  1 00000000100000000  010 1  00100"  // Back by 2, by a whole turn, forward by 1.
                  "00111 00111  0 0  1 000000010000000 011 0  0 0"
                  "1 010 011 1  011  1 1 1")));
}

TEST(Sei, CarriesRecoveryPointsCaptionsAndUserData) {
  const auto sei = [](const Sei& messages) {
    return written([&](BitWriter& out) { write_sei(messages, out); });
  };
  EXPECT_TRUE(sei({}).empty());
  EXPECT_THAT(sei({.recovery_frame_count = 3}), ElementsAre(6, 2, 0b00100100, 0b01000000, 0x80));
  EXPECT_THAT(sei({.captions = {{0xFC, 1, 2}}}),
              ElementsAre(4, 14, 0xB5, 0, 0x31, 'G', 'A', '9', '4', 3, 0x41, 0xFF, 0xFC, 1, 2, 0xFF, 0x80));
  EXPECT_EQ(sei({.captions = {Bytes(3 * 32, 1)}}).size(), 2 * 13 + 3 * 32 + 1);  // In two messages.
  const Bytes user_data = sei({.user_data = {Bytes(510, 7)}});
  EXPECT_EQ(digits(user_data), digits(Bytes{5, 255, 255, 0}) + digits(Bytes(510, 7)) + "10000000");
  EXPECT_THROW(sei({.user_data = {Bytes(15)}}), Error);
}

TEST(MacroblockLayer, QpStepsWrapIntoRange) {
  for (int from = 0; from <= 51; ++from) {
    for (int to = 0; to <= 51; ++to) {
      const int delta = mb_qp_delta(to, from);
      ASSERT_TRUE(delta >= -26 && delta <= 25 && (from + delta + 52) % 52 == to) << from << " to " << to;
    }
  }
}

TEST(AccessUnit, PadsACabacPictureThatHasTooManyBinsForItsBytes) {
  // Levels of 14 take 17 bins each, and all but the sign are soon all but free.
  constexpr int kMacroblocks = 16;
  constexpr int kLeastBins = kMacroblocks * 16 * (16 * 17 - 2);
  Sequence sequence = sequence_of(64, 64);
  sequence.cabac = true;
  std::vector<uint16_t> payload(16 * 17, 14);
  for (int block = 0; block < 16; ++block) payload[17 * block] = 0xFFFF;
  const std::vector<Macroblock> records(
      kMacroblocks,
      {.type = MbType::Intra4x4, .coded_block_pattern = 15, .coded_slots = 0xFFFF << kLumaSlot});
  const ListedPicture listed(sequence, {}, records, payload);
  const Bytes unit = write_access_unit(sequence, {.delimiter = false}, listed.coded(), NalFormat::Avc);
  EXPECT_THAT(std::vector(unit.end() - 6, unit.end()), ElementsAre(0, 0, 3, 0, 0, 3));
  const int allowed_bins = 32 * (static_cast<int>(unit.size()) - 4) / 3 + 96 * kMacroblocks;  // 7.4.2.10
  EXPECT_GE(allowed_bins, kLeastBins);
  EXPECT_LT(allowed_bins, kLeastBins * 105 / 100);
}

TEST(AccessUnit, AllowsFullChromaMoreBinsBeforeItPads) {
  // As above, in three planes. Too few words would break the bound, and 4:2:0's RawMbBits would add 96 bins'
  // worth for each macroblock.
  constexpr int kMacroblocks = 16;
  Sequence sequence = sequence_of(64, 64);
  sequence.format.chroma = Chroma::Yuv444;
  sequence.cabac = true;
  std::vector<uint16_t> payload(48 * 17, 14);
  for (int block = 0; block < 48; ++block) payload[17 * block] = 0xFFFF;
  constexpr uint32_t kAll = 0xFFFF << kLumaSlot;
  const std::vector<Macroblock> records(kMacroblocks, {.type = MbType::Intra4x4,
                                                       .coded_block_pattern = 15,
                                                       .coded_slots = kAll,
                                                       .chroma_slots = {kAll, kAll}});
  const AccessUnit unit{.delimiter = false};
  const ListedPicture listed(sequence, unit, records, payload);
  int64_t bins = 0;
  written([&](BitWriter& out) {
    bins = write_cabac_slice_data(slices_of(sequence, unit, listed.coded())[0], out);
  });
  const Bytes bytes = write_access_unit(sequence, unit, listed.coded(), NalFormat::Avc);
  const int64_t allowed_bins = 32 * (std::ssize(bytes) - 4) / 3 + 192 * kMacroblocks;
  EXPECT_GE(allowed_bins, bins);
  EXPECT_LT(allowed_bins, bins + 48 * kMacroblocks);
}

TEST(ParameterSets, StateTheChromaFormatAndTransformBypassOfHigh444) {
  Sequence sequence = sequence_of(31, 17, 0);
  sequence.format.pixel_aspect = {};
  sequence.format.colour = {
      .primaries = 1, .transfer = 13, .matrix = 0, .full_range = true, .chroma_location = 2};
  sequence.format.chroma = Chroma::Yuv444;
  sequence.profile = Profile::High444;
  sequence.lossless = true;
  EXPECT_THAT(
      digits(sps_nal(sequence)),
      testing::StartsWith(without_spaces("01100111 11110100 00000000 00011111 1"
                                         "00100 0 1 1 1 0"  // 4:4:4 with its planes together, and bypass.
                                         "00101 011 010 0 010 010 1 1"
                                         "1 1 010 1 000010000"  // Cropped by 1 and by 15.
                                         "1 0 0 1 101 1 1 00000001 00001101 00000000"
                                         "0 0 0 0 0 1")));  // No chroma location.
  const auto extension = [&] {
    const Bytes record = avc_configuration(sequence);
    return Bytes(record.end() - 4, record.end());
  };
  EXPECT_THAT(extension(), ElementsAre(0xFF, 0xF8, 0xF8, 0));
  sequence.format = {.width = 32, .height = 32};
  EXPECT_THAT(digits(sps_nal(sequence)),
              testing::StartsWith(without_spaces("01100111 11110100 00000000 00011111 1 010 1 1 1 0")));
  EXPECT_THAT(extension(), ElementsAre(0xFD, 0xF8, 0xF8, 0));
}

TEST(Levels, High444HasFourTimesTheRateSmallerSlicesAndNoLeastCompression) {
  Sequence hd = sequence_of(1920, 1080);
  hd.profile = Profile::High444;
  EXPECT_EQ(least_slices(level_of(40), hd), 4);  // 17 rows of 120 are within 2,048.
  EXPECT_EQ(choose_level(hd, 80000, 100000, 4).level_idc, 40);
  EXPECT_EQ(choose_level(hd, 80001, 0, 4).level_idc, 41);
  EXPECT_EQ(choose_level(hd, 0, 0, 3).level_idc, 50);
  EXPECT_EQ(choose_level(hd, 0, 0, 1).level_idc, 51);
  EXPECT_GT(most_access_unit_bytes(level_of(40), hd.profile, hd.format, 0), 8160 * pcm_bytes(true));
  hd.format.width = 720;
  hd.format.height = 576;
  EXPECT_EQ(least_slices(level_of(30), hd), 1);
  hd.format.width = 8192;
  hd.format.height = 4320;
  EXPECT_EQ(least_slices(level_of(60), hd), 1);
}

TEST(Levels, TheLowestThatHoldsEveryLimitIsChosen) {
  const auto level = [](const Sequence& sequence, int64_t kbps = 0, int64_t kbit = 0) {
    return choose_level(sequence, kbps, kbit).level_idc;
  };
  EXPECT_EQ(level(sequence_of(176, 144, 15)), 10);
  EXPECT_EQ(level(sequence_of(1280, 720)), 31);
  EXPECT_EQ(level(sequence_of(1280, 720, 0)), 31);
  EXPECT_EQ(level(sequence_of(1920, 1080, 60)), 42);
  EXPECT_EQ(level(sequence_of(4096, 16)), 40);  // By its width alone.
  EXPECT_EQ(level(sequence_of(64, 64, 240)), 60);
  EXPECT_EQ(level(sequence_of(8192, 4320, 1000)), 62);
  Sequence hd = sequence_of(1920, 1080);
  EXPECT_EQ(level(hd, 20000), 40);
  EXPECT_EQ(level(hd, 20001), 41);
  EXPECT_EQ(level(hd, 1000, 70000), 50);
  hd.profile = Profile::High;
  EXPECT_EQ(level(hd, 25000), 40);
  hd.max_num_ref_frames = 5;
  EXPECT_EQ(level(hd), 50);
  EXPECT_EQ(most_reference_frames(level_of(62), hd.format), 16);
  EXPECT_EQ(most_reference_frames(level_of(62), sequence_of(8192, 4320).format), 5);
}

TEST(Levels, APictureThatNoneHoldsIsRefusedByName) {
  EXPECT_NO_THROW(check_picture_size(8192, 4352));
  EXPECT_THAT([] { check_picture_size(8192, 4354); },
              testing::ThrowsMessage<Error>(HasSubstr("139264 macroblocks")));
  EXPECT_THAT([] { check_picture_size(INT32_MAX, 16); },
              testing::ThrowsMessage<Error>(HasSubstr("16880 pixels a side")));
  EXPECT_THROW(check_picture_size(0, 16), Error);
}

}  // namespace
}  // namespace cudah264::h264

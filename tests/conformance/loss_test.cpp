// Receivers that are without some pictures: by loss, or because an SFU has dropped the upper layers.
#include <gtest/gtest.h>

#include <map>

#include "tests/conformance/encoding.h"
#include "tests/conformance/random.h"

namespace cudah264::conformance {
namespace {

int64_t time_of(int frame) { return kSecondNs * frame / 30; }

// What a receiver gets, and what it should make of that.
struct Reception {
  std::string name;
  Stream stream;
  Pictures expected;  // Its last pictures.
  bool has_wrong_pictures = false;
};

Reception receive(const Case& test, const Encoded& encoded, const std::function<bool(int)>& arrives,
                  int right_from = 0) {
  Reception reception{test.name, {encoded.stream.format, {}}, {}, right_from > 0};
  for (int frame = 0; frame < std::ssize(encoded.packets); ++frame) {
    if (!arrives(frame)) continue;
    reception.stream.access_units.push_back(encoded.stream.access_units[frame]);
    if (frame >= right_from) reception.expected.push_back(encoded.reconstruction[frame]);
  }
  return reception;
}

void expect_right(const std::vector<Reception>& receptions, bool damaged) {
  std::vector<Stream> streams;
  streams.reserve(receptions.size());
  for (const Reception& reception : receptions) streams.push_back(reception.stream);
  const std::vector<Pictures> decoded = decode_with_ffmpeg(streams, damaged);
  for (size_t i = 0; i < receptions.size(); ++i) {
    const Reception& reception = receptions[i];
    SCOPED_TRACE(reception.name);
    const auto ends_right = [&](const Pictures& pictures) {
      const ptrdiff_t count = std::min(std::ssize(pictures), std::ssize(reception.expected));
      return same_pictures(reception.stream.format, reception.expected,
                           {pictures.end() - count, pictures.end()});
    };
    EXPECT_TRUE(ends_right(decoded[i])) << "in FFmpeg";
    EXPECT_TRUE(ends_right(decode_with_openh264(reception.stream, reception.has_wrong_pictures)))
        << "in OpenH264";
  }
}

// Each report gives the frame before which it comes, and the first frame that was lost.
Case lossy_case(int frames, int window_ms, const std::map<int, int>& reports,
                Content content = Content::Moving) {
  Case test = make_case("loss", content, 48, 32, frames);
  test.options.preset = Preset::Veryfast;
  test.options.key_interval = -1;
  test.options.recovery_window_ms = window_ms;
  test.edit = [reports](Frame& frame) {
    if (const auto report = reports.find(static_cast<int>(frame.id)); report != reports.end())
      frame.lost_from_ns = time_of(report->second);
  };
  return test;
}

TEST(Loss, DecodersAreRightAgainFromTheRepairWhateverElseArrived) {
  std::vector<Reception> whole;
  std::vector<Reception> damaged;
  for (int seed = 0; seed < static_cast<int>(soak(15)); ++seed) {
    Random random(seed);
    // Some losses span the turn of frame_num.
    const int first = seed % 5 == 4 ? random.between(248, 256) : random.between(1, seed % 2 == 0 ? 4 : 40);
    const int repair = first + 1 + seed % 15;
    Case test =
        lossy_case(repair + 12, 500, {{repair, first}}, seed % 4 == 3 ? Content::Fade : Content::Moving);
    test.name = "seed " + std::to_string(seed);
    test.options.profile = random.one_of({h264::Profile::High, h264::Profile::ConstrainedBaseline});
    test.options.references = random.between(1, 3);
    test.options.temporal_layers = random.one_of({1, 1, 2, 3});
    test.options.search = static_cast<SearchMethod>(random.between(first > 40 ? 1 : 0, 2));
    if (random.one_in(2)) test.options.rate = {.mode = RateMode::ConstantBitrate, .bitrate_kbps = 100};
    if (random.one_in(4)) test.options.lookahead = 3;
    const Encoded encoded = encode(test);
    EXPECT_EQ(encoded.count(h264::SliceType::I), 1) << test.name;
    EXPECT_TRUE(encoded.packets[repair].repairs);

    whole.push_back(receive(test, encoded, [&](int frame) { return frame < first || frame >= repair; }));
    test.name += ", with nothing lost";
    whole.push_back(receive(test, encoded, [](int) { return true; }));
    test.name += " but some";
    damaged.push_back(receive(
        test, encoded,
        [&](int frame) { return frame >= repair || (frame != first && (frame < first || random.one_in(2))); },
        repair));
  }
  expect_right(whole, false);
  expect_right(damaged, true);
}

TEST(Loss, ARepairThatIsLostIsRepairedInTurn) {
  const Case test = lossy_case(60, 500, {{25, 20}, {30, 20}, {45, 31}});
  const Encoded encoded = encode(test);
  EXPECT_EQ(encoded.count(h264::SliceType::I), 1);
  expect_right({receive(test, encoded, [](int frame) { return frame < 20 || frame == 30 || frame >= 45; })},
               false);
}

// Some places for references are still empty then, and the gap's frames take their room.
TEST(Loss, LossesJustAfterAnIdrDoNotOverfillTheDecoder) {
  std::vector<Reception> receptions;
  for (int first = 1; first <= 6; ++first) {
    for (const int again : {0, 1, 2}) {  // The repair or the frame after it may be lost too.
      const int repair = first + 9;
      const int lost = again == 1 ? first : repair + 1;
      std::map<int, int> reports{{repair, first}};
      if (again > 0) reports[repair + 6] = lost;
      Case test = lossy_case(repair + 16, 500, reports);
      test.name = "from " + std::to_string(first) + ", again " + std::to_string(again);
      const Encoded encoded = encode(test);
      EXPECT_EQ(encoded.count(h264::SliceType::I), 1) << test.name;
      receptions.push_back(receive(test, encoded, [&](int frame) {
        return frame < first || (frame >= repair && (again == 0 || frame < lost || frame >= repair + 6));
      }));
    }
  }
  expect_right(receptions, false);
}

TEST(Loss, ARepairTakesUnderAThirdOfAnIdrAndTheQualityComesBack) {
  constexpr int kRepair = 20;
  constexpr int kLater = kRepair + 8;
  for (const RateMode mode : {RateMode::ConstantQp, RateMode::ConstantQuality}) {
    Case test = lossy_case(kLater + 1, 500, {{kRepair, kRepair - 15}});
    test.options.format = make_case("", Content::Moving, 128, 96, 1).options.format;
    test.clip = make_clip(Content::Moving, test.options.format, kLater + 1, 1);
    test.options.rate.mode = mode;
    const Encoded repaired = encode(test);
    const std::vector<Bytes>& units = repaired.stream.access_units;
    EXPECT_LT(3 * units[kRepair].size(), units[0].size());
    test.edit = [](Frame&) {};
    EXPECT_GT(psnr(repaired.reconstruction[kLater], test.clip[kLater]),
              psnr(encode(test).reconstruction[kLater], test.clip[kLater]) - 0.5);
  }
}

TEST(Loss, EveryLossWithinTheWindowIsRepairedWithoutAnIdr) {
  for (int repair = 30; repair < 40; ++repair) {
    const Encoded encoded = encode(lossy_case(repair + 1, 400, {{repair, repair - 12}}, Content::Still));
    EXPECT_FALSE(encoded.packets.back().idr) << repair;
  }
}

TEST(Loss, AnIdrComesWhereNothingEarlierIsStored) {
  EXPECT_TRUE(encode(lossy_case(11, 0, {{10, 9}})).packets[10].idr);
  EXPECT_TRUE(encode(lossy_case(11, 500, {{10, 0}})).packets[10].idr);
  EXPECT_TRUE(encode(lossy_case(41, 100, {{40, 10}})).packets[40].idr);
}

TEST(Layers, TheLowerOnesDecodeToTheSamePicturesAlone) {
  std::vector<Reception> receptions;
  for (int seed = 0; seed < static_cast<int>(soak(8)); ++seed) {
    Random random(seed);
    const int layers = 2 + seed % 2;
    const auto content = random.one_of({Content::Moving, Content::Cuts, Content::Fade});
    Case test = lossy_case(seed == 1 ? 540 : 30, seed % 4 == 3 ? 300 : 0, {}, content);
    test.name = "seed " + std::to_string(seed);
    test.options.temporal_layers = layers;
    test.options.references = random.between(1, 4);
    test.options.profile = random.one_of({h264::Profile::High, h264::Profile::ConstrainedBaseline});
    if (random.one_in(2)) test.options.rate = {.mode = RateMode::ConstantBitrate, .bitrate_kbps = 100};
    const Encoded encoded = encode(test);
    for (const Packet& packet : encoded.packets) {
      const int expected = layers == 2 ? packet.id % 2 : std::array{0, 2, 1, 2}.at(packet.id % 4);
      ASSERT_EQ(packet.temporal_layer, expected) << test.name;
    }
    const auto up_to = [&](const std::function<int(int)>& top) {
      receptions.push_back(receive(
          test, encoded, [&](int frame) { return encoded.packets[frame].temporal_layer <= top(frame); }));
    };
    for (int top = 0; top < layers; ++top) up_to([&](int) { return top; });
    up_to([&](int frame) { return frame / 4 * 7 % 5 % layers; });  // An SFU that keeps changing its mind.
  }
  expect_right(receptions, false);
}

}  // namespace
}  // namespace cudah264::conformance

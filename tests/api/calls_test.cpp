// The C API as a program meets it, through the shared library.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <future>

#include "tests/api/client.h"

namespace cudah264::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string option_of(const Client& client, const char* name) {
  const char* value = "";
  EXPECT_EQ(cudah264_get_option(client.encoder, name, &value), CUDAH264_OK);
  return value;
}

TEST(Calls, WithANullPointerNameIt) {
  Client client;
  client.open();
  cudah264_encoder* encoder = client.encoder;
  const cudah264_format* format = &client.format;
  cudah264_device* device = nullptr;
  const char* text = nullptr;
  void* memory = nullptr;
  const auto refused = [](cudah264_status status, const char* name) {
    EXPECT_TRUE(fails(status, CUDAH264_ERROR_ARGUMENT, std::string(name) + " is null"));
  };
  refused(cudah264_create(nullptr), "encoder");
  refused(cudah264_set_option(nullptr, "aud", "1"), "encoder");
  refused(cudah264_set_option(encoder, nullptr, "1"), "name");
  refused(cudah264_get_option(encoder, "aud", nullptr), "value");
  refused(cudah264_option_at(0, nullptr), "info");
  refused(cudah264_next_notice(encoder, nullptr, &text), "kind");
  refused(cudah264_count_gpus(nullptr), "count");
  refused(cudah264_device_open(encoder, nullptr), "device");
  refused(cudah264_device_share(nullptr, nullptr, nullptr, &device), "cu_context");
  refused(cudah264_device_describe(nullptr, nullptr), "device");
  refused(cudah264_use_device(nullptr, nullptr), "encoder");
  refused(cudah264_pinned_allocate(nullptr, 1, &memory), "device");
  refused(cudah264_describe(encoder, format, nullptr), "info");
  refused(cudah264_review(encoder, nullptr), "format");
  refused(cudah264_open(encoder, nullptr, nullptr), "format");
  refused(cudah264_send(encoder, nullptr, 0), "frame");
  refused(cudah264_receive(encoder, nullptr, 0), "packet");
  refused(cudah264_request_key_frame(nullptr, 0, 0), "encoder");
  refused(cudah264_get_statistics(encoder, nullptr), "statistics");
  for (const auto call : {cudah264_drain, cudah264_finish, cudah264_cancel, cudah264_stop, cudah264_reset})
    refused(call(nullptr), "encoder");
  EXPECT_EQ(cudah264_close(nullptr), CUDAH264_OK);
}

TEST(Calls, WithABadFormatAreRefusedByName) {
  const auto refused = [](cudah264_status status, const char* words, void (*spoil)(cudah264_format&)) {
    Client client;
    spoil(client.format);
    EXPECT_TRUE(fails(cudah264_open(client.encoder, &client.format, nullptr), status, words));
  };
  refused(CUDAH264_ERROR_ARGUMENT, "CUDAH264_INIT", [](auto& format) { format.size = 0; });
  refused(CUDAH264_ERROR_ARGUMENT, "pixels", [](auto& format) { std::memset(&format.pixels, 1, 4); });
  refused(CUDAH264_ERROR_ARGUMENT, "frame_rate", [](auto& format) { format.frame_rate = {30, 0}; });
  refused(CUDAH264_ERROR_ARGUMENT, "matrix", [](auto& format) { format.colour.matrix = 256; });
  refused(CUDAH264_ERROR_OPTION, "empty", [](auto& format) { format.width = 0; });
  refused(CUDAH264_ERROR_OPTION, "too large", [](auto& format) { format.height = INT32_MAX; });
}

TEST(Calls, TouchNothingBeyondTheStructuresOfAnEarlierHeader) {
  Client client;
  client.format.size = offsetof(cudah264_format, has_alpha);
  client.format.has_alpha = 1;
  ASSERT_EQ(cudah264_set_option(client.encoder, "tune", "lossless"), CUDAH264_OK);
  EXPECT_EQ(cudah264_review(client.encoder, &client.format), CUDAH264_OK);
  for (const auto call : {cudah264_describe, cudah264_open}) {
    cudah264_stream_info info{.size = offsetof(cudah264_stream_info, chroma_format_idc),
                              .chroma_format_idc = -1};
    ASSERT_EQ(call(client.encoder, &client.format, &info), CUDAH264_OK);
    EXPECT_EQ(info.size, offsetof(cudah264_stream_info, chroma_format_idc));
    EXPECT_EQ(info.temporal_layers, 1);
    EXPECT_EQ(info.chroma_format_idc, -1);
  }
  cudah264_notice_kind kind{};
  const char* text = nullptr;
  while (cudah264_next_notice(client.encoder, &kind, &text) == CUDAH264_OK)
    EXPECT_THAT(text, testing::Not(testing::HasSubstr("alpha")));
}

TEST(Calls, WithABadFrameChangeNothing) {
  Client spoilt;
  Client plain;
  spoilt.open();
  const auto refused = [&](cudah264_status status, const char* words, void (*spoil)(cudah264_frame&)) {
    const cudah264_frame good = spoilt.next_frame(CUDAH264_NO_TIME);
    cudah264_frame bad = good;
    bad.release = [](void*) { ADD_FAILURE() << "a frame that was not taken is released"; };
    spoil(bad);
    EXPECT_TRUE(fails(cudah264_send(spoilt.encoder, &bad, CUDAH264_WAIT), status, words));
    spoilt.send(good);
  };
  static constexpr uint8_t kShort[3] = {};
  static constexpr cudah264_sei kNoUuid{CUDAH264_SEI_USER_DATA, kShort, sizeof kShort};
  refused(CUDAH264_ERROR_ARGUMENT, "size", [](auto& frame) { frame.size -= 8; });
  refused(CUDAH264_ERROR_ARGUMENT, "flags", [](auto& frame) { frame.flags = 1 << 20; });
  refused(CUDAH264_ERROR_ARGUMENT, "both fields", [](auto& frame) {
    frame.flags = CUDAH264_FRAME_TOP_FIELD_FIRST | CUDAH264_FRAME_BOTTOM_FIELD_FIRST;
  });
  refused(CUDAH264_ERROR_ARGUMENT, "regions is null", [](auto& frame) { frame.region_count = 1; });
  refused(CUDAH264_ERROR_INPUT, "plane 2", [](auto& frame) { frame.planes[2] = nullptr; });
  refused(CUDAH264_ERROR_INPUT, "stride", [](auto& frame) { frame.strides[0] = 63; });
  refused(CUDAH264_ERROR_INPUT, "-1x48", [](auto& frame) { frame.width = -1; });
  refused(CUDAH264_ERROR_INPUT, "GPU memory", [](auto& frame) { frame.memory = CUDAH264_MEMORY_DEVICE; });
  refused(CUDAH264_ERROR_INPUT, "UUID", [](auto& frame) {
    frame.sei = &kNoUuid;
    frame.sei_count = 1;
  });
  plain.open().send_frames(9);
  EXPECT_EQ(spoilt.finish(), plain.finish());
}

TEST(Calls, OutOfTurnSayWhatToDo) {
  Client client("tune=high-quality");
  const cudah264_frame frame = client.next_frame(0);
  EXPECT_TRUE(fails(cudah264_send(client.encoder, &frame, 0), CUDAH264_ERROR_STATE, "not open"));
  EXPECT_TRUE(fails(client.receive(0), CUDAH264_ERROR_STATE, "not open"));
  EXPECT_TRUE(fails(cudah264_finish(client.encoder), CUDAH264_ERROR_STATE, "not open"));
  client.open().send(frame);
  EXPECT_TRUE(
      fails(cudah264_open(client.encoder, &client.format, nullptr), CUDAH264_ERROR_STATE, "in flight"));
  EXPECT_EQ(client.receive(5), CUDAH264_AGAIN);
  client.finish();
  EXPECT_EQ(client.packets.size(), 1U);
  EXPECT_TRUE(fails(cudah264_send(client.encoder, &frame, 0), CUDAH264_ERROR_STATE, "finished"));
  client.open().send(frame);
  EXPECT_EQ(cudah264_stop(client.encoder), CUDAH264_OK);
  EXPECT_TRUE(fails(cudah264_drain(client.encoder), CUDAH264_ERROR_STATE, "not open"));
}

TEST(Threads, AReceiverThatWaitsIsWokenByTheEndOrACancelAndKeepsTheEncoderOpen) {
  for (const bool cancels : {false, true}) {
    Client client;
    client.open();
    auto receiver = std::async(std::launch::async, [&] {
      cudah264_status status = CUDAH264_ERROR_STATE;
      while (status == CUDAH264_ERROR_STATE) status = client.receive(CUDAH264_WAIT);
      return status;
    });
    while (cudah264_use_device(client.encoder, nullptr) == CUDAH264_OK) usleep(100);
    EXPECT_TRUE(fails(cudah264_close(client.encoder), CUDAH264_ERROR_STATE, "another thread"));
    EXPECT_EQ((cancels ? cudah264_cancel : cudah264_finish)(client.encoder), CUDAH264_OK);
    EXPECT_EQ(receiver.get(), cancels ? CUDAH264_ERROR_CANCELLED : CUDAH264_END);
  }
}

TEST(Threads, TwoGiveTheBytesThatOneDoes) {
  const std::string options = "tune=high-quality bitrate=100";
  Client alone(options);
  alone.open().send_frames(150);
  Client shared(options);
  shared.open();
  auto receiver = std::async(std::launch::async, [&] {
    while (shared.receive(CUDAH264_WAIT) == CUDAH264_OK) continue;
  });
  for (int i = 0; i < 150; ++i) {
    const cudah264_frame frame = shared.next_frame(i * kFrameNs);
    ASSERT_EQ(cudah264_send(shared.encoder, &frame, CUDAH264_WAIT), CUDAH264_OK);
  }
  cudah264_finish(shared.encoder);
  receiver.get();
  EXPECT_EQ(shared.finish(), alone.finish());
}

TEST(Frames, InPinnedMemoryGiveTheSameBytesAndAreEachReleasedOnce) {
  Client pinned;
  Client plain;
  cudah264_device* device = nullptr;
  ASSERT_EQ(cudah264_device_open(pinned.encoder, &device), CUDAH264_OK);
  ASSERT_EQ(cudah264_use_device(pinned.encoder, device), CUDAH264_OK);
  pinned.open();
  static std::atomic<int> released;
  released = 0;
  constexpr int kBytes = 64 * 48 * 3 / 2;
  for (int i = 0; i < 6; ++i) {
    cudah264_frame frame = pinned.next_frame(i * kFrameNs);
    ASSERT_EQ(cudah264_pinned_allocate(device, kBytes, &frame.opaque), CUDAH264_OK);
    const auto* from = static_cast<const uint8_t*>(frame.planes[0]);
    std::memcpy(frame.opaque, from, kBytes);
    for (const void*& plane : frame.planes)
      plane = static_cast<uint8_t*>(frame.opaque) + (static_cast<const uint8_t*>(plane) - from);
    frame.memory = CUDAH264_MEMORY_PINNED;
    frame.release = [](void* memory) {
      cudah264_pinned_free(memory);
      ++released;
    };
    pinned.send(frame);
  }
  cudah264_device_close(device);
  plain.open().send_frames(6);
  EXPECT_EQ(pinned.finish(), plain.finish());
  EXPECT_EQ(released, 6);

  auto statistics = CUDAH264_INIT(cudah264_statistics);
  ASSERT_EQ(cudah264_get_statistics(pinned.encoder, &statistics), CUDAH264_OK);
  EXPECT_THAT(statistics.frames_sent, ElementsAre(0, 6, 0));
  EXPECT_EQ(statistics.bytes, plain.finish().size());
}

TEST(Options, TakeTheSpellingsThatPeopleUse) {
  const Client client("Speed_Preset=3 tune=fastdecode+zerolatency aud=No bitrate=0x100 const-quality=20.5");
  EXPECT_EQ(option_of(client, "speed-preset"), "3");
  EXPECT_EQ(option_of(client, "tune"), "6");
  EXPECT_EQ(option_of(client, "aud"), "0");
  EXPECT_EQ(option_of(client, "bitrate"), "256");
  EXPECT_EQ(option_of(client, "const-quality"), "20.5");
  EXPECT_EQ(cudah264_set_option(client.encoder, "aud", nullptr), CUDAH264_OK);
  EXPECT_EQ(option_of(client, "aud"), "1");
}

TEST(Options, ThatAreWrongSayWhatIsRightAndChangeNothing) {
  const Client client("quantizer=30");
  const auto refused = [&](const char* name, const char* value, const char* words) {
    EXPECT_TRUE(fails(cudah264_set_option(client.encoder, name, value), CUDAH264_ERROR_OPTION, words));
  };
  refused("quality", "1", "no option called \"quality\"");
  for (const char* value : {"52", "-1", "1.5", "", "nan", "3 0"}) refused("quantizer", value, "from 0 to 51");
  refused("speed-preset", "quick", "veryfast");
  refused("tune", "zerolatency+film", "fastdecode");
  refused("aud", "maybe", "true or false");
  refused("level", "3.3", "6.2");
  EXPECT_EQ(option_of(client, "quantizer"), "30");
  EXPECT_EQ(option_of(client, "level"), "");
}

TEST(Options, EachOfTheTableTakesItsOwnDefaultAndEveryChoice) {
  auto info = CUDAH264_INIT(cudah264_option_info);
  int count = 0;
  for (; cudah264_option_at(count, &info) == CUDAH264_OK; ++count) {
    const Client client;
    client.set(info.name, option_of(client, info.name));
    for (int i = 0; i < info.choice_count; ++i) {
      client.set(info.name, info.choices[i].name);
      EXPECT_EQ(option_of(client, info.name), std::to_string(info.choices[i].number)) << info.name;
    }
  }
  EXPECT_GT(count, 80);
}

TEST(Options, ReachAnOpenEncoderOnlyWhereTheyAreLive) {
  Client client("rc-mode=cqp quantizer=20");
  client.open().send_frames(2);
  client.set("quantizer", "40");
  client.set("tune", "lossless");
  client.send_frames(1);
  client.finish();
  EXPECT_EQ(client.packets.at(1).packet.mean_qp, 20);
  EXPECT_EQ(client.packets.at(2).packet.mean_qp, 40);
}

TEST(Notices, AreLeftOnceHoweverOftenTheEncoderIsOpened) {
  Client client("backend=cpu pass=pass1 level=1");
  client.format.width = 1280;
  EXPECT_THAT(client.open().notices(CUDAH264_NOTICE_WARNING),
              ElementsAre(HasSubstr("multipass"), HasSubstr("level")));
  EXPECT_TRUE(client.info.exceeds_level);
  EXPECT_THAT(client.open().notices(CUDAH264_NOTICE_WARNING), IsEmpty());
}

TEST(Colours, OfRgbFollowTheHeightUnlessTheyAreChosen) {
  const auto coded = [](int height, const std::string& options) {
    Client client(options);
    client.format.pixels = CUDAH264_RGB_FLOAT16;
    client.format.height = height;
    EXPECT_EQ(cudah264_describe(client.encoder, &client.format, &client.info), CUDAH264_OK);
    const cudah264_colour& colour = client.info.colour;
    return std::vector<int>{colour.primaries, colour.transfer, colour.matrix, colour.range};
  };
  EXPECT_THAT(coded(576, ""), ElementsAre(1, 13, 6, CUDAH264_RANGE_LIMITED));
  EXPECT_THAT(coded(720, ""), ElementsAre(1, 13, 1, CUDAH264_RANGE_LIMITED));
  EXPECT_THAT(coded(720, "colour-matrix=bt601 colour-range=full"),
              ElementsAre(1, 13, 6, CUDAH264_RANGE_FULL));
}

// The sanitizers' own threads and locks do not survive a fork.
#if !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__)
TEST(Fork, AChildIsRefusedWhatItInheritsAndEncodesWithItsOwn) {
  Client parent;
  parent.open().send_frames(20);
  const pid_t child = fork();
  if (child == 0) {
    alarm(180);
    const bool refused = fails(parent.receive(CUDAH264_WAIT), CUDAH264_ERROR_STATE, "forked") &&
                         cudah264_close(parent.encoder) == CUDAH264_OK;
    Client own;
    own.open().send_frames(20);
    _exit(refused ? static_cast<int>(own.finish().size() % 200) : 255);
  }
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  ASSERT_TRUE(WIFEXITED(status));
  EXPECT_EQ(WEXITSTATUS(status), parent.finish().size() % 200);
}
#endif

}  // namespace
}  // namespace cudah264::test

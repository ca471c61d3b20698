// A small client of the C API, which the tests drive on one thread.
#pragma once

#include <cudah264.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>
#include <sstream>
#include <string>
#include <vector>

namespace cudah264::test {

inline constexpr int64_t kMillisecond = 1'000'000;
inline constexpr int64_t kFrameNs = 40 * kMillisecond;

struct Received {
  cudah264_packet packet;  // Its pointers are stale.
  std::vector<uint8_t> data;
  std::vector<uint64_t> key_requests;
};

// Whether the call failed with this status, and with these words in its sentence.
inline testing::AssertionResult fails(cudah264_status status, cudah264_status expected,
                                      const std::string& words) {
  const std::string text = cudah264_last_error();
  if (status == expected && text.find(words) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "status " << status << ": " << text;
}

class Client {
 public:
  // `options` are NAME=VALUE, with spaces between them.
  explicit Client(const std::string& options = "") {
    EXPECT_EQ(cudah264_create(&encoder), CUDAH264_OK);
    format.frame_rate = {25, 1};
    format.width = 64;
    format.height = 48;
    std::istringstream words("speed-preset=superfast " + options);
    for (std::string word; words >> word;)
      set(word.substr(0, word.find('=')), word.substr(word.find('=') + 1));
  }
  ~Client() { EXPECT_EQ(cudah264_close(encoder), CUDAH264_OK); }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  void set(const std::string& name, const std::string& value) const {
    EXPECT_EQ(cudah264_set_option(encoder, name.c_str(), value.c_str()), CUDAH264_OK)
        << cudah264_last_error();
  }

  Client& open() {
    EXPECT_EQ(cudah264_open(encoder, &format, &info), CUDAH264_OK) << cudah264_last_error();
    return *this;
  }

  // An I420 texture that pans, with grain. Its pixels last until the next call.
  cudah264_frame next_frame(int64_t pts) {
    const int width = format.width;
    const int luma = width * format.height;
    pixels_.assign(luma * 3 / 2, 128);
    for (int at = 0; at < luma; ++at) {
      const uint32_t block = (at % width / 4) * 73856093U ^ ((at / width + made_) / 4) * 19349663U;
      pixels_[at] = block % 160 + random_() % grain;
    }
    auto frame = CUDAH264_INIT(cudah264_frame);
    frame.planes[0] = pixels_.data();
    frame.planes[1] = &pixels_[luma];
    frame.planes[2] = &pixels_[luma * 5 / 4];
    frame.strides[0] = width;
    frame.strides[1] = frame.strides[2] = width / 2;
    frame.pts = pts;
    frame.id = made_++;
    return frame;
  }

  void send(const cudah264_frame& frame) {
    cudah264_status status = CUDAH264_OK;
    while ((status = cudah264_send(encoder, &frame, CUDAH264_NO_WAIT)) == CUDAH264_AGAIN)
      ASSERT_EQ(receive(CUDAH264_WAIT), CUDAH264_OK);
    ASSERT_EQ(status, CUDAH264_OK) << cudah264_last_error();
    ++sent_;
  }

  void send_frames(int count) {
    for (int i = 0; i < count; ++i) send(next_frame(made_ * kFrameNs));
  }

  cudah264_status receive(int32_t wait_ms) {
    auto packet = CUDAH264_INIT(cudah264_packet);
    const cudah264_status status = cudah264_receive(encoder, &packet, wait_ms);
    if (status != CUDAH264_OK) return status;
    packets.push_back({packet,
                       {packet.data, packet.data + packet.data_size},
                       {packet.key_requests, packet.key_requests + packet.key_request_count}});
    return status;
  }

  void drain() {
    ASSERT_EQ(cudah264_drain(encoder), CUDAH264_OK);
    while (packets.size() < sent_) ASSERT_EQ(receive(CUDAH264_WAIT), CUDAH264_OK);
  }

  std::vector<uint8_t> finish() {
    EXPECT_EQ(cudah264_finish(encoder), CUDAH264_OK);
    while (receive(CUDAH264_WAIT) == CUDAH264_OK) continue;
    EXPECT_EQ(receive(CUDAH264_NO_WAIT), CUDAH264_END);
    std::vector<uint8_t> bytes;
    for (const Received& received : packets)
      bytes.insert(bytes.end(), received.data.begin(), received.data.end());
    return bytes;
  }

  [[nodiscard]] std::vector<uint64_t> key_frames() const {
    std::vector<uint64_t> ids;
    for (const Received& received : packets) {
      if (received.packet.key != 0) ids.push_back(received.packet.id);
    }
    return ids;
  }

  [[nodiscard]] std::vector<std::string> notices(cudah264_notice_kind wanted) const {
    std::vector<std::string> texts;
    cudah264_notice_kind kind = CUDAH264_NOTICE_NOTE;
    const char* text = nullptr;
    while (cudah264_next_notice(encoder, &kind, &text) == CUDAH264_OK) {
      if (kind == wanted) texts.emplace_back(text);
    }
    return texts;
  }

  cudah264_encoder* encoder = nullptr;
  cudah264_format format = CUDAH264_INIT(cudah264_format);
  cudah264_stream_info info = CUDAH264_INIT(cudah264_stream_info);
  int grain = 12;  // Up to 96.
  std::vector<Received> packets;

 private:
  std::minstd_rand random_{1};
  std::vector<uint8_t> pixels_;
  int made_ = 0;
  size_t sent_ = 0;
};

}  // namespace cudah264::test

// A client of one version of NVENC's API, with as many buffers as NVIDIA's guide asks for and no more.
#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <cstring>
#include <deque>
#include <string>

#include "nvenc/catalogue.h"
#include "tests/conformance/content.h"

namespace cudah264::nvenc {

using conformance::Bytes;
using conformance::Pictures;

inline constexpr uint32_t kWidth = 48;
inline constexpr uint32_t kHeight = 32;
inline const h264::VideoFormat kFormat{.width = kWidth, .height = kHeight};

// A structure with the room after it that NVIDIA's header reserves.
template <class Structure>
struct Whole : Structure {
  explicit Whole(int edition) : Structure{} { this->version = version_word<Structure>(edition); }
  uint8_t reserved[6000]{};
};

struct Coded {
  Bytes bytes;
  OutputLock about;
};

class Client {
 public:
  explicit Client(int edition_in_use = k13_0, Tuning tuning = Tuning::LowLatency) : edition(edition_in_use) {
    setenv("CUDAH264_NVENC_OPTIONS", "backend=cpu", 1);  // NOLINT(concurrency-mt-unsafe)
    EXPECT_EQ(NvEncodeAPICreateInstance(&api), Status::Success);
    Whole<OpenSession> request = opening();
    EXPECT_EQ(api.open_session(&request, &session), Status::Success);
    EXPECT_EQ(api.get_tuned_preset(session, kH264, kPresets[0].key, tuning, &preset), Status::Success);
    config.rate.mode = RateMode::ConstantQp;
    config.rate.constant_qp.p = 16;
    static_cast<Initialisation&>(settings) = {.version = settings.version,
                                              .codec = kH264,
                                              .preset = kPresets[0].key,
                                              .width = kWidth,
                                              .height = kHeight,
                                              .rate_numerator = 30,
                                              .rate_denominator = 1,
                                              .encoder_chooses_types = 1,
                                              .config = &config,
                                              .tuning = tuning};
  }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() { EXPECT_EQ(api.close_session(session), Status::Success); }

  Whole<OpenSession> opening() {
    Whole<OpenSession> request(edition);
    request.device_type = kCudaDevice;
    request.device = this;
    request.api_version = kApiVersions.at(edition);
    return request;
  }

  [[nodiscard]] std::string error() const { return api.last_error(session); }

  void start(BufferFormat format = BufferFormat::Iyuv, int spare_buffers = 0) {
    ASSERT_EQ(api.initialise(session, &settings), Status::Success) << error();
    const int lookahead = (config.rate.flags & RateConfig::kLookahead) != 0 ? config.rate.lookahead : 0;
    for (int i = 0; i < config.anchor_distance + lookahead + spare_buffers; ++i) {
      Whole<NewInput> input(edition);
      input.width = kWidth;
      input.height = kHeight;
      input.format = format;
      Whole<NewOutput> output(edition);
      ASSERT_EQ(api.create_input(session, &input), Status::Success) << error();
      ASSERT_EQ(api.create_output(session, &output), Status::Success);
      unused.push_back({input.input, output.output});
    }
  }

  // The next picture, in the next unused buffers. `draw` gets the pixels and their pitch.
  template <class Draw>
  Whole<Picture> prepare(const Draw& draw) {
    Whole<Picture> picture(edition);
    if (unused.empty()) throw std::runtime_error("the encoder holds every buffer");
    std::tie(picture.input, picture.output) = unused.front();
    picture.index = sent;
    picture.timestamp = timestamp_of(sent);
    picture.duration = sent + 7;
    picture.structure = kWholeFrame;
    Whole<InputLock> lock(edition);
    lock.input = picture.input;
    EXPECT_EQ(api.lock_input(session, &lock), Status::Success);
    draw(static_cast<uint8_t*>(lock.pixels), lock.pitch);
    EXPECT_EQ(api.unlock_input(session, lock.input), Status::Success);
    return picture;
  }

  Whole<Picture> prepare() {
    return prepare([&](uint8_t* to, uint32_t pitch) {
      const uint8_t* from = clip().at(sent).data();
      for (uint32_t y = 0; y < kHeight; ++y, to += pitch, from += kWidth) std::memcpy(to, from, kWidth);
      for (uint32_t y = 0; y < kHeight; ++y, to += pitch / 2, from += kWidth / 2)
        std::memcpy(to, from, kWidth / 2);
    });
  }

  Status submit(const Picture& picture) {
    const Status status = api.encode(session, &picture);
    if (status != Status::Success && status != Status::NeedMoreInput) return status;
    pending.push_back(unused.front());
    unused.pop_front();
    ++sent;
    return status;
  }

  Coded fetch(void* output) {
    Whole<OutputLock> lock(edition);
    lock.output = output;
    if (api.lock_output(session, &lock) != Status::Success) throw std::runtime_error(error());
    const auto* bytes = static_cast<const uint8_t*>(lock.bytes);
    Coded result{{bytes, bytes + lock.size}, static_cast<const OutputLock&>(lock)};
    EXPECT_EQ(api.unlock_output(session, output), Status::Success);
    return result;
  }

  void take(size_t leave = 0) {
    for (; pending.size() > leave; pending.pop_front()) {
      coded.push_back(fetch(pending.front().second));
      unused.push_back(pending.front());
    }
  }

  // Takes all that is pending whenever the encoder says that it may.
  void send(int frames) {
    for (int i = 0; i < frames; ++i) {
      const Status status = submit(prepare());
      ASSERT_THAT(status, testing::AnyOf(Status::Success, Status::NeedMoreInput)) << error();
      if (status == Status::Success) take();
    }
  }

  void end() {
    Whole<Picture> picture(edition);
    picture.flags = Picture::kEndOfStream;
    EXPECT_EQ(api.encode(session, &picture), Status::Success);
  }

  void finish() {
    end();
    take();
  }

  Status reconfigure(uint32_t flags = 0) {
    Whole<Reconfiguration> request(edition);
    request.initialisation = static_cast<const Initialisation&>(settings);
    std::memcpy(reinterpret_cast<uint8_t*>(&request) + Reconfiguration::flags_offset(edition), &flags,
                sizeof flags);
    return api.reconfigure(session, &request);
  }

  Bytes headers() {
    Bytes bytes(512);
    uint32_t size = 0;
    Whole<HeaderRequest> request(edition);
    request.capacity = bytes.size();
    request.bytes = bytes.data();
    request.size = &size;
    EXPECT_EQ(api.get_headers(session, &request), Status::Success);
    bytes.resize(size);
    return bytes;
  }

  [[nodiscard]] std::string types() const {
    std::string letters;
    for (const Coded& picture : coded) letters += "PBiI"[static_cast<int>(picture.about.type)];
    return letters;
  }

  [[nodiscard]] conformance::Stream stream() const {
    conformance::Stream result{kFormat};
    for (const Coded& picture : coded) result.access_units.push_back(picture.bytes);
    return result;
  }

  static uint64_t timestamp_of(uint32_t frame) {
    return 1001 * uint64_t{frame} - 3003;
  }  // It starts below zero.

  static const Pictures& clip() {
    static const Pictures kClip = conformance::make_clip(conformance::Content::Moving, kFormat, 90, 1);
    return kClip;
  }

  const int edition;
  Whole<Functions> api{edition};
  void* session = nullptr;
  Whole<PresetConfig> preset{edition};
  Config& config = preset.config;
  Whole<Initialisation> settings{edition};
  std::deque<std::pair<void*, void*>> unused, pending;
  std::vector<Coded> coded;
  uint32_t sent = 0;
};

}  // namespace cudah264::nvenc

// Calls that are wrong, out of order, or ask for what we lack.
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <functional>

#include "tests/nvenc/client.h"

namespace cudah264::nvenc {
namespace {

using testing::HasSubstr;

class NvencCalls : public testing::TestWithParam<int> {
 protected:
  Client client{GetParam()};
  Functions& api = client.api;
  void* const session = client.session;
  const int edition = GetParam();
};
INSTANTIATE_TEST_SUITE_P(EachVersion, NvencCalls, testing::Range<int>(0, kApiVersions.size()));

TEST(NvencVersions, OnlyThoseFrom11Point1To13Point0AreTaken) {
  uint32_t newest = 0;
  EXPECT_EQ(NvEncodeAPIGetMaxSupportedVersion(&newest), Status::Success);
  EXPECT_EQ(newest, 13U << 4);
  Client client;
  for (const uint32_t version : {api_version(11, 0), api_version(13, 1), api_version(14, 0)}) {
    Whole<Functions> functions(k13_0);
    functions.version = (functions.version & ~kApiVersionBits) | version;
    EXPECT_EQ(NvEncodeAPICreateInstance(&functions), Status::InvalidVersion);
    auto request = client.opening();
    request.api_version = version;
    void* session = &request;
    EXPECT_EQ(client.api.open_session(&request, &session), Status::InvalidVersion);
    EXPECT_EQ(session, nullptr);
    EXPECT_THAT(client.error(), HasSubstr("11.1 to 13.0"));
  }
}

TEST_P(NvencCalls, AStructureOfTheWrongVersionOrNoneIsRefused) {
  client.start();
  const auto check = [&]<class Structure>(Status (*call)(void*, Structure*)) {
    Whole<std::remove_const_t<Structure>> structure(edition);
    const uint32_t right = structure.version;
    for (const uint32_t wrong : {0U, right + (1 << 16), right | 0xff, right & ~(7U << 28)}) {
      structure.version = wrong;
      EXPECT_EQ(call(session, &structure), Status::InvalidVersion) << std::hex << wrong;
    }
    EXPECT_EQ(call(session, nullptr), Status::InvalidPointer);
    EXPECT_EQ(call(nullptr, &structure), Status::InvalidEncoder);
  };
  std::apply(
      [&](auto... calls) { (check(calls), ...); },
      std::tuple(api.initialise, api.reconfigure, api.create_input, api.lock_input, api.register_resource,
                 api.map, api.create_output, api.lock_output, api.encode, api.get_headers));
  client.config.version += 1 << 16;
  EXPECT_EQ(client.reconfigure(), Status::InvalidVersion);
  client.send(1);
  EXPECT_EQ(client.types(), "I");
}

TEST_P(NvencCalls, CallsOutOfOrderAreRefusedAndTheStreamGoesOn) {
  Whole<NewOutput> output(edition);
  Whole<Picture> nothing(edition);
  EXPECT_EQ(api.create_output(session, &output), Status::NotInitialised);
  EXPECT_EQ(api.encode(session, &nothing), Status::NotInitialised);
  EXPECT_EQ(client.reconfigure(), Status::NotInitialised);
  client.start();
  EXPECT_EQ(api.initialise(session, &client.settings), Status::InvalidCall);
  EXPECT_EQ(api.encode(session, &nothing), Status::InvalidParameter);
  client.end();

  const auto picture = client.prepare();
  Whole<OutputLock> output_lock(edition);
  output_lock.output = picture.output;
  EXPECT_EQ(api.lock_output(session, &output_lock), Status::InvalidCall);
  Whole<InputLock> input_lock(edition);
  input_lock.input = picture.input;
  EXPECT_EQ(api.lock_input(session, &input_lock), Status::Success);
  EXPECT_EQ(client.submit(picture), Status::InvalidCall);
  EXPECT_EQ(api.unlock_input(session, picture.input), Status::Success);
  EXPECT_EQ(client.submit(picture), Status::Success);
  EXPECT_EQ(api.lock_output(session, &output_lock), Status::Success);
  EXPECT_EQ(api.encode(session, &picture), Status::InvalidCall);
  client.take();
  client.send(2);
  EXPECT_EQ(client.types(), "IPP");

  EXPECT_EQ(api.destroy_input(session, picture.input), Status::Success);
  EXPECT_EQ(api.destroy_input(session, picture.input), Status::InvalidParameter);
  EXPECT_EQ(api.destroy_output(session, picture.output), Status::Success);
  EXPECT_EQ(api.lock_output(session, &output_lock), Status::InvalidParameter);
}

TEST_P(NvencCalls, AResourceIsRegisteredAndThenMapped) {
  client.start();
  Bytes memory(kWidth * kHeight * 2);
  Whole<Registration> registration(edition);
  registration.width = kWidth;
  registration.height = kHeight;
  registration.address = memory.data();
  registration.format = BufferFormat::Nv12;
  EXPECT_EQ(api.register_resource(session, &registration), Status::Unsupported);
  registration.type = Registration::kCudaPointer;
  EXPECT_EQ(api.register_resource(session, &registration), Status::InvalidParameter);
  registration.pitch = kWidth;
  ASSERT_EQ(api.register_resource(session, &registration), Status::Success);

  auto picture = client.prepare();
  Whole<Mapping> mapping(edition);
  EXPECT_EQ(api.map(session, &mapping), Status::NotRegistered);
  mapping.resource = registration.resource;
  ASSERT_EQ(api.map(session, &mapping), Status::Success);
  EXPECT_EQ(mapping.format, BufferFormat::Nv12);
  picture.input = mapping.input;
  EXPECT_EQ(client.submit(picture), Status::InvalidParameter);
  EXPECT_THAT(client.error(), HasSubstr("GPU memory"));  // Which the CPU backend cannot read.
  EXPECT_EQ(api.unmap(session, mapping.input), Status::Success);
  EXPECT_EQ(api.unmap(session, mapping.input), Status::NotMapped);
  EXPECT_EQ(client.submit(picture), Status::NotMapped);
  EXPECT_EQ(api.unregister_resource(session, registration.resource), Status::Success);
  EXPECT_EQ(api.unregister_resource(session, registration.resource), Status::NotRegistered);
  client.send(2);
  EXPECT_EQ(client.types(), "IP");
}

TEST_P(NvencCalls, WhatWeLackIsUnsupportedWithASentence) {
  const std::pair<const char*, std::function<void(Initialisation&, Config&)>> wishes[] = {
      {"HEVC", [](auto& settings, auto&) { ++settings.codec.first; }},
      {"presets", [](auto& settings, auto&) { ++settings.preset.first; }},
      {"events", [](auto& settings, auto&) { settings.asynchronous = 1; }},
      {"4:2:2", [](auto&, auto& config) { config.h264.chroma_format_idc = 2; }},
      {"10-bit", [](auto&, auto& config) { config.h264.output_bits = 10; }},
      {"interlaced", [](auto&, auto& config) { config.field_mode = 2; }},
      {"profile", [](auto&, auto& config) { ++config.profile.first; }},
      {"B-frames", [](auto&, auto& config) { config.anchor_distance = 17; }},
  };
  for (const auto& [word, wish] : wishes) {
    Config config = client.config;
    Initialisation settings = static_cast<const Initialisation&>(client.settings);
    settings.config = &config;
    wish(settings, config);
    EXPECT_EQ(api.initialise(session, &settings), Status::Unsupported) << word;
    EXPECT_THAT(client.error(), HasSubstr(word));
  }
  auto opening = client.opening();
  opening.device_type = 2;
  void* other = nullptr;
  EXPECT_EQ(api.open_session(&opening, &other), Status::UnsupportedDevice);
  EXPECT_THAT(client.error(), HasSubstr("OpenGL"));
  EXPECT_EQ(api.estimate_motion(), Status::Unimplemented);
  client.start();
}

// The sanitizers cannot work under a limit on the address space.
#if !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__)
// The CPU backend's device memory is the process's, so this stands for a GPU that is nearly full.
template <class Call>
Status with_little_memory(const Call& call) {
  constexpr rlim_t kSpareBytes = rlim_t{256} << 20;
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  rlimit usual{};
  EXPECT_EQ(getrlimit(RLIMIT_AS, &usual), 0);
  const rlimit tight{pages * getpagesize() + kSpareBytes, usual.rlim_max};
  EXPECT_EQ(setrlimit(RLIMIT_AS, &tight), 0);
  const Status status = call();
  EXPECT_EQ(setrlimit(RLIMIT_AS, &usual), 0);
  return status;
}

TEST(NvencMemory, ALackIsReportedByInitialisingAndTheClientMayAskForLess) {
  Client client(k13_0, Tuning::HighQuality);
  client.settings.width = client.settings.height = 4096;
  EXPECT_EQ(with_little_memory([&] { return client.api.initialise(client.session, &client.settings); }),
            Status::OutOfMemory);
  EXPECT_THAT(client.error(), HasSubstr("out of memory"));
  client.settings.width = kWidth;
  client.settings.height = kHeight;
  client.start();
  client.send(3);
  client.finish();
  EXPECT_EQ(client.coded.size(), 3);
}
#endif

TEST_P(NvencCalls, EveryListedPresetAndProfileCanBeDescribed) {
  std::array<Guid, 32> presets{}, profiles{};
  uint32_t count = 0, listed = 0, profile_count = 0;
  EXPECT_EQ(api.list_codecs(session, presets.data(), presets.size(), &listed), Status::Success);
  EXPECT_TRUE(listed == 1 && presets[0] == kH264);
  EXPECT_EQ(api.count_presets(session, kH264, &count), Status::Success);
  EXPECT_EQ(api.list_presets(session, kH264, presets.data(), 2, &listed), Status::Success);
  EXPECT_TRUE(listed == 2 && presets[2] == Guid{});
  EXPECT_EQ(api.list_presets(session, kH264, presets.data(), presets.size(), &listed), Status::Success);
  EXPECT_TRUE(count == 16 && listed == count);
  EXPECT_EQ(api.list_profiles(session, kH264, profiles.data(), profiles.size(), &profile_count),
            Status::Success);
  for (uint32_t i = 0; i < count; ++i) {
    EXPECT_EQ(api.get_preset(session, kH264, presets.at(i), &client.preset), Status::Success);
    client.settings.preset = presets.at(i);
    client.config.profile = profiles.at(i % profile_count);
    std::array<uint8_t, 256> bytes{};
    Whole<HeaderRequest> request(edition);
    request.bytes = bytes.data();
    request.size = &listed;
    EXPECT_EQ(api.get_headers_for(session, &client.settings, &request), Status::NotEnoughBuffer);
    request.capacity = bytes.size();
    EXPECT_EQ(api.get_headers_for(session, &client.settings, &request), Status::Success) << client.error();
    if (i < 4) {
      EXPECT_EQ(bytes[5], (std::array{100, 66, 77, 100}[i]));
    }
  }
}

}  // namespace
}  // namespace cudah264::nvenc

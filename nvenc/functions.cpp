// The two exports, and the table of functions that a client calls through. No exception leaves this file.
#include <cstdio>
#include <cstring>

#include "nvenc/checks.h"
#include "nvenc/session.h"

namespace cudah264::nvenc {
namespace {

thread_local std::array<char, 512> last_error;

Status report(Status status, const char* sentence) {
  static_cast<void>(std::snprintf(last_error.data(), last_error.size(), "%s", sentence));
  return status;
}

template <class Body>
Status guarded(const Body& body) noexcept {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return Status::Success;
    } else {
      return body();
    }
  } catch (const Failure& failure) {
    return report(failure.status, failure.what());
  } catch (const std::bad_alloc&) {
    return report(Status::OutOfMemory, "there is no more memory");
  } catch (const std::exception& error) {
    return report(Status::Generic, error.what());
  }
}

template <class Body>
Status in_session(void* session, const Body& body) {
  return guarded([&] {
    require(session != nullptr, Status::InvalidEncoder, "the session is null");
    return body(*static_cast<Session*>(session));
  });
}

// A call that hands a structure, or a handle, to a method of the session.
template <auto kMethod, class Structure>
Status with_structure(void* handle, Structure* structure) {
  return in_session(handle, [&](Session& session) { return (session.*kMethod)(versioned(structure)); });
}

template <auto kMethod, class Argument>
Status with_value(void* handle, Argument argument) {
  return in_session(handle, [&](Session& session) { (session.*kMethod)(argument); });
}

template <class Body>
Status about_codec(void* handle, const Guid& codec, const Body& body) {
  return in_session(handle, [&](Session& session) {
    require_h264(codec);
    body(session);
  });
}

template <const auto& kTable>
Status count(void* handle, Guid codec, uint32_t* result) {
  return about_codec(handle, codec, [&](Session&) { required(result) = kTable.size(); });
}

template <const auto& kTable, class Key>
Status list(void* handle, Guid codec, Key* keys, uint32_t capacity, uint32_t* result) {
  return about_codec(handle, codec, [&](Session&) {
    required(result) = std::min<uint32_t>(capacity, kTable.size());
    for (uint32_t i = 0; i < *result; ++i) (&required(keys))[i] = kTable[i].key;
  });
}

struct Codec {
  Guid key;
};
constexpr std::array kCodecs{Codec{kH264}};

Status get_capability(void* handle, Guid codec, const CapabilityQuery* query, int* value) {
  return about_codec(handle, codec,
                     [&](Session&) { required(value) = value_of(versioned(query).capability); });
}

Status get_tuned_preset(void* handle, Guid codec, Guid preset, Tuning tuning, PresetConfig* result) {
  return about_codec(handle, codec, [&](Session& session) {
    const Config config = preset_config(find_preset(preset), tuning, session.edition());
    std::memset(reinterpret_cast<uint8_t*>(&versioned(result)) + offsetof(PresetConfig, config), 0,
                Config::kWholeSize);
    std::memcpy(&result->config, &config, offsetof(Config, h264) + sizeof config.h264);
  });
}

void hand_over(const std::vector<uint8_t>& bytes, const HeaderRequest& request) {
  require(bytes.size() <= request.capacity, Status::NotEnoughBuffer,
          "the buffer is too small for the SPS and PPS");
  required(request.size) = bytes.size();
  std::ranges::copy(bytes, &required(static_cast<uint8_t*>(request.bytes)));
}

Status open_session(const OpenSession* request, void** handle) {
  const Status status = guarded([&] {
    required(handle) = nullptr;
    *handle = new Session(versioned(request));
  });
  // Clients ask for the sentence only where they have a session.
  if (status != Status::Success)
    static_cast<void>(std::fprintf(stderr, "cudah264-nvenc: %s\n", last_error.data()));
  return status;
}

Status absent() {
  return report(Status::Unimplemented, "cudah264 does not support this function of NVENC's API");
}

constexpr Functions kFunctions{
    .open_session_without_version = absent,
    .count_codecs = [](void* handle, uint32_t* result) { return count<kCodecs>(handle, kH264, result); },
    .count_profiles = count<kProfiles>,
    .list_profiles = list<kProfiles>,
    .list_codecs = [](void* handle, Guid* keys, uint32_t capacity,
                      uint32_t* result) { return list<kCodecs>(handle, kH264, keys, capacity, result); },
    .count_formats = count<kFormats>,
    .list_formats = list<kFormats>,
    .get_capability = get_capability,
    .count_presets = count<kPresets>,
    .list_presets = list<kPresets>,
    .get_preset =
        [](void* handle, Guid codec, Guid preset, PresetConfig* result) {
          return get_tuned_preset(handle, codec, preset, Tuning::None, result);
        },
    .initialise = with_structure<&Session::initialise>,
    .create_input = with_structure<&Session::create_input>,
    .destroy_input = with_value<&Session::destroy_input>,
    .create_output = with_structure<&Session::create_output>,
    .destroy_output = with_value<&Session::destroy_output>,
    .encode = with_structure<&Session::encode>,
    .lock_output = with_structure<&Session::lock_output>,
    .unlock_output = with_value<&Session::unlock_output>,
    .lock_input = with_structure<&Session::lock_input>,
    .unlock_input = with_value<&Session::unlock_input>,
    .get_statistics = absent,
    .get_headers =
        [](void* handle, const HeaderRequest* request) {
          return in_session(
              handle, [&](Session& session) { hand_over(session.parameter_sets(), versioned(request)); });
        },
    .register_event = absent,
    .unregister_event = absent,
    .map = with_structure<&Session::map>,
    .unmap = with_value<&Session::unmap>,
    .close_session =
        [](void* handle) { return in_session(handle, [](Session& session) { delete &session; }); },
    .invalidate = with_value<&Session::invalidate>,
    .open_session = open_session,
    .register_resource = with_structure<&Session::register_resource>,
    .unregister_resource = with_value<&Session::unregister_resource>,
    .reconfigure = with_structure<&Session::reconfigure>,
    .create_vector_buffer = absent,
    .destroy_vector_buffer = absent,
    .estimate_motion = absent,
    .last_error = [](void*) -> const char* { return last_error.data(); },
    // Output is in host memory, so no stream has to wait for it.
    .set_streams = [](void* handle, void* const* input,
                      void* const*) { return with_value<&Session::set_stream>(handle, input); },
    .get_tuned_preset = get_tuned_preset,
    .get_headers_for =
        [](void* handle, const Initialisation* initialisation, const HeaderRequest* request) {
          return in_session(handle, [&](Session& session) {
            hand_over(session.parameter_sets_for(versioned(initialisation)), versioned(request));
          });
        },
    .restore_state = absent,
    .look_ahead = absent,
};

}  // namespace
}  // namespace cudah264::nvenc

using namespace cudah264::nvenc;

Status NvEncodeAPIGetMaxSupportedVersion(uint32_t* version) {
  return guarded(
      [&] { required(version) = (kApiVersions.back() & 0xffff) << 4 | kApiVersions.back() >> 24; });
}

Status NvEncodeAPICreateInstance(Functions* functions) {
  return guarded([&] {
    const uint32_t version = versioned(functions).version;
    *functions = kFunctions;
    functions->version = version;
  });
}

// The part of NVENC's binary interface that this door uses, for versions 11.1 to 13.0.
//
// A structure here ends after the last field that we read or write, and `skipped` stands for fields that we
// do not. tests/nvenc/layout.cpp compares every offset and number with NVIDIA's headers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace cudah264::nvenc {

enum class Status : int32_t {
  Success = 0,
  UnsupportedDevice = 2,
  InvalidEncoder = 3,
  InvalidDevice = 4,
  InvalidPointer = 6,
  InvalidParameter = 8,
  InvalidCall = 9,
  OutOfMemory = 10,
  NotInitialised = 11,
  Unsupported = 12,
  LockBusy = 13,
  NotEnoughBuffer = 14,
  InvalidVersion = 15,
  NeedMoreInput = 17,
  Generic = 20,
  Unimplemented = 22,
  NotRegistered = 24,
  NotMapped = 25,
};

struct Guid {
  uint32_t first;
  uint16_t second, third;
  std::array<uint8_t, 8> rest;

  bool operator==(const Guid&) const = default;
};

// From the two halves of a GUID as it is printed.
constexpr Guid guid(uint64_t high, uint64_t low) {
  Guid result{
      static_cast<uint32_t>(high >> 32), static_cast<uint16_t>(high >> 16), static_cast<uint16_t>(high), {}};
  for (int i = 0; i < 8; ++i) result.rest[i] = static_cast<uint8_t>(low >> (56 - 8 * i));
  return result;
}

inline constexpr Guid kH264 = guid(0x6bc82762'4e63'4ca4, 0xaa85'1e50f321f6bf);

// ---- Versions ----

constexpr uint32_t api_version(uint32_t major, uint32_t minor) { return major | minor << 24; }

inline constexpr std::array kApiVersions{api_version(11, 1), api_version(12, 0), api_version(12, 1),
                                         api_version(12, 2), api_version(13, 0)};
// Places in that list.
enum Edition : int { k11_1, k12_0, k12_1, k12_2, k13_0 };

// A structure begins with a word that joins the API's version and the structure's revision in that edition.
using Revisions = std::array<uint32_t, kApiVersions.size()>;
inline constexpr uint32_t kTop = 0x8000;  // Some revisions have their top bit set.
inline constexpr uint32_t kApiVersionBits = 0x0f00ffff;

template <class Structure>
constexpr uint32_t version_word(int edition) {
  return kApiVersions.at(edition) | Structure::kRevisions.at(edition) << 16 | 0x7U << 28;
}

// ---- Sessions and capabilities ----

inline constexpr uint32_t kCudaDevice = 1;

struct OpenSession {
  static constexpr Revisions kRevisions{1, 1, 1, 1, 1};
  uint32_t version, device_type;
  void* device;
  void* skipped;
  uint32_t api_version;
};

struct CapabilityQuery {
  static constexpr Revisions kRevisions{1, 1, 1, 1, 1};
  uint32_t version, capability;
};

// ---- Configuration ----

enum class Tuning : uint32_t { None, HighQuality, LowLatency, UltraLowLatency, Lossless, UltraHighQuality };

// The last four were dropped in 12.1.
enum class RateMode : uint32_t {
  ConstantQp = 0,
  Vbr = 1,
  Cbr = 2,
  VbrMinQp = 4,
  CbrLowDelay = 8,
  CbrHq = 16,
  VbrHq = 32
};

inline constexpr uint32_t kEndless = 0xffffffff;

struct Qps {
  uint32_t p, b, intra;
};

struct RateConfig {
  static constexpr Revisions kRevisions{1, 1, 1, 1, 1};
  enum : uint32_t { kLeastQp = 1, kMostQp = 1 << 1, kLookahead = 1 << 5, kNoReordering = 1 << 9 };
  uint32_t version;
  RateMode mode;
  Qps constant_qp;
  uint32_t average_bps, peak_bps, buffer_bits, skipped1, flags;
  Qps least_qp, most_qp;
  uint32_t skipped2[6];
  uint8_t quality;
  uint8_t quality_fraction;  // In 256ths.
  uint16_t lookahead;
  uint32_t skipped3, qp_map_mode, skipped4[7];
};

struct Vui {
  uint32_t skipped1[2], has_signal_type, video_format, full_range, has_colour, primaries, transfer, matrix;
  uint32_t has_chroma_location, chroma_location, skipped2[17];
};

struct H264Config {
  enum : uint32_t {
    kTemporalLayers = 1,
    kStereo = 1 << 1,
    kHierarchicalP = 1 << 2,
    kBufferingPeriod = 1 << 4,
    kDelimiters = 1 << 6,
    kNoParameterSets = 1 << 7,
    kFramePacking = 1 << 8,
    kIntraRefresh = 1 << 10,
    kConstrainedSlices = 1 << 11,
    kLongTermReferences = 1 << 14,
    kLossless = 1 << 15,
    kConstrainedIntra = 1 << 16,
    kFiller = 1 << 17,
  };
  enum : uint32_t { kTransform4x4 = 1, kTransform8x8 = 2 };
  enum : uint32_t { kCabac = 1, kCavlc = 2 };
  enum : uint32_t { kMacroblocksPerSlice, kBytesPerSlice, kRowsPerSlice, kSliceCount };
  uint32_t flags, level_idc, idr_period, skipped1, disable_deblocking_filter_idc, temporal_layers, sps_id;
  uint32_t pps_id, transform, skipped2[2], entropy_coder, skipped3, refresh_period, skipped4;
  uint32_t stored_references, slice_mode, slice_value;
  Vui vui;
  uint32_t skipped5[2], chroma_format_idc, skipped6[2], references, skipped7;
  uint32_t output_bits;  // These two since 12.2, and 0 before.
  uint32_t input_bits;
};

struct alignas(8) Config {
  static constexpr Revisions kRevisions{kTop | 7, kTop | 8, kTop | 8, kTop | 9, kTop | 9};
  static constexpr size_t kWholeSize = 3584;
  enum : uint32_t { kProgressive = 1 };
  uint32_t version;
  Guid profile;
  uint32_t gop_length;
  int32_t anchor_distance;  // One more than the B-frames in a row, or 0 for key frames only.
  uint32_t monochrome, field_mode, skipped;
  RateConfig rate;
  H264Config h264;
};

struct PresetConfig {
  static constexpr Revisions kRevisions{kTop | 4, kTop | 4, kTop | 4, kTop | 5, kTop | 5};
  uint32_t version;
  Config config;
};

struct Initialisation {
  static constexpr Revisions kRevisions{kTop | 5, kTop | 5, kTop | 6, kTop | 7, kTop | 7};
  enum : uint32_t { kSliceOffsets = 1, kPartialOutput = 1 << 1, kMotionOnly = 1 << 3 };
  // Output in GPU memory, whose bit moved in 12.1, and the reconstruction and statistics that came then.
  static constexpr uint32_t other_outputs(int edition) { return edition < k12_1 ? 1 << 5 : 7 << 9; }
  uint32_t version;
  Guid codec, preset;
  uint32_t width, height, display_width, display_height, rate_numerator, rate_denominator, asynchronous;
  uint32_t encoder_chooses_types, flags, skipped1[4];
  const Config* config;
  uint32_t skipped2[10];
  Tuning tuning;
};

struct Reconfiguration {
  static constexpr Revisions kRevisions{kTop | 1, kTop | 1, kTop | 1, kTop | 2, kTop | 2};
  enum : uint32_t { kReset = 1, kForceIdr = 1 << 1 };
  // A word of those flags follows the whole Initialisation, which shrank in 12.2.
  static constexpr size_t flags_offset(int edition) { return edition < k12_2 ? 1816 : 1808; }
  uint32_t version;
  Initialisation initialisation;
};

struct HeaderRequest {
  static constexpr Revisions kRevisions{1, 1, 1, 1, 1};
  uint32_t version, capacity, skipped[2];
  void* bytes;
  uint32_t* size;
};

// ---- Buffers ----

// RGB formats are named by a word's bits from the top, so Argb is B, G, R and A in memory.
enum class BufferFormat : uint32_t {
  Nv12 = 0x1,
  Yv12 = 0x10,
  Iyuv = 0x100,
  Yuv444 = 0x1000,
  Yuv420Deep = 0x10000,
  Yuv444Deep = 0x100000,
  Argb = 0x1000000,
  Ayuv = 0x4000000,
  Abgr = 0x10000000,
};

struct NewInput {
  static constexpr Revisions kRevisions{1, 1, 1, 2, 2};
  uint32_t version, width, height, skipped1;
  BufferFormat format;
  uint32_t skipped2;
  void* input;
};

struct InputLock {
  static constexpr Revisions kRevisions{1, 1, 1, 1, 1};
  uint32_t version, skipped;
  void* input;
  void* pixels;
  uint32_t pitch;
};

struct Registration {
  static constexpr Revisions kRevisions{3, 4, 4, 5, 5};
  enum : uint32_t { kCudaPointer = 1 };
  enum : uint32_t { kInputImage = 0 };
  uint32_t version, type, width, height, pitch, skipped1;
  void* address;
  void* resource;
  BufferFormat format;
  uint32_t usage, skipped2[4];
  uint32_t chroma_offsets[2];  // Since 13.0.
};

struct Mapping {
  static constexpr Revisions kRevisions{4, 4, 4, 4, 4};
  uint32_t version, skipped[3];
  void* resource;
  void* input;
  BufferFormat format;
};

struct NewOutput {
  static constexpr Revisions kRevisions{1, 1, 1, 1, 1};
  uint32_t version, skipped[3];
  void* output;
};

// ---- Pictures ----

enum class PictureType : uint32_t { P, B, I, Idr };

inline constexpr uint32_t kWholeFrame = 1;  // And not a pair of fields.

struct SeiPayload {
  uint32_t size, type;
  const uint8_t* bytes;
};

struct Picture {
  static constexpr Revisions kRevisions{kTop | 4, kTop | 6, kTop | 6, kTop | 7, kTop | 7};
  enum : uint32_t { kForceIntra = 1, kForceIdr = 2, kParameterSets = 4, kEndOfStream = 8 };
  uint32_t version, skipped1[3], flags, index;
  uint64_t timestamp, duration;
  void* input;
  void* output;
  uint32_t skipped2[3], structure;
  PictureType type;
  uint32_t skipped3[5], forced_refresh_frames, skipped4[4], sei_count;
  const SeiPayload* sei;
};

struct OutputLock {
  static constexpr Revisions kRevisions{1, 2, kTop | 1, kTop | 2, kTop | 2};
  enum : uint32_t { kDoNotWait = 1 };
  uint32_t version, flags;
  void* output;
  void* skipped1;
  uint32_t index, hardware_status, slices, size;
  uint64_t timestamp, duration;
  void* bytes;
  PictureType type;
  uint32_t structure, mean_qp, skipped2[3], temporal_layer, skipped3[9];
  uint32_t display_index;  // Since 12.1.
};

// ---- The table that a client calls through ----

struct Functions {
  static constexpr Revisions kRevisions{2, 2, 2, 2, 2};
  using Absent = Status (*)();  // We lack these, and never look at their arguments.
  uint32_t version;
  Absent open_session_without_version;
  Status (*count_codecs)(void*, uint32_t*);
  Status (*count_profiles)(void*, Guid, uint32_t*);
  Status (*list_profiles)(void*, Guid, Guid*, uint32_t, uint32_t*);
  Status (*list_codecs)(void*, Guid*, uint32_t, uint32_t*);
  Status (*count_formats)(void*, Guid, uint32_t*);
  Status (*list_formats)(void*, Guid, BufferFormat*, uint32_t, uint32_t*);
  Status (*get_capability)(void*, Guid, const CapabilityQuery*, int*);
  Status (*count_presets)(void*, Guid, uint32_t*);
  Status (*list_presets)(void*, Guid, Guid*, uint32_t, uint32_t*);
  Status (*get_preset)(void*, Guid, Guid, PresetConfig*);
  Status (*initialise)(void*, const Initialisation*);
  Status (*create_input)(void*, NewInput*);
  Status (*destroy_input)(void*, void*);
  Status (*create_output)(void*, NewOutput*);
  Status (*destroy_output)(void*, void*);
  Status (*encode)(void*, const Picture*);
  Status (*lock_output)(void*, OutputLock*);
  Status (*unlock_output)(void*, void*);
  Status (*lock_input)(void*, InputLock*);
  Status (*unlock_input)(void*, void*);
  Absent get_statistics;
  Status (*get_headers)(void*, const HeaderRequest*);
  Absent register_event, unregister_event;
  Status (*map)(void*, Mapping*);
  Status (*unmap)(void*, void*);
  Status (*close_session)(void*);
  Status (*invalidate)(void*, uint64_t);
  Status (*open_session)(const OpenSession*, void**);
  Status (*register_resource)(void*, Registration*);
  Status (*unregister_resource)(void*, void*);
  Status (*reconfigure)(void*, const Reconfiguration*);
  void* skipped;
  Absent create_vector_buffer, destroy_vector_buffer, estimate_motion;
  const char* (*last_error)(void*);
  Status (*set_streams)(void*, void* const*, void* const*);
  Status (*get_tuned_preset)(void*, Guid, Guid, Tuning, PresetConfig*);
  Status (*get_headers_for)(void*, const Initialisation*, const HeaderRequest*);
  Absent restore_state;  // Before 12.1, these two places are reserved.
  Absent look_ahead;
};

}  // namespace cudah264::nvenc

extern "C" {
[[gnu::visibility("default")]] cudah264::nvenc::Status NvEncodeAPIGetMaxSupportedVersion(uint32_t* version);
[[gnu::visibility("default")]] cudah264::nvenc::Status NvEncodeAPICreateInstance(
    cudah264::nvenc::Functions* functions);
}

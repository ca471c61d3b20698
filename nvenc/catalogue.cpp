#include "nvenc/catalogue.h"

#include <dlfcn.h>

#include "nvenc/checks.h"

namespace cudah264::nvenc {
namespace {

constexpr int kPresetBframes = 7;
constexpr uint32_t kPresetGopLength = 250;
constexpr uint32_t kPresetQp = 25;
constexpr uint32_t kUnspecifiedVideoFormat = 5;

// By NVENC's numbers for them. What is not listed is 0.
// clang-format off
constexpr struct Capability {
  uint32_t key;
  int value = 1;
} kCapabilities[] = {
    {0, kMostBframes},
    {1, 0x3f},  // Every RateMode.
    {5}, {6}, {7}, {8},  // Quarter pixels, direct prediction, CABAC and the 8x8 transform.
    {12}, {43, 2},  // Pyramids of B-frames, with the middle one as a reference.
    {13, 62}, {14, 10},  // The highest level and the lowest.
    {16, kLongestSide}, {17, kLongestSide}, {45, 2}, {46, 2},  // The most width and height, and the least.
    {19}, {20}, {21}, {22},  // Changes of size, of bitrate, to a constant QP, and of the mode.
    {25}, {50},  // Intra refresh, also within one slice.
    {10, kMostTemporalLayers}, {11}, {18},  // Temporal layers, which the API knows by two names.
    {28},  // Invalidating references.
    {26},  // A buffer of any size.
    {31, 139'264}, {32, 16'711'680},  // Level 6.2's macroblocks in a frame, and in a second.
    {33}, {34},  // 4:4:4 and lossless coding.
    {37}, {38},  // Lookahead, and temporal AQ, which comes with it.
    {41}, {47},  // Weighted prediction, and several references.
    {42, 100}, {49},  // The free capacity in percent, and the number of engines.
};
// clang-format on

template <class Table, class Key>
const auto& find(const Table& table, const Key& key, const char* otherwise) {
  const auto* found = std::ranges::find(table, key, &Table::value_type::key);
  refuse_if(found == table.end(), otherwise);
  return *found;
}

// FFmpeg before version 6 hands us NVDEC's own surfaces, and keeps each until it has locked that frame's
// output. It has only a few to spare, so with B-frames or lookahead it stops with "No decoder surfaces left".
bool may_run_out_of_frames(int edition) {
  if (edition > k12_0) return false;
  void* decoder = dlopen("libnvcuvid.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (decoder != nullptr) dlclose(decoder);
  return decoder != nullptr;
}

}  // namespace

void require_h264(const Guid& codec) { refuse_if(codec != kH264, "HEVC or AV1: it encodes H.264 only"); }

const Profile& find_profile(const Guid& key) {
  return key == Guid{} ? kProfiles.front()
                       : find(kProfiles, key, "this profile: it has Baseline, Main, High and High 4:4:4");
}

const Preset& find_preset(const Guid& key) { return find(kPresets, key, "presets that it does not list"); }

const Format& find_format(BufferFormat key) { return find(kFormats, key, "this pixel format"); }

bool is_live(const Preset& preset, Tuning tuning) {
  require(tuning <= Tuning::UltraHighQuality, Status::InvalidParameter, "the tuning is unknown");
  return preset.live || tuning == Tuning::LowLatency || tuning == Tuning::UltraLowLatency;
}

bool is_lossless(const Preset& preset, Tuning tuning) {
  return preset.lossless || tuning == Tuning::Lossless;
}

Config preset_config(const Preset& preset, Tuning tuning, int edition) {
  const bool live = is_live(preset, tuning);
  Config config{.version = version_word<Config>(edition),
                .profile = kProfiles.front().key,
                .gop_length = live ? kEndless : kPresetGopLength,
                .anchor_distance = 1,
                .field_mode = Config::kProgressive,
                .rate = {.version = version_word<RateConfig>(edition),
                         .mode = live ? RateMode::Cbr : RateMode::Vbr,
                         .constant_qp = {kPresetQp, kPresetQp, kPresetQp}},
                .h264 = {.vui = {.video_format = kUnspecifiedVideoFormat}, .chroma_format_idc = 1}};
  if (edition >= k12_2) config.h264.input_bits = config.h264.output_bits = 8;
  if (is_lossless(preset, tuning)) {
    config.h264.flags = H264Config::kLossless;
    config.rate.mode = RateMode::ConstantQp;
    config.rate.constant_qp = {};
  } else if (!live && preset.lookahead > 0 && !may_run_out_of_frames(edition)) {
    config.anchor_distance = kPresetBframes + 1;
    config.rate.flags = RateConfig::kLookahead;
    config.rate.lookahead = preset.lookahead;
  }
  return config;
}

int value_of(uint32_t capability) {
  const auto* found = std::ranges::find(kCapabilities, capability, &Capability::key);
  return found != std::end(kCapabilities) ? found->value : 0;
}

}  // namespace cudah264::nvenc

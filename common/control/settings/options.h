// What a user may ask of the encoder. settings.h fills in what is left unset.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/h264/headers/syntax.h"

namespace cudah264 {

enum class Preset { Ultrafast, Superfast, Veryfast, Faster, Fast, Medium, Slow, Slower, Veryslow, Placebo };
enum class PsyTune { None, Film, Animation, Grain, Psnr, Ssim };
enum class SearchMethod { Full, Fast, Adaptive };
enum class RateMode { ConstantQp, ConstantQuality, ConstantBitrate, VariableBitrate };
enum class NalHrd { None, Vbr, Cbr };

inline constexpr int kDefaultBitrateKbps = 2048;
inline constexpr int kDefaultQuantizer = 23;

// Latched with each input frame, so all but the mode and nal_hrd may change in mid-stream.
struct RateTargets {
  RateMode mode = RateMode::ConstantQuality;
  int quantizer = kDefaultQuantizer;
  int bitrate_kbps = 0;  // With either rate, constant quality is capped.
  int max_bitrate_kbps = 0;
  int buffer_ms = 600;  // 0 removes the cap.
  int qp_min = 0;
  int qp_max = 51;
  NalHrd nal_hrd = NalHrd::None;
};

// What a level allows, whatever the targets ask for. Zeros are no limit.
struct RateCeiling {
  int kbps = 0;
  int buffer_kbit = 0;
};

struct Options {
  h264::VideoFormat format;  // Of the coded pictures. Images of another size are scaled.
  // The most that the receiver takes. 4:4:4 and lossless coding need High444, which is not used without them.
  h264::Profile profile = h264::Profile::High;
  bool lossless = false;    // It overrules `rate`.
  std::vector<int> levels;  // By level_idc, those that the receiver takes. Empty takes any.
  h264::NalFormat nal_format = h264::NalFormat::ByteStream;

  Preset preset = Preset::Medium;
  bool zero_latency = true;
  bool fast_decode = false;
  bool still_image = false;
  PsyTune psy_tune = PsyTune::None;
  RateTargets rate;  // At the start.

  int key_interval = 0;  // In frames. 0 follows the tune; a negative one is endless.
  std::optional<bool> scenecut;
  std::optional<int> bframes;
  std::optional<int> references;
  std::optional<int> lookahead;
  std::optional<bool> cabac;
  std::optional<bool> transform_8x8;
  std::optional<SearchMethod> search;
  std::optional<int> search_range;  // In whole pixels.
  int slices = 1;
  bool intra_refresh = false;
  int temporal_layers = 1;
  int recovery_window_ms = 0;
  bool delimiters = true;

  int threads = 0;           // 0 follows the CPUs that the process may use.
  int first_idr_pic_id = 0;  // Lets a stream that another encoder began go on.
  bool measure_psnr = false;
  bool keep_reconstruction = false;
};

}  // namespace cudah264

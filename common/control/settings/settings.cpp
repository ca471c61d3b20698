#include "common/control/settings/settings.h"

#include <algorithm>
#include <bit>
#include <string>

#include "common/control/settings/channel.h"
#include "common/control/settings/level.h"
#include "common/control/settings/presets.h"
#include "common/control/settings/rate_targets.h"
#include "common/control/settings/resilience.h"
#include "common/control/time/pace.h"
#include "common/h264/motion.h"
#include "common/h264/tables/levels.h"
#include "common/support/error.h"

namespace cudah264 {
namespace {

using h264::Profile;

constexpr int kMaxBframes = 15;
constexpr int kMaxLookahead = 120;
constexpr int kMinSearchRange = 16;
constexpr int kDefaultSearchRange = 512;
constexpr int kDefaultFullSearchRange = 32;
constexpr int kFileKeyInterval = 250;
constexpr int64_t kLiveKeyIntervalNs = 2 * kSecondNs;
// Pictures that may wait for the entropy coders or the receiver: enough to ride out a key frame at full
// speed.
constexpr int kLiveBacklog = 24;
constexpr int kFileBacklog = 96;
// Without B pictures there is only the chain, and the pictures just before and after its current link.
constexpr int kChainPicturesOnDevice = 3;
// With them, enough that anchors can run ahead of the pyramids; fewer of large pictures, which fill the GPU
// anyway. But never less than a whole pyramid, or each anchor would wait for some of the B pictures before
// it.
constexpr int kLeastPyramidPictures = 8;
constexpr int kMostPyramidPictures = 32;
constexpr int kMacroblocksOnDevice = 72'000;
// Frames that may be uploaded ahead of those that the planner holds and the device is coding.
constexpr int kUploadsAhead = 3;
// Beyond this many in all, a stream saves memory by leaving room only for what the planner usually holds.
// Each further picture would let the next window be planned a little sooner. These are 56 pictures of 1080p.
constexpr int kUncodedMacroblocks = 460'000;
// A GPU may hold a hundred live streams, so each has little.
constexpr int kLivePicturesOnDevice = 2;
constexpr int kLiveUploadsAhead = 1;

constexpr int kEnergyStrength = 200;
constexpr int kStillEnergyStrength = 260;
constexpr int kLeastLogEnergy = 12 * 256;
// What measures best starves whatever passes quickly, which the eye sees as smearing.
constexpr int kMeasuredImportanceStrength = 640;
constexpr int kImportanceStrength = 560;
constexpr int kPersistenceStrength = 450;
constexpr int kTextureWeight = 48;
constexpr int kBLayerStep = 150;
constexpr int kChromaQpOffset = 0;
// 4:4:4 has four times as many samples of chroma, and an error in each shows less.
constexpr int kFullChromaQpOffset = 4;
constexpr int kDeblockOffset = -1;

// The user's wish, or else the preset's, within what is possible. Only a wish that is overruled is reported.
template <class T>
T choose(Settings& settings, const char* name, std::optional<T> wish, T preset, T least, T most,
         const char* reason) {
  const T value = std::clamp(wish.value_or(preset), least, most);
  if (wish && *wish != value) {
    settings.stream.overruled.push_back(std::string(name) + " is " + std::to_string(value) + ", not " +
                                        std::to_string(*wish) + ": " + reason);
  }
  return value;
}

void choose_key_frames(Settings& settings) {
  const Options& options = settings.options;
  if (options.key_interval != 0) {
    settings.key_interval = std::max(options.key_interval, 0);
  } else if (options.zero_latency) {
    settings.key_interval_ns = kLiveKeyIntervalNs;
  } else {
    settings.key_interval = kFileKeyInterval;
  }
  settings.scenecut = options.scenecut.value_or(!options.zero_latency && !options.intra_refresh);
  settings.fixed_gops = options.key_interval > 0 && options.scenecut == false && !options.intra_refresh;
}

void choose_structure(Settings& settings, const PresetRow& preset) {
  const Options& options = settings.options;
  settings.slices = choose<int>(settings, "num-slices", options.slices, 1, 1, options.format.height_in_mbs(),
                                "slices are whole rows of macroblocks");

  const h264::Level* limit = level_limit(options);
  const int stored =
      h264::most_reference_frames(limit != nullptr ? *limit : h264::all_levels().back(), options.format);
  choose_resilience(settings, stored);
  const bool b_slices =
      options.profile != Profile::ConstrainedBaseline && options.profile != Profile::ConstrainedHigh;
  const bool fixed_order = !b_slices || options.intra_refresh || is_resilient(settings);
  // A pyramid needs a stored picture for each of its layers, and one more.
  const int most_bframes = fixed_order ? 0 : std::min(kMaxBframes, (1 << (stored - 1)) - 1);
  settings.bframes =
      choose(settings, "bframes", options.bframes, options.zero_latency ? 0 : preset.bframes, 0, most_bframes,
             !b_slices                    ? "the profile has no B-frames"
             : is_resilient(settings)     ? "layers and recovery have no B-frames"
             : fixed_order                ? "intra refresh has no B-frames"
             : most_bframes < kMaxBframes ? "the level stores too few pictures of this size"
                                          : "the pyramid has four layers");
  settings.lookahead =
      choose(settings, "rc-lookahead", options.lookahead, options.zero_latency ? 0 : preset.lookahead, 0,
             kMaxLookahead, "that is the longest");
  settings.p_references = choose(
      settings, "ref", options.references, preset.p_references, 1,
      options.intra_refresh ? 1 : std::min(kMaxListLength, stored),
      options.intra_refresh ? "intra refresh has one reference" : "that is the most at this size and level");
  settings.b_references = std::min(preset.b_references, settings.p_references);

  h264::Sequence& sequence = settings.stream.sequence;
  sequence.max_num_reorder_frames = static_cast<int>(std::bit_width(static_cast<unsigned>(settings.bframes)));
  sequence.max_num_ref_frames = std::max(settings.p_references, sequence.max_num_reorder_frames + 1);
  if (is_resilient(settings)) store_for_resilience(settings, stored);
  sequence.default_active_refs[0] = settings.bframes > 0 ? settings.b_references : settings.p_references;
}

void choose_tools(Settings& settings, const PresetRow& preset) {
  const Options& options = settings.options;
  h264::Sequence& sequence = settings.stream.sequence;
  const bool main = options.profile != Profile::ConstrainedBaseline;
  const bool high = main && options.profile != Profile::Main;
  sequence.cabac = choose(settings, "cabac", options.cabac, preset.cabac && !options.fast_decode, false, main,
                          "the profile has no CABAC");
  sequence.transform_8x8 = choose(settings, "dct8x8", options.transform_8x8, preset.transform_8x8, false,
                                  high, "the profile has no 8x8 transform");
  // Turning the other tools off by name is how x264enc's users ask for Baseline.
  const bool baseline_tools =
      options.cabac == false && options.transform_8x8 == false && options.bframes == 0;
  sequence.weighted_pred = main && preset.weighted && !options.fast_decode && !baseline_tools;
  // A stream's B pictures have one kind of weights or the other, and only explicit ones predict a fade.
  sequence.implicit_bipred = settings.bframes > 0 && !options.fast_decode && !sequence.weighted_pred;
  settings.deblock = !options.fast_decode && !options.lossless;

  if (options.lossless || options.format.full_chroma()) {
    sequence.profile = Profile::High444;
  } else if (sequence.transform_8x8 || options.profile == Profile::ProgressiveHigh ||
             (options.profile == Profile::ConstrainedHigh && (sequence.cabac || sequence.weighted_pred))) {
    sequence.profile = options.profile == Profile::High444 ? Profile::High : options.profile;
  } else if (sequence.cabac || sequence.weighted_pred || settings.bframes > 0) {
    sequence.profile = Profile::Main;
  }
  settings.effort = preset.effort;
  settings.b_effort = b_effort_of(preset);
  if (sequence.format.full_chroma())
    settings.effort.estimates_levels = settings.b_effort.estimates_levels = false;
  // In a chain of P pictures, estimating costs several times as many bits.
  if (settings.bframes == 0) settings.effort.estimates_levels = false;
  // Without B pictures, a further reference may be coded better than the nearest, which its source does not
  // show.
  if (settings.bframes == 0) settings.effort.good_match.for_further_references = 0;
  settings.prices = prices_for(sequence.cabac);
  settings.adaptive_prices = sequence.cabac && preset.adaptive_prices;
}

void choose_level(Settings& settings) {
  const Options& options = settings.options;
  StreamInfo& stream = settings.stream;
  stream.sequence.level_idc = level_to_state(options, stream.sequence, settings.slices).level_idc;
  const h264::Level* limit = level_limit(options);
  stream.exceeds_level = limit == nullptr && !options.levels.empty();
  if (stream.exceeds_level) {
    stream.warnings.push_back("The pictures' size and rate need level " +
                              h264::level_name(h264::level_of(stream.sequence.level_idc)) +
                              ", which is above the one that was asked for");
  }
  if (limit == nullptr) return;
  const h264::Level& stated = h264::level_of(stream.sequence.level_idc);
  if (const int least = h264::least_slices(stated, stream.sequence); settings.slices < least) {
    stream.overruled.push_back("num-slices is " + std::to_string(least) + ", not " +
                               std::to_string(settings.slices) + ": in this profile, level " +
                               h264::level_name(stated) + " allows no larger slices");
    settings.slices = least;
  }
  if (stream.sequence.lossless) {  // It has no ceiling, since that would raise its QP.
    const int most_kbps = h264::most_bitrate_kbps(*limit, stream.sequence.profile);
    if (usual_lossless_kbps(options.format) > most_kbps) {
      stream.warnings.push_back("A lossless stream of this size and rate may exceed the " +
                                std::to_string(most_kbps) + " kbit/s that level " + h264::level_name(*limit) +
                                " allows");
    }
    return;
  }
  settings.ceiling = {h264::most_bitrate_kbps(*limit, stream.sequence.profile),
                      h264::most_buffer_kbit(*limit, stream.sequence.profile)};
  const int kbps = std::max(peak_bitrate_kbps(options.rate), average_bitrate_kbps(options.rate));
  if (kbps > settings.ceiling.kbps) {
    stream.overruled.push_back("the bitrate is at most " + std::to_string(settings.ceiling.kbps) +
                               " kbit/s: level " + h264::level_name(*limit) + " allows no more");
  }
}

void choose_search(Settings& settings) {
  const Options& options = settings.options;
  const h264::Level& level = h264::level_of(settings.stream.sequence.level_idc);
  settings.search = options.search.value_or(SearchMethod::Adaptive);
  settings.search_range =
      choose(settings, "me-range", options.search_range,
             settings.search == SearchMethod::Full ? kDefaultFullSearchRange : kDefaultSearchRange,
             kMinSearchRange, h264::Motion::kMaxX / 4, "that is the nearest that is supported");
  settings.max_vertical_vector =
      std::min({settings.search_range, level.max_vertical_vector - 1, h264::Motion::kMaxY / 4});
}

void choose_emphasis(Settings& settings) {
  const Options& options = settings.options;
  h264::Sequence& sequence = settings.stream.sequence;
  Emphasis& emphasis = settings.emphasis;
  emphasis = {.energy_strength = options.still_image ? kStillEnergyStrength : kEnergyStrength,
              .importance_strength = kImportanceStrength,
              .persistence_strength = kPersistenceStrength,
              .least_log_energy = kLeastLogEnergy,
              .texture_weight = options.preset >= Preset::Medium ? kTextureWeight : 0,
              .b_layer_step = kBLayerStep};
  sequence.chroma_qp_offset = kChromaQpOffset;
  sequence.deblock_offset = kDeblockOffset;
  switch (options.psy_tune) {
    case PsyTune::None:
      break;
    case PsyTune::Film:
      emphasis.texture_weight = 192;
      sequence.deblock_offset = -2;
      break;
    case PsyTune::Animation:  // Outlines have much energy, and yet they hide no errors.
      emphasis.energy_strength = emphasis.energy_strength * 2 / 3;
      emphasis.texture_weight = 0;
      sequence.deblock_offset = 0;
      break;
    case PsyTune::Grain:  // Grain is new in every picture, and would come and go with their quality.
      emphasis.energy_strength /= 2;
      emphasis.importance_strength = kImportanceStrength * 2 / 3;
      emphasis.texture_weight = 384;
      emphasis.b_layer_step /= 2;
      sequence.deblock_offset = -2;
      break;
    case PsyTune::Psnr:
      emphasis.energy_strength = 0;
      sequence.chroma_qp_offset = -4;  // PSNR counts chroma for a quarter.
      sequence.deblock_offset = 0;
      [[fallthrough]];
    case PsyTune::Ssim:
      emphasis.importance_strength = kMeasuredImportanceStrength;
      emphasis.texture_weight = 0;
      emphasis.b_layer_step = 2 * kBLayerStep;
      break;
  }
  if (options.format.full_chroma()) sequence.chroma_qp_offset += kFullChromaQpOffset;
  if (options.lossless) emphasis.texture_weight = sequence.chroma_qp_offset = 0;
  const RateMode mode = options.rate.mode;
  if (mode == RateMode::ConstantQp) emphasis.energy_strength = 0;
  if (mode == RateMode::ConstantQp || settings.lookahead == 0) emphasis.importance_strength = 0;
  // Persistence makes the sizes of live frames less even, which a bitrate's small buffer cannot afford.
  if (mode != RateMode::ConstantQuality || settings.lookahead > 0 || settings.bframes > 0)
    emphasis.persistence_strength = 0;
}

void choose_depths(Settings& settings) {
  const int window = settings.bframes + 1;
  StreamInfo& stream = settings.stream;
  const h264::VideoFormat& format = settings.options.format;
  const int fitting = kMacroblocksOnDevice / (format.width_in_mbs() * format.height_in_mbs());
  settings.pictures_on_device =
      settings.bframes > 0
          ? std::clamp(fitting, std::max(kLeastPyramidPictures, window), kMostPyramidPictures)
          : kChainPicturesOnDevice;
  stream.held_frames = settings.lookahead > 0 ? settings.lookahead + 2 * window - 2 : window - 1;
  const bool live = stream.held_frames == 0;
  if (live) settings.pictures_on_device = kLivePicturesOnDevice;
  stream.max_frames_in_flight = stream.held_frames + (stream.held_frames > 0 ? kFileBacklog : kLiveBacklog);
}

}  // namespace

// The planner holds its most only after a window that has ended early. A stream that saves memory then has
// fewer pictures on the device for a while.
int uncoded_pictures(const Settings& settings, int depth) {
  const int held = settings.stream.held_frames;
  const int window = settings.bframes + 1;
  const int usually_held = round_up(settings.lookahead, window) + window - 1;
  const int least = std::max(held + 2, usually_held + 1 + depth);
  if (depth < settings.pictures_on_device) return least;
  const h264::VideoFormat& format = settings.options.format;
  const int fitting = kUncodedMacroblocks / (format.width_in_mbs() * format.height_in_mbs());
  return std::clamp(fitting, least, held + depth + (held == 0 ? kLiveUploadsAhead : kUploadsAhead));
}

Settings resolve(const Options& options) {
  const h264::VideoFormat& format = options.format;
  if ((options.lossless || format.full_chroma()) && options.profile != Profile::High444)
    throw Error(Error::Kind::Settings, "4:4:4 and lossless coding need the profile high-4:4:4");
  if (!format.full_chroma() &&
      (format.width < 2 || format.height < 2 || format.width % 2 != 0 || format.height % 2 != 0)) {
    throw Error(Error::Kind::Settings, "the coded width and height must be even and at least 2, not " +
                                           std::to_string(format.width) + "x" +
                                           std::to_string(format.height));
  }
  h264::check_picture_size(format.width, format.height);

  Settings settings;
  settings.options = options;
  settings.stream.sequence.format = format;
  settings.stream.sequence.lossless = options.lossless;
  if (options.lossless) settings.options.rate = {.mode = RateMode::ConstantQp, .quantizer = 0, .qp_max = 0};
  const PresetRow preset = options.lossless ? lossless_row(options.preset) : preset_row(options.preset);
  choose_key_frames(settings);
  choose_structure(settings, preset);
  choose_tools(settings, preset);
  choose_level(settings);
  choose_hrd(settings);
  choose_search(settings);
  choose_emphasis(settings);
  choose_depths(settings);
  return settings;
}

}  // namespace cudah264

#include "common/api/lossless.h"

#include <algorithm>

namespace cudah264::api {
namespace {

using Phrases = std::vector<std::string>;

// "a", "a and b", "a, b and c".
std::string listed(const Phrases& phrases) {
  std::string text;
  for (size_t i = 0; i < phrases.size(); ++i)
    text += (i == 0 ? "" : i + 1 == phrases.size() ? " and " : ", ") + phrases[i];
  return text;
}

bool has_more_than_8_bits(PixelFormat pixels) {
  using enum PixelFormat;
  return (pixels >= P010 && pixels <= Y444_16) || (pixels >= I420_10 && pixels <= Y444_10) ||
         pixels >= RgbPlanar16;
}

Phrases filter_losses(const Filters& filters) {
  Phrases losses;
  if (filters.denoise > 0) losses.emplace_back("denoise is on");
  if (filters.background_blur > 0) losses.emplace_back("background-blur is on");
  return losses;
}

Phrases format_losses(const cudah264_format& format, const h264::Colour& input,
                      const h264::VideoFormat& coded) {
  const auto pixels = static_cast<PixelFormat>(format.pixels);
  Phrases losses;
  if (has_more_than_8_bits(pixels)) losses.emplace_back("samples are rounded to 8 bits");
  if (format.has_alpha != 0) losses.emplace_back("alpha is dropped");
  if (coded.width != format.width || coded.height != format.height) {
    const bool padded = !coded.full_chroma() && coded.width == round_up(format.width, 2) &&
                        coded.height == round_up(format.height, 2);
    losses.emplace_back(padded ? "an odd side grows by a line in 4:2:0" : "the pictures are scaled");
  }
  if (is_hdr(input) && !is_hdr(coded.colour)) {
    losses.emplace_back("HDR is tone-mapped");
  } else if (!coded.full_chroma() && has_more_chroma_than_420(format)) {
    losses.emplace_back("chroma is reduced to 4:2:0, as was asked");
  } else if (is_rgb(pixels) && !is_grey(format) && coded.colour.matrix != kGbrMatrix) {
    losses.emplace_back("RGB is converted to the YUV matrix that was asked for");
  } else if (coded.colour.full_range != input.full_range) {
    losses.emplace_back("samples are converted to the range that was asked for");
  }
  return losses;
}

Phrases overruled_settings(const RateTargets& rate) {
  Phrases names;
  if (rate.quantizer != 0) names.emplace_back("quantizer");
  if (rate.bitrate_kbps > 0) names.emplace_back("bitrate");
  if (rate.max_bitrate_kbps > 0) names.emplace_back("max-bitrate");
  if (rate.qp_min > 0) names.emplace_back("qp-min");
  if (rate.nal_hrd != NalHrd::None) names.emplace_back("nal-hrd");
  return names;
}

Phrases sentences(const Phrases& losses, const Phrases& overruled) {
  Phrases warnings;
  if (!losses.empty())
    warnings.push_back("The lossless stream is not an exact copy of the input: " + listed(losses));
  if (!overruled.empty()) {
    warnings.push_back("The stream is lossless, so " + listed(overruled) +
                       (overruled.size() == 1 ? " is" : " are") + " ignored");
  }
  return warnings;
}

}  // namespace

bool is_420(PixelFormat pixels) {
  using enum PixelFormat;
  return pixels == I420 || pixels == NV12 || pixels == P010 || pixels == P016 || pixels == I420_10;
}

bool is_grey(const cudah264_format& format) {
  const auto pixels = static_cast<PixelFormat>(format.pixels);
  return pixels == PixelFormat::Gray8 || (is_rgb(pixels) && format.is_grey != 0);
}

bool has_more_chroma_than_420(const cudah264_format& format) {
  return !is_420(static_cast<PixelFormat>(format.pixels)) && !is_grey(format);
}

Phrases lossless_warnings(const cudah264_format& format, const h264::Colour& input_colour,
                          const h264::VideoFormat& coded, const Wishes& wishes) {
  Phrases losses = format_losses(format, input_colour, coded);
  for (std::string& loss : filter_losses(wishes.filters)) losses.push_back(std::move(loss));
  return sentences(losses, overruled_settings(wishes.stated_rate));
}

Phrases lossless_warnings(const Image& image, const cudah264_format& format, const Wishes& opened,
                          const Wishes& live) {
  if (!opened.options.lossless) {
    if (!live.options.lossless) return {};
    return {"A stream cannot turn lossless while it runs: coding at QP 0, which is close to it"};
  }
  const auto added = [](Phrases now, const Phrases& before) {
    std::erase_if(now, [&](const std::string& phrase) { return std::ranges::count(before, phrase) > 0; });
    return now;
  };
  Phrases losses = added(filter_losses(live.filters), filter_losses(opened.filters));
  if (image.width != format.width || image.height != format.height)
    losses.emplace_back("frames of another size are scaled");
  if (live.filters.deinterlace && image.field_order != FieldOrder::Progressive)
    losses.emplace_back("frames are deinterlaced");
  return sentences(losses,
                   added(overruled_settings(live.stated_rate), overruled_settings(opened.stated_rate)));
}

}  // namespace cudah264::api

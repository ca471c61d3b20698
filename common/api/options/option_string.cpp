#include "common/api/options/option_string.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "common/api/options/words.h"
#include "common/support/error.h"

namespace cudah264::api {
namespace {

struct Synonym {
  std::string_view theirs;
  std::string_view ours;
};

constexpr std::array<Synonym, 22> kSynonyms{{{"keyint", "key-int-max"},
                                             {"scenecut", "scenecut"},
                                             {"bframes", "bframes"},
                                             {"ref", "ref"},
                                             {"frameref", "ref"},
                                             {"slices", "num-slices"},
                                             {"rc-lookahead", "rc-lookahead"},
                                             {"intra-refresh", "intra-refresh"},
                                             {"cabac", "cabac"},
                                             {"8x8dct", "dct8x8"},
                                             {"me", "me"},
                                             {"merange", "me-range"},
                                             {"aud", "aud"},
                                             {"threads", "threads"},
                                             {"crf", "quantizer"},
                                             {"qp", "quantizer"},
                                             {"qpmin", "qp-min"},
                                             {"qpmax", "qp-max"},
                                             {"bitrate", "bitrate"},
                                             {"vbv-maxrate", "max-bitrate"},
                                             {"vbv-bufsize", "vbv-buffer-size"},
                                             {"nal-hrd", "nal-hrd"}}};

// x264 also takes qp-min, qp-max and me-range, which are our own spellings.
const Synonym* synonym_of(std::string_view name) {
  const auto* found = std::ranges::find_if(kSynonyms, [&](const Synonym& synonym) {
    const bool shared = synonym.ours.starts_with("qp-") || synonym.ours == "me-range";
    return same_word(name, synonym.theirs) || (shared && same_word(name, synonym.ours));
  });
  return found != kSynonyms.end() ? found : nullptr;
}

// x264's value as our option takes it.
std::string our_value(std::string_view name, std::string_view value) {
  const std::optional<double> number = parse_number(value);
  if (name == "scenecut" && number) return *number > 0 ? "true" : "false";  // There it is a threshold.
  if (name == "crf" && number) return number_text(std::round(*number));
  if (name == "qpmax" && number) return number_text(std::min(*number, 51.0));
  if (name == "threads" && value == "auto") return "0";
  return std::string(value);
}

// False where the setting is not one of ours. Throws an Error where its value is wrong.
bool apply_setting(Wishes& wishes, std::string_view setting) {
  const size_t equals = setting.find('=');
  std::string_view name = trimmed(setting.substr(0, equals));
  const std::string_view value =
      equals != std::string_view::npos ? trimmed(setting.substr(equals + 1)) : "true";
  const bool negated = same_word(name.substr(0, 3), "no-");
  if (negated) name.remove_prefix(3);
  const Synonym* synonym = synonym_of(name);
  if (synonym == nullptr) return false;
  name = synonym->theirs;
  if (name == "keyint" && value == "infinite" && !negated) {
    wishes.options.key_interval = -1;
    return true;
  }

  const Option& option = all_options()[find_option(synonym->ours)];
  if (negated && option.spec.type != CUDAH264_OPTION_BOOLEAN) return false;
  Value parsed = parse_value(option.spec, our_value(name, value));
  if (negated) parsed.number = parsed.number == 0 ? 1 : 0;
  option.apply(wishes, parsed);
  if (name == "vbv-maxrate") wishes.x264_peak = parsed.number > 0;
  if ((name == "crf" || name == "qp") && !wishes.x264_pass) {
    wishes.rate_mode = name == "crf" ? RateMode::ConstantQuality : RateMode::ConstantQp;
    wishes.x264_quantizer = true;
  }
  return true;
}

}  // namespace

void apply_option_string(Wishes& wishes, const Value& value) {
  std::string ignored;
  for (const std::string_view setting : split(value.text, ":")) {
    std::string reason;
    try {
      if (apply_setting(wishes, setting)) continue;
    } catch (const Error& error) {
      reason = std::string(" (") + error.what() + ")";
    }
    ignored.append(ignored.empty() ? "" : ", ").append(setting).append(reason);
  }
  if (!ignored.empty()) wishes.warnings.push_back("These parts of option-string are ignored: " + ignored);
}

}  // namespace cudah264::api

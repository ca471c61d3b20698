#include "common/api/options/option_table.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <cmath>
#include <optional>

#include "common/api/options/words.h"
#include "common/support/error.h"

namespace cudah264::api {
namespace {

std::optional<double> parse_choice(const OptionSpec& spec, std::string_view word) {
  const std::optional<double> number = parse_number(word);
  int all_flags = 0;
  for (const cudah264_choice& choice : spec.choices) {
    if (same_word(word, choice.name) || number == choice.number) return choice.number;
    all_flags |= choice.number;
  }
  // GStreamer also reads a choice's description, so settings such as pass=crf are in use.
  for (const cudah264_choice& choice : spec.choices) {
    if (choice.description != nullptr && word == choice.description) return choice.number;
  }
  const bool is_set_of_flags = spec.type == CUDAH264_OPTION_FLAGS && number && *number >= 0 &&
                               *number <= all_flags && *number == (static_cast<int>(*number) & all_flags);
  return is_set_of_flags ? number : std::nullopt;
}

std::optional<double> parse_flags(const OptionSpec& spec, std::string_view text) {
  int flags = 0;
  for (const std::string_view word : split(text, "+,")) {
    const std::optional<double> flag = parse_choice(spec, word);
    if (!flag) return std::nullopt;
    flags |= static_cast<int>(*flag);
  }
  return flags;
}

std::optional<double> parse_boolean(std::string_view word) {
  constexpr std::array kWords{"false", "true", "0", "1", "no", "yes", "f", "t", "off", "on"};
  for (size_t index = 0; index < kWords.size(); ++index) {
    if (same_word(word, kWords.at(index))) return index % 2;
  }
  return std::nullopt;
}

bool is_whole(const OptionSpec& spec) {
  return spec.type == CUDAH264_OPTION_SIGNED || spec.type == CUDAH264_OPTION_UNSIGNED;
}

std::optional<double> parse(const OptionSpec& spec, std::string_view text) {
  if (spec.type == CUDAH264_OPTION_BOOLEAN) return parse_boolean(text);
  if (spec.type == CUDAH264_OPTION_CHOICE) return parse_choice(spec, text);
  if (spec.type == CUDAH264_OPTION_FLAGS) return parse_flags(spec, text);
  const std::optional<double> number = parse_number(text);
  const bool fits = number && *number >= spec.range.least && *number <= spec.range.most &&
                    (!is_whole(spec) || *number == std::floor(*number));
  return fits ? number : std::nullopt;
}

std::string what_it_takes(const OptionSpec& spec) {
  if (spec.type == CUDAH264_OPTION_BOOLEAN) return "true or false";
  if (spec.choices.empty()) {
    return std::string(is_whole(spec) ? "a whole number" : "a number") + " from " +
           number_text(spec.range.least) + " to " + number_text(spec.range.most);
  }
  std::string names = spec.type == CUDAH264_OPTION_FLAGS ? "any of these, joined by +:" : "one of these:";
  for (const cudah264_choice& choice : spec.choices) {
    names.append(&choice == spec.choices.data() ? " " : ", ").append(choice.name);
  }
  return names;
}

std::vector<Option> make_table() {
  std::vector<Option> rows = peer_options();
  for (Option& row : own_options()) rows.push_back(std::move(row));
  return rows;
}

// It is made when the library is loaded, since a fork in the middle of a later start would hang the child. It
// is never destroyed, since other threads may still be encoding while the process exits.
const std::vector<Option>* const kTable =
    new std::vector<Option>(make_table());  // NOLINT(*-throwing-static-*)

}  // namespace

OptionSpec choice(const char* name, const char* description, int initial,
                  std::vector<cudah264_choice> choices) {
  return {name,
          description,
          CUDAH264_OPTION_CHOICE,
          {.initial = static_cast<double>(initial)},
          std::move(choices)};
}

OptionSpec flag_set(const char* name, const char* description, int initial,
                    std::vector<cudah264_choice> flags) {
  return {
      name, description, CUDAH264_OPTION_FLAGS, {.initial = static_cast<double>(initial)}, std::move(flags)};
}

OptionSpec boolean(const char* name, const char* description, bool initial) {
  return {name, description, CUDAH264_OPTION_BOOLEAN, {0, 1, initial ? 1.0 : 0.0}};
}

OptionSpec number(const char* name, const char* description, cudah264_option_type type, Range range) {
  return {name, description, type, range};
}

OptionSpec integer(const char* name, const char* description, Range range) {
  return number(name, description, CUDAH264_OPTION_SIGNED, range);
}

OptionSpec natural(const char* name, const char* description, Range range) {
  return number(name, description, CUDAH264_OPTION_UNSIGNED, range);
}

OptionSpec text(const char* name, const char* description, const char* initial) {
  return {.name = name, .description = description, .type = CUDAH264_OPTION_TEXT, .initial_text = initial};
}

const std::vector<Option>& all_options() { return *kTable; }

size_t find_option(std::string_view name) {
  const std::vector<Option>& table = all_options();
  const auto found =
      std::ranges::find_if(table, [&](const Option& option) { return same_word(name, option.spec.name); });
  if (found == table.end()) throw Error(Error::Kind::Settings, "there is no option called " + quoted(name));
  return found - table.begin();
}

Value parse_value(const OptionSpec& spec, std::string_view text) {
  if (spec.type == CUDAH264_OPTION_TEXT) return {.text = std::string(text)};
  const std::optional<double> exact = parse(spec, trimmed(text));
  if (!exact) {
    throw Error(Error::Kind::Settings,
                std::string(spec.name) + " cannot be " + quoted(text) + ". It takes " + what_it_takes(spec));
  }
  return {*exact, static_cast<int>(std::lround(std::min<double>(*exact, INT_MAX))), number_text(*exact)};
}

}  // namespace cudah264::api

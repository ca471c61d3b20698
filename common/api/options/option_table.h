// The one table of options. Every door sets them by these names.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/api/cudah264.h"
#include "common/api/options/wishes.h"

namespace cudah264::api {

// An option's value, of whatever type.
struct Value {
  double exact = 0;  // Booleans, numbers, choices and flags.
  int number = 0;    // The same, rounded and limited to an int.
  std::string text;
};

struct Range {
  double least = 0;
  double most = 0;
  double initial = 0;
};

struct OptionSpec {
  const char* name = nullptr;
  const char* description = nullptr;
  cudah264_option_type type = CUDAH264_OPTION_BOOLEAN;
  Range range;
  std::vector<cudah264_choice> choices;
  const char* initial_text = nullptr;
  bool is_live = false;
  bool is_stated_by_gstreamer = false;

  OptionSpec live() && {
    is_live = true;
    return std::move(*this);
  }
  OptionSpec stated_by_gstreamer() && {
    is_stated_by_gstreamer = true;
    return std::move(*this);
  }
};

struct Option {
  OptionSpec spec;
  // Called only where the option was set. Null where it is ignored. Throws an Error for a text that is wrong.
  void (*apply)(Wishes&, const Value&) = nullptr;
};

// A choice is written as its number, its name and its description.
OptionSpec choice(const char* name, const char* description, int initial,
                  std::vector<cudah264_choice> choices);
OptionSpec flag_set(const char* name, const char* description, int initial,
                    std::vector<cudah264_choice> flags);
OptionSpec boolean(const char* name, const char* description, bool initial);
OptionSpec number(const char* name, const char* description, cudah264_option_type type, Range range);
OptionSpec integer(const char* name, const char* description, Range range);
OptionSpec natural(const char* name, const char* description, Range range);
OptionSpec text(const char* name, const char* description, const char* initial);

std::vector<Option> own_options();
std::vector<Option> peer_options();

// Values are applied in this order, whatever order they were set in, so our own names win over the peers'.
const std::vector<Option>& all_options();

// The option's place in all_options(). Throws an Error where there is none of that name.
size_t find_option(std::string_view name);

// Throws an Error that says what the option takes.
Value parse_value(const OptionSpec& spec, std::string_view text);

}  // namespace cudah264::api

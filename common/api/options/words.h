// Reads the words of options' names and values, the same in any locale.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cudah264::api {

// Capitals count as small letters, and an underscore as a hyphen.
bool same_word(std::string_view one, std::string_view other);

std::string_view trimmed(std::string_view text);

// The words between any of the separators, trimmed, without the empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

// A finite decimal number, or a whole hexadecimal one after 0x.
std::optional<double> parse_number(std::string_view word);

std::string number_text(double number);
std::string quoted(std::string_view text);

}  // namespace cudah264::api

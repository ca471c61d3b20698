#include "common/api/options/words.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <memory>

namespace cudah264::api {

bool same_word(std::string_view one, std::string_view other) {
  const auto plain = [](char letter) {
    return letter == '_' ? '-' : letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
  };
  return std::ranges::equal(one, other, {}, plain, plain);
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> words;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find_first_of(separators, start), text.size());
    if (const std::string_view word = trimmed(text.substr(start, end - start)); !word.empty())
      words.push_back(word);
    start = end + 1;
  }
  return words;
}

std::optional<double> parse_number(std::string_view word) {
  const char* start = std::to_address(word.begin());
  const char* end = std::to_address(word.end());
  const auto reads_all = [&](std::from_chars_result result) {
    return result.ec == std::errc{} && result.ptr == end;
  };
  if (uint32_t whole = 0; word.starts_with("0x") && reads_all(std::from_chars(start + 2, end, whole, 16)))
    return whole;
  double number = 0;
  if (reads_all(std::from_chars(start, end, number)) && std::isfinite(number)) return number;
  return std::nullopt;
}

std::string number_text(double number) {
  std::array<char, 400> text{};  // The longest double has 326 characters.
  return {text.data(),
          std::to_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed).ptr};
}

std::string quoted(std::string_view text) { return std::string("\"").append(text).append("\""); }

}  // namespace cudah264::api

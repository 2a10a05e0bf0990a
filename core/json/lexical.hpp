#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

/// The pieces of JSON's grammar that simdjson checks only when it converts a value, which we rarely ask for.
namespace holdfast::json {

constexpr bool is_space(char c) {
  return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

constexpr bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

constexpr std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

constexpr bool is_high_surrogate(char32_t unit) {
  return unit >= 0xd800 && unit < 0xdc00;
}

constexpr bool is_low_surrogate(char32_t unit) {
  return unit >= 0xdc00 && unit < 0xe000;
}

inline constexpr std::size_t kUnicodeEscapeSize = 6;

/// The code unit of the `\uXXXX` that `text` starts with, if it starts with one.
std::optional<char32_t> unicode_escape(std::string_view text);

/// The length of the escape that `text` starts with, or 0 if it is not a valid one.
std::size_t escape_length(std::string_view text);

/// The length of the number that `text` starts with, or 0 if it starts with none.
std::size_t number_length(std::string_view text);

/// Given the text after an opening quote, the offset of the closing one. Nothing if the string is cut off
/// or holds a bad escape, a control character or invalid UTF-8.
std::optional<std::size_t> string_length(std::string_view text);

bool is_utf8(std::string_view text);

}  // namespace holdfast::json

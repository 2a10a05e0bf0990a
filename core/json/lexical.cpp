#include "core/json/lexical.hpp"

#include <array>

namespace holdfast::json {

std::optional<char32_t> unicode_escape(std::string_view text) {
  if (text.size() < kUnicodeEscapeSize || !text.starts_with("\\u")) return std::nullopt;
  // Far quicker than from_chars, which matters where every character of a text is escaped.
  static constexpr auto kDigits = [] {
    std::array<std::int8_t, 256> digits{};
    digits.fill(-1);
    for (std::int8_t value = 0; value < 16; ++value)
      digits["0123456789abcdef"[value]] = digits["0123456789ABCDEF"[value]] = value;
    return digits;
  }();
  const auto digit = [text](std::size_t at) -> int { return kDigits[static_cast<unsigned char>(text[at])]; };
  const int unit = (digit(2) << 12) | (digit(3) << 8) | (digit(4) << 4) | digit(5);
  return unit < 0 ? std::nullopt : std::optional<char32_t>(unit);
}

std::size_t escape_length(std::string_view text) {
  if (text.size() < 2) return 0;
  switch (text[1]) {
    case '"':
    case '\\':
    case '/':
    case 'b':
    case 'f':
    case 'n':
    case 'r':
    case 't': return 2;
    default: return unicode_escape(text) ? kUnicodeEscapeSize : 0;
  }
}

std::size_t number_length(std::string_view text) {
  std::size_t at = 0;
  const auto take = [&](char one, char other) {
    const bool found = at < text.size() && (text[at] == one || text[at] == other);
    at += found ? 1 : 0;
    return found;
  };
  const auto take_digits = [&] {
    const std::size_t start = at;
    while (at < text.size() && is_digit(text[at])) ++at;
    return at > start;
  };
  take('-', '-');
  if (!take('0', '0') && !take_digits()) return 0;
  if (take('.', '.') && !take_digits()) return 0;
  if (take('e', 'E')) {
    take('+', '-');
    if (!take_digits()) return 0;
  }
  return at;
}

std::optional<std::size_t> string_length(std::string_view text) {
  unsigned seen_bits = 0;
  for (std::size_t at = 0; at < text.size();) {
    const auto byte = static_cast<unsigned char>(text[at]);
    if (byte == '"') {
      if (seen_bits >= 0x80 && !is_utf8(text.substr(0, at))) break;
      return at;
    }
    const std::size_t step = byte == '\\' ? escape_length(text.substr(at)) : 1;
    if (byte < ' ' || step == 0) break;
    seen_bits |= byte;
    at += step;
  }
  return std::nullopt;
}

}  // namespace holdfast::json

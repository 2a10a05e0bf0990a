#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/hash.hpp"

namespace holdfast::schema {

/// The exact value of a JSON number of any length, as a view of its text.
class Decimal {
 public:
  /// `text` must be a JSON number. An exponent beyond 10^17 is read as that.
  explicit Decimal(std::string_view text);

  [[nodiscard]] std::string_view text() const { return text_; }
  [[nodiscard]] int sign() const { return sign_; }
  [[nodiscard]] std::int64_t significant_digits() const { return high_ - low_; }
  [[nodiscard]] bool is_integer() const { return low_ >= 0; }
  /// `divisor` must not be zero. Takes time in proportion to the product of the two lengths.
  [[nodiscard]] bool is_multiple_of(const Decimal& divisor) const;
  /// Equal for equal values, however they are spelled.
  [[nodiscard]] Digest digest() const;

  std::strong_ordering operator<=>(const Decimal& other) const;

 private:
  [[nodiscard]] std::strong_ordering compare_magnitude(const Decimal& other) const;

  std::string_view text_;
  std::string_view digits_;  ///< from the first digit that is not 0 to the last; may hold the point
  std::int64_t high_ = 0;    ///< the magnitude is below 10^high, and at least a tenth of that
  std::int64_t low_ = 0;     ///< the last digit counts units of 10^low
  int sign_ = 0;
};

/// Whether the JSON number `text` is whole. Bare digits, the usual spelling, need no parse.
inline bool is_whole(std::string_view text) {
  for (const char c : text) {
    if (c == '.' || c > '9') return Decimal(text).is_integer();
  }
  return true;
}

}  // namespace holdfast::schema

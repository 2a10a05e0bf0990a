#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace holdfast::tokens {

/// The sets of characters that the split patterns name, as bits.
using Traits = std::uint8_t;

inline constexpr Traits kLetter = 1;    ///< \p{L}
inline constexpr Traits kUpper = 2;     ///< a letter or mark that is not lower case
inline constexpr Traits kLower = 4;     ///< a letter or mark that is not upper or title case
inline constexpr Traits kNumber = 8;    ///< \p{N}
inline constexpr Traits kSpace = 16;    ///< \s
inline constexpr Traits kNewline = 32;  ///< [\r\n]
inline constexpr Traits kSymbol = 64;   ///< [^\s\p{L}\p{N}]

/// The traits of every code point, in pages of which equal ones are stored once. The first page is ASCII.
struct CharacterTable {
  static constexpr std::size_t kCodePoints = 0x110000;
  static constexpr std::size_t kPageSize = 256;
  using Page = std::array<Traits, kPageSize>;

  std::array<std::uint8_t, kCodePoints / kPageSize> page_of;
  std::array<Page, 256> pages;

  [[nodiscard]] Traits traits_of(char32_t code) const {
    return pages[page_of[code / kPageSize]][code % kPageSize];
  }
};

}  // namespace holdfast::tokens

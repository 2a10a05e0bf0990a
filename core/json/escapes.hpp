#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <vector>

#include "core/buffer.hpp"

namespace holdfast::json {

/// Checks every escape of a JSON text in one pass. Returns the offset of the first invalid one, and adds
/// the offset of each lone surrogate to `lone_surrogates`.
std::optional<std::size_t> find_bad_escape(std::string_view text,
                                           std::vector<std::uint32_t>& lone_surrogates);

/// For keys, which are too short to repay a call to memchr.
inline bool has_backslash(PaddedView input) {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  for (std::size_t at = 0; at < input.text.size(); at += sizeof kOnes) {
    std::uint64_t word = 0;
    std::memcpy(&word, input.text.data() + at, sizeof word);
    word ^= kOnes * '\\';
    const std::uint64_t zero_bytes = (word - kOnes) & ~word & (kOnes << 7U);
    if (zero_bytes != 0) return at + (std::countr_zero(zero_bytes) / 8) < input.text.size();
  }
  return false;
}

}  // namespace holdfast::json

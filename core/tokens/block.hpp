#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace holdfast::tokens {

static_assert(std::endian::native == std::endian::little);

/// Sixteen bytes in one register, which every x86-64 and arm64 processor has.
using Block = std::uint8_t __attribute__((vector_size(16)));

/// The bytes from `at`, with zeros in place of those from `limit` on.
inline Block load_block(const char* at, const char* limit) {
  Block block{};
  if (limit - at >= static_cast<std::ptrdiff_t>(sizeof block)) [[likely]] {
    std::memcpy(&block, at, sizeof block);
    return block;
  }
  Block tail{};
  std::memcpy(&tail, at, limit - at);
  return tail;
}

/// What comparing blocks gives: all ones in each byte for which the comparison holds.
using Matches = decltype(Block{} == 0);

inline Matches in_range(Block block, std::uint8_t first, std::uint8_t last) {
  return block - first <= static_cast<std::uint8_t>(last - first);
}

/// A bit per byte, the first lowest.
inline std::uint64_t bits_of(Matches matches) {
#ifdef __SSE2__
  return static_cast<std::uint32_t>(_mm_movemask_epi8(std::bit_cast<__m128i>(matches)));
#else
  // Keeps bit i of byte i, and adds the bytes up in the highest.
  const auto gather = [](std::uint64_t word) {
    return (word & 0x8040201008040201) * 0x0101010101010101 >> 56U;
  };
  const auto [low, high] = std::bit_cast<std::array<std::uint64_t, 2> >(matches);
  return gather(low) | (gather(high) << 8U);
#endif
}

}  // namespace holdfast::tokens

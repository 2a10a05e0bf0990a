#pragma once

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

/// How many bytes at the start of `block` lie between `first` and `last`.
inline std::size_t leading_in_range(Block block, std::uint8_t first, std::uint8_t last) {
  const auto inside = block - first <= static_cast<std::uint8_t>(last - first);
#ifdef __SSE2__
  return __builtin_ctz(~static_cast<unsigned>(_mm_movemask_epi8(std::bit_cast<__m128i>(inside))));
#else
  struct Words {
    std::uint64_t low, high;
  };
  const auto [low, high] = std::bit_cast<Words>(inside);
  return (std::countr_one(low) + (~low == 0 ? std::countr_one(high) : 0)) / 8;
#endif
}

}  // namespace holdfast::tokens

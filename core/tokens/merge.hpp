#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "core/tokens/vocabulary.hpp"

namespace holdfast::tokens {

inline constexpr std::size_t kMergeBatch = 32;

/// Sets `counts` to how many tokens are left of each of `pieces` once every merge has been made, lowest rank
/// and leftmost first. Takes linear time. There are at most `kMergeBatch` pieces, and none is empty.
void count_merged(const Vocabulary& vocabulary, std::span<const std::string_view> pieces,
                  std::span<std::size_t> counts);

}  // namespace holdfast::tokens

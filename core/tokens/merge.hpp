#pragma once

#include <cstddef>
#include <string_view>

#include "core/tokens/vocabulary.hpp"

namespace holdfast::tokens {

/// How many tokens are left once every merge has been made in `piece`, lowest rank and leftmost first.
/// Takes linear time. `piece` is not empty.
std::size_t count_merged(const Vocabulary& vocabulary, std::string_view piece);

}  // namespace holdfast::tokens

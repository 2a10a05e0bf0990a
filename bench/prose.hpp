#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "bench/random.hpp"

namespace holdfast::bench {

/// Cuts `text` about where a tokenizer would: into words with their leading space, and runs of punctuation.
std::vector<std::string_view> tokens_of(std::string_view text);

/// Sentences of common words, which `tokens_of` cuts into exactly `tokens` pieces. They need no escaping.
std::string prose(std::size_t tokens, Random& random);

std::string_view word(Random& random);

}  // namespace holdfast::bench

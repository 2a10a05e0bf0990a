#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/tokens/vocabulary.hpp"

namespace holdfast::tokens {

/// The image that a `Vocabulary` views, in units that keep it aligned.
using VocabularyImage = std::vector<Vocabulary::Header>;

/// Builds the tables for `tokens`, given in order of rank. The first 256 must be the single bytes, and each
/// other must result from merging lower ones. Throws std::invalid_argument otherwise.
VocabularyImage compile_vocabulary(std::span<const std::string> tokens);

}  // namespace holdfast::tokens

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace holdfast::tokens {

enum class Encoding : std::uint8_t { o200k_base, cl100k_base };

constexpr std::string_view name_of(Encoding encoding) {
  return encoding == Encoding::o200k_base ? "o200k_base" : "cl100k_base";
}

std::optional<Encoding> encoding_named(std::string_view name);

/// How many tokens tiktoken's `encode_ordinary` gives, in linear time. A byte that is not UTF-8 is taken as
/// a punctuation mark.
std::size_t count(Encoding encoding, std::string_view utf8);

struct Tally {
  std::size_t tokens = 0;
  /// What any other model's tokenizer can be expected to reach on the same text.
  std::size_t floor = 0;
};

Tally tally(Encoding encoding, std::string_view utf8);

}  // namespace holdfast::tokens

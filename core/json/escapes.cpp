#include "core/json/escapes.hpp"

#include <algorithm>
#include <array>

#include "core/json/lexical.hpp"

namespace holdfast::json {
namespace {

// The compiler maps this to SSE2 or NEON, which every x86-64 and arm64 machine has.
using Bytes = signed char __attribute__((vector_size(16)));
constexpr std::size_t kBlock = 4 * sizeof(Bytes);

Bytes load(const char* bytes) {
  Bytes loaded;
  std::memcpy(&loaded, bytes, sizeof loaded);
  return loaded;
}

/// Whether the block holds a backslash that starts anything but `\n`, `\t` or `\"`. Reads one byte past it.
bool has_rare_escape(const char* block) {
  Bytes found{};
#pragma GCC unroll 4
  for (std::size_t at = 0; at < kBlock; at += sizeof(Bytes)) {
    const Bytes next = load(block + at + 1);
    found |= (load(block + at) == '\\') & ~((next == 'n') | (next == '"') | (next == 't'));
  }
  const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(found);
  return (halves[0] | halves[1]) != 0;
}

}  // namespace

std::optional<std::size_t> find_bad_escape(std::string_view text,
                                           std::vector<std::uint32_t>& lone_surrogates) {
  std::size_t at = 0;
  while (at < text.size()) {
    // A skipped block cannot end in half of `\\`, so `at` never lands on an escaped backslash.
    while (at + kBlock < text.size() && !has_rare_escape(text.data() + at)) at += kBlock;

    const std::string_view block = text.substr(0, at + kBlock);
    while (at < block.size()) {
      if (text[at] != '\\' && (at = block.find('\\', at)) == std::string_view::npos) {
        at = block.size();
        break;
      }
      std::size_t length = escape_length(text.substr(at));
      if (length == 0) return at;
      const bool may_be_surrogate = length == kUnicodeEscapeSize && (text[at + 2] | 0x20) == 'd';
      const char32_t unit = may_be_surrogate ? unicode_escape(text.substr(at)).value_or(0) : 0;
      if (is_high_surrogate(unit) && is_low_surrogate(unicode_escape(text.substr(at + length)).value_or(0))) {
        length *= 2;
      } else if (is_high_surrogate(unit) || is_low_surrogate(unit)) {
        lone_surrogates.push_back(static_cast<std::uint32_t>(at));
      }
      at += length;
    }
  }
  return std::nullopt;
}

}  // namespace holdfast::json

#include "core/json/escapes.hpp"

#include <algorithm>
#include <array>

#include "core/json/lexical.hpp"

namespace holdfast::json {
namespace {

constexpr std::size_t kBlock = 64;

// The compiler maps the first to SSE2 or NEON, which every x86-64 and arm64 machine has.
using Narrow = signed char __attribute__((vector_size(16)));
using Wide = signed char __attribute__((vector_size(32)));

/// If every backslash is followed by one of these, all escapes are valid, however they pair up.
constexpr bool is_common_escape(char next) {
  return next == 'n' || next == '"' || next == 't' || next == '\\';
}

/// Whether the block has a backslash that needs a closer look. With `AllowUnicode`, a `\uXXXX` that is no
/// surrogate needs none. Reads a little past the block.
template <class Bytes, bool AllowUnicode>
[[gnu::always_inline]] inline bool has_rare_escape(const char* block) {
  Bytes rare{};
#pragma GCC unroll 4
  for (std::size_t lane = 0; lane < kBlock; lane += sizeof(Bytes)) {
    Bytes here;
    Bytes next;
    std::memcpy(&here, block + lane, sizeof here);
    std::memcpy(&next, block + lane + 1, sizeof next);
    Bytes common = (next == 'n') | (next == '"') | (next == 't') | (next == '\\');
    if constexpr (AllowUnicode) {
      Bytes unicode = next == 'u';
#pragma GCC unroll 4
      for (std::size_t place = 2; place < kUnicodeEscapeSize; ++place) {
        Bytes digit;
        std::memcpy(&digit, block + lane + place, sizeof digit);
        const Bytes letter = digit | 0x20;
        unicode &= ((digit >= '0') & (digit <= '9')) | ((letter >= 'a') & (letter <= 'f'));
        if (place == 2) unicode &= letter != 'd';
      }
      common |= unicode;
    }
    rare |= (here == '\\') & ~common;
  }
  std::array<std::uint64_t, sizeof(Bytes) / 8> words{};
  std::memcpy(words.data(), &rare, sizeof rare);
  std::uint64_t any = 0;
#pragma GCC unroll 4
  for (const std::uint64_t word : words) any |= word;
  return any != 0;
}

/// The offset of the first block that has such a backslash, or of the text's last bytes.
template <class Bytes>
[[gnu::always_inline]] inline std::size_t skip_common(std::string_view text, std::size_t at) {
  for (; at + kBlock + kUnicodeEscapeSize <= text.size(); at += kBlock) {
    if (has_rare_escape<Bytes, false>(text.data() + at) && has_rare_escape<Bytes, true>(text.data() + at))
      break;
  }
  return at;
}

#ifdef __x86_64__
[[gnu::target("avx2")]] std::size_t skip_common_wide(std::string_view text, std::size_t at) {
  return skip_common<Wide>(text, at);
}
#endif

std::size_t next_rare_block(std::string_view text, std::size_t at) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return skip_common_wide(text, at);
#endif
  return skip_common<Narrow>(text, at);
}

/// Whether the backslash at `at` starts an escape, rather than ending `\\`.
bool starts_escape(std::string_view text, std::size_t at) {
  std::size_t first = at;
  while (first > 0 && text[first - 1] == '\\') --first;
  return (at - first) % 2 == 0;
}

/// The length of the escape at `at`, both halves of a surrogate pair included; 0 if it is invalid.
std::size_t check_escape(std::string_view text, std::size_t at, std::vector<std::uint32_t>& lone_surrogates) {
  const std::size_t length = escape_length(text.substr(at));
  if (length != kUnicodeEscapeSize || (text[at + 2] | 0x20) != 'd') return length;
  const char32_t unit = unicode_escape(text.substr(at)).value_or(0);
  if (is_high_surrogate(unit) && is_low_surrogate(unicode_escape(text.substr(at + length)).value_or(0)))
    return 2 * length;
  if (is_high_surrogate(unit) || is_low_surrogate(unit))
    lone_surrogates.push_back(static_cast<std::uint32_t>(at));
  return length;
}

}  // namespace

std::optional<std::size_t> find_bad_escape(std::string_view text,
                                           std::vector<std::uint32_t>& lone_surrogates) {
  for (std::size_t at = 0; at < text.size();) {
    at = next_rare_block(text, at);
    const std::string_view block = text.substr(0, at + kBlock);
    while (at < block.size()) {
      // Text that is all escapes, as some clients write any script but Latin, needs no search.
      if (text[at] != '\\') at = std::min(block.find('\\', at), block.size());
      if (at == block.size()) break;
      if ((at + 1 < text.size() && is_common_escape(text[at + 1])) || !starts_escape(text, at)) {
        ++at;
        continue;
      }
      const std::size_t length = check_escape(text, at, lone_surrogates);
      if (length == 0) return at;
      at += length;
    }
  }
  return std::nullopt;
}

}  // namespace holdfast::json

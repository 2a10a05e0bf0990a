#include "core/tokens/merge.hpp"

#include <array>
#include <memory>

// Merging is not simulated. A row of tokens is the encoding of its text exactly when every two neighbours
// are the encoding of theirs, so a depth-first search that tries long tokens first finds it. Each prefix has
// one encoding, hence the search reaches no offset twice. (GitHub's `bpe` crate describes the idea.)

namespace holdfast::tokens {
namespace {

/// Whether the text of `left` and `right` encodes as these two. Undoes their merges, latest first, and asks
/// at each stage whether a merge across the seam would have come sooner.
bool stay_apart(const Vocabulary& vocabulary, Token left, Token right) {
  Token next_merge = kNoToken;
  while (vocabulary.merged(left, right) >= next_merge) {
    if ((left | right) < kByteTokens) return true;
    // Of equal merges the leftmost is made first, so the seam wins a tie against the right side only.
    const bool left_is_later = left > right;
    const Token inner_left = vocabulary.entry(left).right;
    const Token inner_right = vocabulary.entry(right).left;
    next_merge = left_is_later ? left : right + 1;
    left = left_is_later ? inner_left : left;
    right = left_is_later ? right : inner_right;
  }
  return false;
}

/// `row` has room for a token per byte.
std::size_t search(const Vocabulary& vocabulary, std::string_view piece, Token candidate, Token* row) {
  std::size_t count = 0;
  std::size_t offset = 0;
  while (true) {
    if (count == 0 || stay_apart(vocabulary, row[count - 1], candidate)) {
      row[count++] = candidate;
      offset += vocabulary.size_of(candidate);
      if (offset == piece.size()) return count;
      candidate = vocabulary.longest_prefix(piece.substr(offset));
      continue;
    }
    while (candidate < kByteTokens) {
      candidate = row[--count];
      offset -= vocabulary.size_of(candidate);
    }
    candidate = vocabulary.entry(candidate).shorter;
  }
}

}  // namespace

std::size_t count_merged(const Vocabulary& vocabulary, std::string_view piece) {
  const Token first = vocabulary.longest_prefix(piece);
  if (vocabulary.size_of(first) == piece.size()) return 1;

  std::array<Token, 512> short_row;  // NOLINT(*-member-init): written before it is read
  if (piece.size() <= short_row.size()) return search(vocabulary, piece, first, short_row.data());
  // NOLINTNEXTLINE(*-avoid-c-arrays): pages that stay unwritten take no memory
  return search(vocabulary, piece, first, std::make_unique_for_overwrite<Token[]>(piece.size()).get());
}

}  // namespace holdfast::tokens

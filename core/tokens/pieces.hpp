#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "core/tokens/merge.hpp"
#include "core/tokens/split.hpp"
#include "core/tokens/vocabulary.hpp"

namespace holdfast::tokens {

/// Counts the tokens in the pieces of one text, and merges as little as it can: most pieces are a common
/// token, CJK falls apart into fragments that are, and a rare word tends to come again.
class PieceCounter {
 public:
  struct Totals {
    std::size_t pieces = 0;
    std::size_t tokens = 0;
    std::size_t in_blanks = 0;  ///< tokens after the first in pieces that end in white space
  };

  PieceCounter(const Vocabulary& vocabulary, std::string_view text);

  /// At most `Splitter::kBatch` pieces of the text.
  void add(Cuts cuts);
  Totals finish();

 private:
  struct Span {
    const char* begin;
    const char* end;
  };
  struct Remembered {
    Vocabulary::Key key{};
    const char* text = nullptr;
    std::uint32_t size = 0;
    std::uint32_t tokens = 0;
  };

  void add_fragments(std::string_view piece);
  void count_fragments();
  void add_rare(std::string_view text);
  void count_rare();
  void add_further(std::string_view text, std::size_t tokens);
  Remembered& memo_of(Vocabulary::Key key, std::string_view text);

  const Vocabulary& vocabulary_;
  const char* limit_;
  Totals totals_;
  std::vector<Remembered> memo_;  ///< empty for a short text
  std::size_t rare_count_ = 0;
  std::array<std::string_view, kMergeBatch> rare_;
  std::size_t fragment_count_ = 0;
  std::array<Span, Splitter::kBatch> fragments_;
};

}  // namespace holdfast::tokens

#include "core/tokens/count.hpp"

#include <array>

#include "core/tokens/merge.hpp"
#include "core/tokens/split.hpp"
#include "core/tokens/vocabulary.hpp"

// Made by the generator and embedded by tables.S.
extern "C" const holdfast::tokens::Vocabulary::Header holdfast_o200k_base;
extern "C" const holdfast::tokens::Vocabulary::Header holdfast_cl100k_base;

namespace holdfast::tokens {
namespace {

Tally count_pieces(const Vocabulary& vocabulary, Splitter splitter, std::string_view text) {
  const char* const limit = text.data() + text.size();
  std::size_t pieces = 0;
  std::size_t further = 0;  // tokens after the first of their piece
  std::size_t further_blank = 0;
  for (Cuts cuts = splitter.next(); cuts.size() > 1; cuts = splitter.next()) {
    // Look-ups first and without branches, so that their cache misses overlap.
    std::array<std::uint8_t, Splitter::kBatch> rare;  // NOLINT(*-member-init): written before it is read
    std::size_t rare_count = 0;
    for (std::size_t i = 0; i + 1 < cuts.size(); ++i) {
      rare[rare_count] = static_cast<std::uint8_t>(i);
      rare_count += vocabulary.is_common_token({cuts[i], cuts[i + 1]}, limit) ? 0 : 1;
    }
    pieces += cuts.size() - 1;
    for (const std::size_t i : std::span(rare).first(rare_count)) {
      const std::string_view piece(cuts[i], cuts[i + 1]);
      const bool blank = static_cast<std::uint8_t>(piece.back()) <= ' ';
      (blank ? further_blank : further) += count_merged(vocabulary, piece) - 1;
    }
  }
  // Tokenizers agree roughly on where words end. Inside a rare word or a run of CJK another vocabulary may
  // need far fewer tokens, and chat templates trim white space.
  return {.tokens = pieces + further + further_blank, .floor = (pieces * 4 / 5) + (further / 4)};
}

}  // namespace

std::optional<Encoding> encoding_named(std::string_view name) {
  for (const Encoding encoding : {Encoding::o200k_base, Encoding::cl100k_base}) {
    if (name == name_of(encoding)) return encoding;
  }
  return std::nullopt;
}

std::size_t count(Encoding encoding, std::string_view utf8) {
  return tally(encoding, utf8).tokens;
}

Tally tally(Encoding encoding, std::string_view utf8) {
  static const Vocabulary o200k(&holdfast_o200k_base);
  static const Vocabulary cl100k(&holdfast_cl100k_base);
  const bool newer = encoding == Encoding::o200k_base;
  return count_pieces(newer ? o200k : cl100k, Splitter(newer ? Pattern::o200k : Pattern::cl100k, utf8), utf8);
}

}  // namespace holdfast::tokens

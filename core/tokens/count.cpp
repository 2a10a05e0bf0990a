#include "core/tokens/count.hpp"

#include "core/tokens/pieces.hpp"
#include "core/tokens/split.hpp"
#include "core/tokens/vocabulary.hpp"

// Made by the generator and embedded by tables.S.
// NOLINTBEGIN(*-avoid-c-arrays): only the assembler knows their sizes
extern "C" const holdfast::tokens::Vocabulary::Header holdfast_o200k_base[];
extern "C" const holdfast::tokens::Vocabulary::Header holdfast_cl100k_base[];
// NOLINTEND(*-avoid-c-arrays)

namespace holdfast::tokens {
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
  static const Vocabulary o200k(holdfast_o200k_base);
  static const Vocabulary cl100k(holdfast_cl100k_base);
  const bool newer = encoding == Encoding::o200k_base;
  Splitter splitter(newer ? Pattern::o200k : Pattern::cl100k, utf8);
  PieceCounter counter(newer ? o200k : cl100k, utf8);
  for (Cuts cuts = splitter.next(); cuts.size() > 1; cuts = splitter.next()) counter.add(cuts);

  // Tokenizers agree roughly on where words end. Inside a rare word or a run of CJK another vocabulary may
  // need far fewer tokens, and chat templates trim white space.
  const auto [pieces, tokens, in_blanks] = counter.finish();
  return {.tokens = tokens, .floor = (pieces * 4 / 5) + ((tokens - pieces - in_blanks) / 4)};
}

}  // namespace holdfast::tokens

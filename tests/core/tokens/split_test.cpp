#include "core/tokens/split.hpp"

#include <array>
#include <memory>
#include <vector>

#include <gtest/gtest.h>
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "tests/core/tokens/random_text.hpp"

namespace holdfast::tokens {
namespace {

using Pieces = std::vector<std::string_view>;

// The expressions that define the two encodings, as tiktoken publishes them.
constexpr std::string_view kO200k =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?|)"
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?|)"
    R"(\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kCl100k =
    R"('(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+|)"
    R"(\s++$|\s*[\r\n]|\s+(?!\S)|\s)";

class Oracle {
 public:
  explicit Oracle(std::string_view expression) {
    int error = 0;
    std::size_t offset = 0;
    code_.reset(pcre2_compile(bytes_of(expression), expression.size(),
                              PCRE2_UTF | PCRE2_UCP | PCRE2_DOLLAR_ENDONLY, &error, &offset, nullptr));
  }

  Pieces split(std::string_view text) {
    Pieces pieces;
    while (!text.empty() && pcre2_match(code_.get(), bytes_of(text), text.size(), 0,
                                        PCRE2_ANCHORED | PCRE2_NO_UTF_CHECK, match_.get(), nullptr) > 0) {
      pieces.push_back(text.substr(0, pcre2_get_ovector_pointer(match_.get())[1]));
      text.remove_prefix(pieces.back().size());
    }
    return pieces;
  }

 private:
  static PCRE2_SPTR bytes_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

  std::unique_ptr<pcre2_code, void (*)(pcre2_code*)> code_{nullptr, pcre2_code_free};
  std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match_{pcre2_match_data_create(1, nullptr),
                                                                        pcre2_match_data_free};
};

Pieces split(Pattern pattern, std::string_view text) {
  Pieces pieces;
  Splitter splitter(pattern, text);
  for (Cuts cuts = splitter.next(); cuts.size() > 1; cuts = splitter.next()) {
    for (std::size_t i = 1; i < cuts.size(); ++i) pieces.emplace_back(cuts[i - 1], cuts[i]);
  }
  return pieces;
}

void expect_agreement(std::span<const std::string_view> atoms) {
  for (const Pattern pattern : {Pattern::o200k, Pattern::cl100k}) {
    Oracle oracle(pattern == Pattern::o200k ? kO200k : kCl100k);
    test::Dice dice(1);
    for (int round = 0; round < 3000; ++round) {
      const std::string text =
          dice.text(atoms, dice.below(round % 100 == 0 ? 3000 : 250), round % 5 == 0 ? 80 : 4);
      ASSERT_EQ(split(pattern, text), oracle.split(text)) << testing::PrintToString(text);
    }
  }
}

TEST(Split, AgreesWithThePatternsOnAscii) {
  expect_agreement(std::to_array<std::string_view>(
      {"a",  "z",  "A", "Z", "0", "9", " ", " ", " ", "\n", "\n",   "\r",   "\t",
       "\v", "\f", "/", "/", ".", "@", "[", "`", "{", ":",  "\x1f", "\x7f", {"\0", 1}}));
}

TEST(Split, AgreesWithThePatternsOnContractions) {
  expect_agreement(std::to_array<std::string_view>({"'", "'", "s", "T", "m", "D", "l", "L", "r", "v", "e",
                                                    "E", "ſ", "words", " and so on", " ", "1", "!"}));
}

// PCRE2 may have an older Unicode than the tables, so these are characters that no version has moved.
TEST(Split, AgreesWithThePatternsOnEveryCategory) {
  expect_agreement(std::to_array<std::string_view>(
      {"a",         "A",        "é",      "É",      "ǅ",      "ʰ",      "中",
       "𠀀",        "\u0301",   "\u093f", "\u20dd", "٣",      "½",      "Ⅷ",
       "5",         "\xc2\x85", "\u00a0", "\u2028", "\u3000", "\u200b", "。",
       "😀",        " ",        "\n",     "/",      "'s",     "'",      "some plain words",
       "          "}));
}

TEST(Split, TakesBytesThatAreNotUtf8AsPunctuation) {
  EXPECT_EQ(split(Pattern::o200k, "a\xff\xfe b"), (Pieces{"a", "\xff\xfe", " b"}));
  EXPECT_EQ(split(Pattern::o200k, "a\xe4\xb8"), (Pieces{"a", "\xe4\xb8"}));
  EXPECT_EQ(split(Pattern::o200k, "a\xc1\xa1"), (Pieces{"a", "\xc1\xa1"}));  // an overlong "a"
  EXPECT_EQ(split(Pattern::o200k, "a\x83\xa9"), (Pieces{"a", "\x83\xa9"}));
  EXPECT_EQ(split(Pattern::cl100k, "a\xf4\x90\x80\x80"), (Pieces{"a", "\xf4\x90\x80\x80"}));
}

}  // namespace
}  // namespace holdfast::tokens

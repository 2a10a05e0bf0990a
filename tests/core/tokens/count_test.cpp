#include "core/tokens/count.hpp"

#include <array>
#include <vector>

#include <gtest/gtest.h>

#include "tests/core/tokens/random_text.hpp"

// Every expected count in this file is tiktoken 0.14's. Its regular expression overflows on a megabyte of
// spaces, so that count is from its merging alone.

namespace holdfast::tokens {
namespace {

struct Case {
  std::string_view text;
  std::size_t o200k;
  std::size_t cl100k;
};

void expect_counts(const std::vector<Case>& cases) {
  for (const auto& [text, o200k, cl100k] : cases) {
    EXPECT_EQ(count(Encoding::o200k_base, text), o200k) << text.substr(0, 80);
    EXPECT_EQ(count(Encoding::cl100k_base, text), cl100k) << text.substr(0, 80);
  }
}

TEST(Count, EqualsTiktoken) {
  expect_counts({
      {"", 0, 0},
      {"The proxy holds the contract, and it doesn't slow you down.", 13, 14},
      {"WE'LL see: HTTPServerError, camelCase and snake_case.", 15, 14},
      {"for (int i = 0; i < 12345; ++i) {\r\n\t\tsum += v[i];\r\n}\n\n// end\n", 27, 28},
      {"{\"city\":\"Zürich\",\"n\":[1,2.5e-3]}", 18, 18},
      {"代理在转发之前先计算输入的词元数量。", 13, 17},
      {"プロキシは転送する前に入力を数えます。", 15, 19},
      {"프록시는 전달하기 전에 입력을 셉니다.", 12, 18},
      {"Прокси считает токены перед отправкой.", 10, 15},
      {"प्रॉक्सी भेजने से पहले टोकन गिनता है।", 15, 36},
      {"ok 👍🏽 👩\u200d🚀 🇳🇿❤\ufe0f", 14, 22},
      {"cafe\u0301  \n  \n   x\u00a0\u00a0y  ", 10, 10},
      {"<|endoftext|>", 7, 7},
  });
}

TEST(Count, KnowsUnicode16AndNoLater) {
  expect_counts({
      {"\U0002ebf0?t", 5, 5},
      {"\U00010d50?t", 5, 5},
      {"\U00032a13?t", 6, 6},
      {"a\u180e\u180eb", 8, 8},
  });
}

TEST(Count, EqualsTiktokenOnALongMixture) {
  constexpr auto kAtoms = std::to_array<std::string_view>(
      {" the", " holdfast", "ing",  "Qz", "HTTP", "'s", " ",  "\n",     "\t", "-",  "=",
       "/",    "_",         "0",    "42", ".",    "é",  "ж",  "щ",      "中", "国", "人",
       "的",   "の",        "です", "한", "ก",    "😀", "👍", "\u0301", "。"});
  expect_counts({{test::Dice(7).text(kAtoms, 300'000, 40), 92700, 105202}});
}

TEST(Count, EqualsTiktokenOnAMegabyteOfOneThing) {
  const std::vector<Case> units{
      {"a", 131072, 131072},  {"A", 131072, 131072},
      {" ", 8192, 8192},      {"\n", 65536, 32768},
      {"-", 16384, 16384},    {"7", 349526, 349526},
      {"的", 349525, 349525}, {"天地玄黄宇宙洪荒", 349520, 611660},
      {"😀", 262144, 524288},
  };
  for (const auto& [unit, o200k, cl100k] : units) {
    std::string text;
    while (text.size() + unit.size() <= 1U << 20U) text += unit;
    expect_counts({{text, o200k, cl100k}});
  }
}

TEST(Count, TakesAnyBytesAndReadsNoOthers) {
  constexpr auto kAtoms = std::to_array<std::string_view>(
      {"\x80", "\xc3", "\xe4", "\xe4\xb8", "\xf0\x9f", "\xff", "中", "'", "word", " ", "\n"});
  test::Dice dice(1);
  for (int round = 0; round < 2000; ++round) {
    const std::string text = dice.text(kAtoms, 1 + dice.below(150), 20);
    const std::vector<char> alone(text.begin(), text.end());  // AddressSanitizer guards both of its ends
    const std::string among = text + "\xad and more text than one block";
    for (const Encoding encoding : {Encoding::o200k_base, Encoding::cl100k_base}) {
      const Tally counted = tally(encoding, {alone.data(), alone.size()});
      ASSERT_EQ(counted.tokens, count(encoding, std::string_view(among).substr(0, text.size())));
      ASSERT_GE(counted.tokens, std::max<std::size_t>(counted.floor, 1));
      ASSERT_LE(counted.tokens, text.size());
    }
  }
}

TEST(Count, NamesEncodings) {
  EXPECT_EQ(encoding_named("o200k_base"), Encoding::o200k_base);
  EXPECT_EQ(encoding_named("cl100k_base"), Encoding::cl100k_base);
  EXPECT_EQ(encoding_named("p50k_base"), std::nullopt);
}

}  // namespace
}  // namespace holdfast::tokens

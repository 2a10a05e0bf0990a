#include "core/schema/follower.hpp"

#include <array>
#include <random>

#include <gtest/gtest.h>

#include "tests/core/schema/judge.hpp"

namespace holdfast::schema {
namespace {

constexpr std::string_view kSchema =
    R"({"properties":{"n":{"maximum":5}},"maximum":5,"maxLength":3,"not":{"const":false}})";
constexpr auto kTexts = std::to_array<std::string_view>({
    R"( {"n": -0.5e+1, "text": "long enough for words: é😀 \" \\ \ud83d \u00E9\n", "": [true,false,null,[],{}]} )",
    R"({"a":{"b":[0,10,1.25,2E3]},"n":6})",
    R"({"n":6} {})",
    R"({"n":1,"\u006e":2})",
    R"([1 , "a" ,{ } ])",
    "4",
    "60 ",
    "4 4",
    "-",
    "true",
    "false",
    "nul",
    R"("abc")",
    R"("abcd")",
    "",
    " \n",
    "```json\n{}",
});

const Schema& schema() {
  static const auto compiled = compile(kSchema).value();
  return *compiled;
}

std::optional<Violation> follow(std::initializer_list<std::string_view> pieces) {
  Follower follower(schema());
  for (const std::string_view piece : pieces) follower.feed(piece);
  return follower.finish();
}

/// Parsing and then validating is the oracle, and every split must give the very same answer.
void expect_agreement(std::string_view text) {
  const std::optional<Violation> whole = follow({text});
  json::Document document;
  if (const auto root = document.parse_copy(text)) {
    ASSERT_EQ(whole, schema().validate(*root)) << text;
  } else {
    ASSERT_TRUE(whole) << text;
  }
  Follower bytewise(schema());
  for (const char& byte : text) bytewise.feed({&byte, 1});
  ASSERT_EQ(bytewise.finish(), whole) << text;
  for (std::size_t cut = 0; cut <= text.size(); ++cut) {
    ASSERT_EQ(follow({text.substr(0, cut), text.substr(cut)}), whole) << text << " cut at " << cut;
  }
}

TEST(SchemaFollower, AgreesWithTheParserAtEverySplit) {
  for (const std::string_view text : kTexts) expect_agreement(text);
}

TEST(SchemaFollower, AgreesWithTheParserOnMutations) {
  constexpr std::string_view kBytes = "{}[]\",:\\ \n\x01\xc3u0159.eE+-tfnal";
  std::mt19937 random(7);
  for (int round = 0; round < 5000 && !HasFatalFailure(); ++round) {
    std::string text(kTexts[random() % kTexts.size()]);
    for (auto edits = 1 + (random() % 3); edits > 0; --edits) {
      const std::size_t at = random() % (text.size() + 1);
      const std::size_t removed = random() % 2;
      const std::size_t added = random() % 2;
      text.replace(at, removed, added, kBytes[random() % kBytes.size()]);
    }
    expect_agreement(text);
  }
}

TEST(SchemaFollower, ReportsBadSyntaxAtItsFirstByte) {
  for (const std::string_view text : {"x", "{1", R"({"a"1)", R"({"a":1,})", R"({"a":1])", "[1,]", "[}", "[01",
                                      "[1.e", "[-x", "[trux", "[\"\n", R"(["\x)", R"(["\u12g)", "{} x"}) {
    Follower follower(schema());
    EXPECT_FALSE(follower.feed(text.substr(0, text.size() - 1))) << text;
    EXPECT_EQ(follower.feed(text.substr(text.size() - 1)).value_or(Violation()).code, "invalid_json") << text;
  }
  EXPECT_EQ(follow({R"({"a")", " 1"})->message, "must be one JSON document: expected a colon at byte 5");
}

TEST(SchemaFollower, JudgesThePieceThatClosesTheDocument) {
  Follower bad(schema());
  EXPECT_FALSE(bad.feed(R"({"n":6)"));
  const std::optional<Violation> violation = bad.feed("}");
  EXPECT_EQ(violation.value().pointer, "/n");
  EXPECT_FALSE(bad.complete());
  EXPECT_EQ(bad.feed("x"), violation);
  EXPECT_EQ(bad.finish(), violation);

  Follower good(schema());
  EXPECT_FALSE(good.feed(R"({"n":5)") || good.complete());
  EXPECT_FALSE(good.feed("}\n"));
  EXPECT_TRUE(good.complete());
}

TEST(SchemaFollower, FinishJudgesWhatOnlyTheEndCanSettle) {
  Follower number(schema());
  EXPECT_FALSE(number.feed("4") || number.complete() || number.finish());
  EXPECT_TRUE(number.complete());
  EXPECT_EQ(follow({"4", "0"})->keyword, "maximum");
  EXPECT_EQ(follow({" "})->message, "must be one JSON document: there is no document");
  EXPECT_EQ(follow({"[4"})->message, "must be one JSON document: the document is unfinished");
  EXPECT_EQ(follow({R"({"a":1,"a":1})"})->keyword, "json");
}

TEST(SchemaFollower, BoundsDepthAndSize) {
  EXPECT_FALSE(follow({std::string(json::kMaxDepth, '['), std::string(json::kMaxDepth, ']')}));
  EXPECT_EQ(Follower(schema()).feed(std::string(json::kMaxDepth + 1, '[')).value().keyword, "json");
  const std::string filler(kMaxDocumentBytes - 4, 'a');
  EXPECT_FALSE(follow({"[\"", filler, "\"]\n"}));
  EXPECT_EQ(follow({"[\"", filler, "a\"]"}).value().message,
            "must be one JSON document: longer than 67108864 bytes");
}

}  // namespace
}  // namespace holdfast::schema

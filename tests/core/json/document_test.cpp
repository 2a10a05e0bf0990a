#include "core/json/document.hpp"

#include <random>
#include <string>

#include <gmock/gmock.h>
#include <rapidjson/reader.h>

#include "core/json/lexical.hpp"
#include "core/json/writer.hpp"

namespace holdfast::json {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Document, ViewsEveryValueInItsSource) {
  Document document;
  const Value root = document.parse_copy(R"( { "a" : [ 1 , {"b":"x\n"} , [ ] ] , "c" : null } )").value();
  EXPECT_EQ(root["a"].raw(), R"([ 1 , {"b":"x\n"} , [ ] ])");
  EXPECT_EQ(root["a"].count(), 3);
  EXPECT_EQ(root["a"].at(0).integer(), 1);
  EXPECT_TRUE(root["a"].at(1)["b"] == "x\n");
  EXPECT_TRUE(root["a"].at(2).is_blank());
  EXPECT_TRUE(root["c"].is_null());
  EXPECT_FALSE(root["c"]["d"].at(4).exists());
  EXPECT_EQ((*++root.members().begin()).raw(), R"("c" : null)");
}

TEST(Document, RefusesMalformedTextWhereverItIs) {
  for (const char* text : {"",
                           " ",
                           "{",
                           "[1,]",
                           "[,1]",
                           "[1 2]",
                           R"({"a":1,})",
                           R"({"a" 1})",
                           R"({"a":})",
                           R"({"x":1.2.3,"model":"a"})",
                           R"({"y":tru,"model":"a"})",
                           R"({"a":1} {"b":1})",
                           R"(["a":1])",
                           R"({"a":"b":1})",
                           R"({"a":"\x"})",
                           R"(["\u12g4"])",
                           "[01]",
                           "[-]",
                           "[1}",
                           "[[1]",
                           "[1]]",
                           "{1:2}",
                           "[\"\xff\"]",
                           "[\"\n\"]",
                           "nul",
                           "1 2",
                           "\"a",
                           "\"",
                           R"(["a"b])",
                           "[NaN]"}) {
    EXPECT_FALSE(Document().parse_copy(text)) << text;
  }
}

TEST(Document, KeepsHugeNumbersAsText) {
  Document document;
  const Value root = document.parse_copy("[18446744073709551616, 1e999, 1e3, 0.5]").value();
  EXPECT_EQ(root.at(0).raw(), "18446744073709551616");
  EXPECT_EQ(root.at(0).integer(), std::nullopt);
  EXPECT_EQ(root.at(1).real(), std::numeric_limits<double>::infinity());
  EXPECT_EQ(root.at(2).integer(), 1000);
  EXPECT_EQ(root.at(3).integer(), std::nullopt);
}

TEST(Document, FindsLoneSurrogates) {
  Document document;
  const Value root = document.parse_copy(R"(["\ud83d!","\ud83d\ude00","\\ud83d","\ude00"])").value();
  EXPECT_THAT(document.lone_surrogates(), ElementsAre(2, 37));
  EXPECT_EQ(root.at(0).string().str(), "\uFFFD!");
  EXPECT_EQ(root.at(1).string().str(), "😀");
  EXPECT_EQ(root.at(3).string().str(), "\uFFFD");
}

TEST(Document, JudgesAnEscapeAlikeAtEveryOffset) {
  for (std::size_t offset = 0; offset < 140; ++offset) {
    Document document;
    const auto parses = [&](std::string_view escape) {
      std::string tail;
      for (int count = 0; count < 30; ++count) tail += R"(\u4e2D)";
      return document.parse_copy("[\"" + std::string(offset, 'a') + std::string(escape) + tail + "\"]")
          .has_value();
    };
    for (const char* bad : {R"(\u4g00)", R"(\u4e0)", R"(\u:000)", R"(\\\q)", R"(\U4e00)"})
      EXPECT_FALSE(parses(bad)) << offset << bad;
    for (const char* good : {R"(\\q)", R"(\\ud83d)", R"(\ud83d\uDE00)", R"(\/\r)"}) {
      EXPECT_TRUE(parses(good) && document.lone_surrogates().empty()) << offset << good;
    }
    EXPECT_TRUE(parses(R"(\uD83D)"));
    EXPECT_THAT(document.lone_surrogates(), ElementsAre(offset + 2));
  }
}

TEST(Document, ComparesKeysDecoded) {
  Document document;
  EXPECT_EQ(document.parse_copy(R"({"mod\u0065l":1})").value()["model"].integer(), 1);
  EXPECT_EQ(document.escaped_keys().size(), 1);
  const ParseError error = document.parse_copy(R"([{"model":1,"x":2,"mod\u0065l":3}])").error();
  EXPECT_EQ(error.kind, ParseError::Kind::duplicate_key);
  EXPECT_EQ(error.key, "model");
}

TEST(Document, FindsDuplicateAmongManyKeys) {
  std::string members;
  for (int i = 0; i < 50000; ++i) members += "\"k" + std::to_string(i) + "\":0,";
  EXPECT_TRUE(Document().parse_copy("{" + members + R"("z":0})"));
  EXPECT_EQ(Document().parse_copy("{" + members + R"("k777":0})").error().key, "k777");
}

TEST(Document, LimitsNesting) {
  const auto nested = [](std::size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_TRUE(Document().parse_copy(nested(kMaxDepth)));
  EXPECT_THAT(Document().parse_copy(nested(kMaxDepth + 1)).error().message, HasSubstr("256 levels"));
  EXPECT_EQ(Document().parse_copy(nested(100000)).error().kind, ParseError::Kind::too_deep);
}

TEST(Document, AgreesWithAnotherParserOnMutatedText) {
  const std::string seed =
      R"({"alpha":[1,-2.5e+3,true,null,{"beta":"x\\\"y\u00e9\n"}], "gamma":{"d":[[],{}]},)"
      R"("padding padding padding \\\\ padding \t padding padding padding \/":"\\"})";
  const std::string_view alphabet = "{}[],:\"\\ \n0-.etu";
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < 100000; ++round) {
    std::string text = seed;
    for (auto edits = 1 + (random() % 3); edits > 0; --edits) {
      text.replace(random() % text.size(), random() % 3, random() % 2, alphabet[random() % alphabet.size()]);
    }
    rapidjson::Reader oracle;
    rapidjson::StringStream source(text.c_str());
    rapidjson::BaseReaderHandler<> ignored;
    oracle.Parse<rapidjson::kParseNumbersAsStringsFlag>(source, ignored);
    if (oracle.GetParseErrorCode() == rapidjson::kParseErrorNumberTooBig) continue;
    const bool parsed = Document().parse_copy(text).has_value();
    ASSERT_EQ(parsed, !oracle.HasParseError()) << text;
    accepted += parsed ? 1 : 0;
  }
  EXPECT_GT(accepted, 10000);
}

TEST(PieceDecoder, JoinsSurrogatePairCutInTwo) {
  PieceDecoder decoder;
  Buffer scratch;
  EXPECT_EQ(decoder.decode(String(R"(a\ud83d)"), scratch), "a");
  EXPECT_EQ(decoder.decode(String(R"(\ude00\ud83d)"), scratch), "😀");
  EXPECT_EQ(decoder.decode(String("b"), scratch), "\uFFFDb");
}

TEST(Writer, PlacesCommasAndEscapesText) {
  Buffer out;
  Writer writer(out);
  writer.object().field("a", "q\"\n\xff").array("b").value(1).value(true).value(0.5).object().end_object();
  writer.end_array().splice(R"("c":1)").splice("").text_key("\"").value(nullptr).end_object();
  EXPECT_EQ(out.view(), "{\"a\":\"q\\\"\\n\uFFFD\",\"b\":[1,true,0.5,{}],\"c\":1,\"\\\"\":null}");
}

}  // namespace
}  // namespace holdfast::json

#include "bench/upstream/example.hpp"

#include <gmock/gmock.h>

#include "bench/prose.hpp"
#include "core/json/document.hpp"

namespace holdfast::bench {
namespace {

class Example : public testing::Test {
 protected:
  json::Value parse(std::string_view text) { return document.parse_copy(text).value(); }

  json::Document document;
  Random random;
};

TEST_F(Example, FollowsTheSchema) {
  const json::Value schema = parse(R"({"type":"object","$defs":{"day":{"type":"string","format":"date"}},
    "properties":{"a":{"const":1},"b":{"enum":["x","y"]},"c":{"type":["integer","null"],"minimum":7},
      "d":{"type":"array","minItems":2,"items":{"$ref":"#/$defs/day"}},"e":{"anyOf":[{"type":"boolean"}]},
      "f":{"type":"string","pattern":"^A[0-9]$","examples":["A1"]},"g":{"type":"string","maxLength":0}}})");
  EXPECT_EQ(valid_example(schema, 100, random),
            R"({"a":1,"b":"x","c":7,"d":["2026-03-14","2026-03-14"],"e":true,"f":"A1","g":""})");
}

TEST_F(Example, EndsOnASchemaThatRefersToItself) {
  const std::string tree = valid_example(
      parse(R"({"type":"object","properties":{"children":{"type":"array","items":{"$ref":"#"}}}})"), 0,
      random);
  EXPECT_THAT(tree, testing::HasSubstr(R"({"children":[]})"));
  const std::string endless = valid_example(
      parse(R"({"type":"object","properties":{"l":{"$ref":"#"},"r":{"$ref":"#"}}})"), 0, random);
  EXPECT_TRUE(parse(endless).is_object());
}

TEST_F(Example, HasExactlyTheTokensAskedFor) {
  const json::Value schema = parse(R"({"properties":{"text":{"type":"string"},"n":{"type":"number"}}})");
  for (std::size_t tokens = 12; tokens < 300; ++tokens) {
    ASSERT_EQ(tokens_of(valid_example(schema, tokens, random)).size(), tokens);
  }
}

TEST_F(Example, BreaksTheLastProperty) {
  EXPECT_EQ(invalid_example(parse(R"({"properties":{"a":{"const":1},"b":{"type":"string"}}})"), random),
            R"({"a":1,"b":42})");
  EXPECT_EQ(invalid_example(parse(R"({"properties":{"a":{"type":"string","enum":["x"]}}})"), random),
            R"({"a":"whenever"})");
  EXPECT_TRUE(parse(invalid_example({}, random)).is_array());
}

}  // namespace
}  // namespace holdfast::bench

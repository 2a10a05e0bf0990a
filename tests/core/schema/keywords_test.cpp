#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/core/schema/judge.hpp"

namespace holdfast::schema {
namespace {

struct Case {
  std::string_view schema;
  std::string_view valid;
  std::string_view invalid;
  std::string_view verdict;
};

void expect_all(std::initializer_list<Case> cases, const Options& options = {}) {
  for (const Case& each : cases) {
    EXPECT_EQ(verdict(each.schema, each.valid, options), "ok") << each.schema << each.valid;
    EXPECT_EQ(verdict(each.schema, each.invalid, options), each.verdict) << each.schema << each.invalid;
  }
}

TEST(SchemaKeywords, TypesAndValues) {
  expect_all({
      {R"({"type":"integer"})", "1.0", "1.5", "type"},
      {R"({"type":"integer"})", "1e999", "1e-999", "type"},
      {R"({"type":["string","null"]})", "null", "false", "type"},
      {R"({"enum":["é",1,null,[]]})", R"("\u00e9")", R"("e")", "enum"},
      {R"({"enum":[0,[]]})", "-0.0", "false", "enum"},
      {R"({"enum":[[],"1"]})", "[]", "{}", "enum"},
      {R"({"const":{"a":[1,2],"b":null}})", R"({"b":null,"a":[10e-1,2]})", R"({"a":[2,1],"b":null})",
       "const"},
      {R"({"const":null})", "null", "0", "const"},
      {R"({"const":9007199254740993})", "9007199254740993", "9007199254740992", "const"},
  });
  EXPECT_EQ(verdict("true", "1"), "ok");
  EXPECT_EQ(verdict("false", "1"), "false");
}

TEST(SchemaKeywords, NumbersAreExact) {
  expect_all({
      {R"({"minimum":-1.5})", "-15e-1", "-1.5000000000000000000001", "minimum"},
      {R"({"maximum":18446744073709551615})", "18446744073709551615", "18446744073709551616", "maximum"},
      {R"({"maximum":1e999})", "10e998", "1e99999999999999999999999", "maximum"},
      {R"({"exclusiveMinimum":0})", "1e-999", "-0", "exclusiveMinimum"},
      {R"({"exclusiveMaximum":10.5})", "10.49", "105e-1", "exclusiveMaximum"},
      {R"({"multipleOf":0.01})", "19.99", "19.999", "multipleOf"},
      {R"({"multipleOf":1024})", "1e999", "1e9", "multipleOf"},
      {R"({"multipleOf":3})", "-3e999", "1e999", "multipleOf"},
      {R"({"multipleOf":100000000000000000000001})", "300000000000000000000003", "300000000000000000000004",
       "multipleOf"},
  });
}

TEST(SchemaKeywords, NumbersAgreeWithIntegerArithmetic) {
  const auto spell = [](int hundredths) {
    return hundredths % 3 == 0 ? fmt::format("{}e-2", hundredths) : fmt::format("{:.2f}", hundredths / 100.0);
  };
  for (int operand = 1; operand < 1200; operand += 83) {
    for (int value = -1300; value < 1300; value += 21) {
      EXPECT_EQ(!judge(R"({"multipleOf":)" + spell(operand) + "}", spell(value)), value % operand == 0);
      EXPECT_EQ(!judge(R"({"maximum":)" + spell(operand) + "}", spell(value)), value <= operand);
      EXPECT_EQ(!judge(R"({"minimum":)" + spell(-operand) + "}", spell(value)), value >= -operand);
    }
  }
}

TEST(SchemaKeywords, Strings) {
  expect_all({
      {R"({"minLength":2})", R"("ab")", R"("\ud83d\ude00")", "minLength"},
      {R"({"maxLength":2})", R"("😀\n")", R"("abc")", "maxLength"},
      {R"({"pattern":"b+"})", R"("abc")", R"("ac")", "pattern"},
      {R"({"format":"date"})", "5", R"("5")", "format"},
  });
  EXPECT_EQ(verdict(R"({"format":"date"})", R"("5")", {.assert_formats = false}), "ok");
  EXPECT_EQ(verdict(R"({"format":"colour"})", R"("5")"), "ok");
}

TEST(SchemaKeywords, Arrays) {
  expect_all({
      {R"({"items":{"type":"integer"}})", "[1,2]", R"([1,"2"])", "type/1"},
      {R"({"prefixItems":[{"type":"null"}],"items":false})", "[null]", "[null,1]", "items/1"},
      {R"({"minItems":1})", "[1]", "[]", "minItems"},
      {R"({"maxItems":1.0})", "[1]", "[1,2]", "maxItems"},
      {R"({"uniqueItems":true})", R"([1,true,"1",[1],{"1":1}])", R"([{"a":1},2,{"a":1.0},2])",
       "uniqueItems/2"},
      {R"({"contains":{"const":1}})", "[2,1]", "[2]", "contains"},
      {R"({"contains":{"const":1},"minContains":2})", "[1,1]", "[1,2]", "minContains"},
      {R"({"contains":{"const":1},"minContains":0,"maxContains":1})", "[]", "[1,1]", "maxContains"},
      {R"({"allOf":[{"prefixItems":[true]}],"contains":{"const":5},"unevaluatedItems":false})", "[1,5]",
       "[1,5,2]", "unevaluatedItems/2"},
  });
}

TEST(SchemaKeywords, Objects) {
  expect_all({
      {R"({"properties":{"a/~":{"type":"null"}}})", R"({"b":1})", R"({"\u0061/~":1})", "type/a~1~0"},
      {R"({"required":["a","\u0062","a"]})", R"({"b":1,"a":2})", R"({"a":1})", "required"},
      {R"({"required":["a"],"additionalProperties":{"type":"null"}})", R"({"a":null})", R"({"a":1})",
       "type/a"},
      {R"({"patternProperties":{"^x":{"type":"null"}}})", R"({"y":1})", R"({"xy":1})", "type/xy"},
      {R"({"patternProperties":{"^x":true},"additionalProperties":false})", R"({"x":1})", R"({"y":1})",
       "additionalProperties/y"},
      {R"({"propertyNames":{"maxLength":1}})", R"({"\u0061":1})", R"({"ab":1})", "propertyNames/ab"},
      {R"({"minProperties":1})", R"({"a":1})", "{}", "minProperties"},
      {R"({"maxProperties":0})", "{}", R"({"a":1})", "maxProperties"},
      {R"({"dependentRequired":{"a":["b"]}})", R"({"b":1})", R"({"a":1})", "dependentRequired"},
      {R"({"dependentSchemas":{"a":{"minProperties":2}}})", R"({"b":1})", R"({"a":1})", "minProperties"},
      {R"({"anyOf":[{"properties":{"a":true}},{"properties":{"b":{"type":"null"}}}],"unevaluatedProperties":false})",
       R"({"a":1,"b":null})", R"({"a":1,"b":1})", "unevaluatedProperties/b"},
  });
}

TEST(SchemaKeywords, Combinators) {
  expect_all({
      {R"({"allOf":[{"minimum":1},{"maximum":2}]})", "2", "3", "maximum"},
      {R"({"anyOf":[{"minimum":5},{"maximum":2}]})", "2", "3", "anyOf"},
      {R"({"oneOf":[{"minimum":5},{"maximum":2}]})", "2", "3", "oneOf"},
      {R"({"oneOf":[{"minimum":1},{"maximum":2}]})", "3", "2", "oneOf"},
      {R"({"not":{"type":"null"}})", "1", "null", "not"},
      {R"({"if":{"minimum":0},"then":{"maximum":1}})", "-5", "5", "maximum"},
      {R"({"if":{"minimum":0},"else":false})", "5", "-5", "false"},
  });
}

TEST(SchemaKeywords, References) {
  const Options options{
      .documents = {
          {"https://example.com/list",
           R"({"items":{"$dynamicRef":"#item"},"$defs":{"i":{"$dynamicAnchor":"item"}}})"},
          {"https://example.com/meta",
           R"({"$vocabulary":{"https://json-schema.org/draft/2020-12/vocab/applicator":true}})"},
      }};
  expect_all(
      {
          {R"({"type":"array","items":{"$ref":"#"}})", "[[[]]]", "[[],[1]]", "type/1/0"},
          {R"({"$ref":"#/$defs/a~1b%20c","$defs":{"a/b c":{"type":"null"}}})", "null", "1", "type"},
          {R"({"$ref":"#/$defs/Page[100%]","$defs":{"Page[100%]":{"type":"null"}}})", "null", "1", "type"},
          {R"({"$ref":"#n","minimum":1,"$defs":{"a":{"$anchor":"n","type":"number"}}})", "1", "0", "minimum"},
          {R"({"$id":"https://example.com/a/b","$ref":"../c","$defs":{"c":{"$id":"/c","type":"null"}}})",
           "null", "1", "type"},
          {R"({"$ref":"https://example.com/list","$defs":{"i":{"$dynamicAnchor":"item","type":"null"}}})",
           "[null]", "[1]", "type/0"},
          {R"({"$schema":"https://example.com/meta","minItems":5,"items":false})", "[]", "[1]", "items/0"},
      },
      options);
}

TEST(SchemaKeywords, OlderSpellingsKeepTheirMeaning) {
  expect_all({
      {R"({"items":[{"type":"null"}],"additionalItems":false})", "[null]", "[null,1]", "additionalItems/1"},
      {R"({"minimum":0,"exclusiveMinimum":true})", "1", "0", "exclusiveMinimum"},
      {R"({"maximum":0,"exclusiveMaximum":false})", "0", "1", "maximum"},
      {R"({"dependencies":{"a":["b"],"c":false}})", R"({"b":1})", R"({"a":1})", "dependencies"},
      {R"({"type":"string","enum":["a"],"nullable":true})", "null", "1", "type"},
      {R"({"allOf":[{"type":"string"}],"nullable":true})", "null", "1", "type"},
      {R"({"type":"OBJECT","properties":[],"required":null})", "{}", "[]", "type"},
      {R"({"items":{"$id":"Pasted","$ref":"#/$defs/a"},"$defs":{"a":{"const":1}}})", "[1]", "[2]", "const/0"},
      {R"({"$schema":"http://json-schema.org/draft-07/schema#","$ref":"#/definitions/a","minimum":5,"definitions":{"a":{"minimum":1}}})",
       "1", "0", "minimum"},
      {R"({"$schema":"https://json-schema.org/draft-07/schema","prefixItems":[true],"items":false})", "[1]",
       "[1,2]", "items/1"},
      {R"({"$schema":"http://json-schema.org/draft-04/schema#","items":{"$ref":"#n"},"definitions":{"a":{"id":"#n","type":"null"}}})",
       "[null]", "[1]", "type/0"},
      {R"({"$schema":"https://json-schema.org/draft/2019-09/schema","$recursiveAnchor":true,"maxItems":1,"$ref":"tree",
           "$defs":{"t":{"$id":"tree","$recursiveAnchor":true,"items":{"$recursiveRef":"#"}}}})",
       "[[1]]", "[[1,2]]", "maxItems/0"},
  });
}

TEST(SchemaViolation, AUnionReportsTheBranchThatWasMeant) {
  const std::string_view pets =
      R"({"oneOf":[{"$ref":"#/$defs/cat"},{"$ref":"#/$defs/dog"},{"type":"null"}],"$defs":{
    "cat":{"type":"object","properties":{"age":{"type":"string"},"kind":{"const":"cat"}}},
    "dog":{"type":"object","properties":{"age":{"minimum":0},"kind":{"enum":["dog"]}},"required":["age"]}}})";
  EXPECT_EQ(verdict(pets, R"({"age":-1,"kind":"dog"})"), "minimum/age");
  EXPECT_EQ(verdict(pets, R"({"kind":"dog"})"), "required");
  EXPECT_EQ(verdict(pets, R"({"kind":"fish"})"), "oneOf");
  EXPECT_EQ(judge(pets, "1")->message, "must be of type object or null");
  EXPECT_EQ(verdict(R"({"anyOf":[{"properties":{"a":{"const":1}},"type":"object"},{"type":"null"}]})",
                    R"({"a":2})"),
            "const/a");
  EXPECT_EQ(verdict(R"({"anyOf":[{"properties":{"f":true},"additionalProperties":false},
                                 {"properties":{"g":{"type":"null"}},"additionalProperties":false}]})",
                    R"({"g":1})"),
            "type/g");
}

TEST(SchemaViolation, SaysWhatTheSchemaAsksAndNotWhatTheInstanceHolds) {
  EXPECT_EQ(judge(R"({"required":["a","b"]})", R"({"a":"secret"})"),
            (Violation{"", "required", "missing_required_field", R"(must have the field "b")"}));
  EXPECT_EQ(judge(R"({"items":{"enum":[ "a b", 2 ]}})", R"(["secret"])"),
            (Violation{"/0", "enum", "invalid_enum", R"(must be one of ["a b",2])"}));
  EXPECT_EQ(judge(R"({"type":"integer"})", "0.5"),
            (Violation{"", "type", "invalid_type", "must be of type integer"}));
  EXPECT_EQ(judge(R"({"minimum":2,"exclusiveMinimum":true})", "2")->message, "must be greater than 2");
  EXPECT_THAT(judge(R"({"const":")" + repeat("é", 5000, "") + "\"}", "1")->message,
              testing::AllOf(testing::SizeIs(testing::Lt(256)), testing::EndsWith("é...")));
}

}  // namespace
}  // namespace holdfast::schema

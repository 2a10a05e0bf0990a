#include <gtest/gtest.h>

#include "core/json/writer.hpp"
#include "tests/core/schema/judge.hpp"

namespace holdfast::schema {
namespace {

std::string json_text(std::string_view text) {
  Buffer out;
  json::Writer(out).value(text);
  return std::string(out.view());
}

using Texts = std::initializer_list<std::string_view>;

void expect_sorts(std::string_view keyword, std::string_view operand, Texts valid, Texts invalid) {
  const std::string schema = fmt::format(R"({{"{}":{}}})", keyword, json_text(operand));
  ASSERT_EQ(refusal(schema), "ok") << operand;
  for (const std::string_view text : valid)
    EXPECT_EQ(verdict(schema, json_text(text)), "ok") << operand << " " << text;
  for (const std::string_view text : invalid)
    EXPECT_EQ(verdict(schema, json_text(text)), keyword) << operand << " " << text;
}

/// An empty look-ahead changes no meaning, but sends the pattern to the other engine.
void expect_pattern(const std::string& pattern, Texts matching, Texts others) {
  expect_sorts("pattern", pattern, matching, others);
  expect_sorts("pattern", pattern + "(?=)", matching, others);
}

TEST(SchemaPattern, BothEnginesFollowEcma) {
  expect_pattern(R"(^\d\w$)", {"1_"}, {"٣a", "1é", "1a\n"});
  expect_pattern(R"(^\s[\s]$)", {"\v\uFEFF", "\u00a0\u2028"}, {"\u0085 ", " \u200b"});
  expect_pattern(R"(^\S[\S]$)", {"a😀", "\u200b\u200b"}, {"a\u3000", "\u00a0a"});
  expect_pattern("^.$", {"😀", "\v"}, {"\n", "\r", "\u2029", ""});
  expect_pattern("^[^]$|x[]", {"\n"}, {"xx", "x]"});
  expect_pattern(R"(^\u00e9\ud83d\ude00+\u{1F432}$)", {"é😀😀🐲"}, {"é🐲"});
  expect_pattern(R"(^[^\ud800-\udfff]\cJ\v[\b]\x41$)", {"a\n\v\bA"}, {"a\n\n\bA"});
  expect_pattern(R"(^\p{Letter}\P{gc=Lu}[\p{Nd}]$)", {"éa٣"}, {"éA1", "1a1"});
  expect_pattern(R"(^\p{Script=Greek}$)", {"λ"}, {"l"});
  expect_pattern(R"(^[\w-.][a-\d][[][+--][:a:]$)", {"--[,:", ".5[-a"}, {",a[,a", "ab[,a"});
  expect_pattern(R"(^[α-ω-]\/\-\e\é$)", {"β/-eé", "-/-eé"}, {"a/-eé"});
  expect_pattern(R"(^(?<year>\d{4})$)", {"2024"}, {"24"});
  expect_pattern("^a{1001}$|^b{,2}$", {repeat("a", 1001, ""), "b{,2}"}, {"a", "b"});
}

TEST(SchemaPattern, LooksAroundAndRefersBack) {
  expect_pattern(R"(^(?!0)(?=.*\d).+(?<!x)$)", {"a1"}, {"01", "ab", "1x"});
  expect_pattern(R"(^(a)?(?<q>["'])b\k<q>\1$)", {"a'b'a", "'b'"}, {"'b\"", "a'b'"});
}

TEST(SchemaPattern, SpellingsOfOtherLanguagesKeepTheirMeaning) {
  expect_pattern(R"((?is)\A(?P<x>a).[[:digit:]]\Z)", {"A\n1"}, {"A\n1\n", "ba.1"});
}

TEST(SchemaPattern, RefusesBadSyntax) {
  for (const std::string_view pattern :
       {"(", "[a", "[a-", "a\\", "*a", "[z-a]", "\\p{Nope}", "\\2", "(*FAIL)"}) {
    EXPECT_EQ(refusal(R"({"pattern":)" + json_text(pattern) + "}"), "pattern at /pattern") << pattern;
  }
}

TEST(SchemaFormat, DatesAndTimes) {
  expect_sorts("format", "date", {"2024-02-29", "2000-02-29"},
               {"2023-02-29", "1900-02-29", "2024-1-01", "2024-13-01", ""});
  expect_sorts("format", "time", {"09:05:00Z", "09:05:00.25-03:30", "00:59:60+01:00"},
               {"09:05:00", "09:05:00.Z", "24:00:00Z", "12:00:60Z"});
  expect_sorts("format", "date-time", {"2024-05-01T09:05:00Z", "2024-05-01t09:05:00z"},
               {"2024-05-01 09:05:00Z", "2024-05-01T", "2024-05-01"});
  expect_sorts("format", "duration", {"P3W", "P1Y1M", "PT90S", "P2DT3H4M"},
               {"P", "P2DT", "P3H", "P1M1Y", "P1W2D", "P5"});
}

TEST(SchemaFormat, NamesAndAddresses) {
  expect_sorts("format", "email",
               {"a.b+c@example.org", R"("a \"@"@example.org)", "a@[10.0.0.1]", "a@[IPv6:fe80::1]"},
               {"a", "a@", "a..b@example.org", "a b@example.org", "a@[10.0.0]", R"("a\"@example.org)"});
  expect_sorts("format", "hostname", {"a-1.example", "xn--bcher-kva.example", "XN--BCHER-KVA"},
               {"", "-a", "a..b", "a_b", "xn--a", repeat("a", 64, "")});
  expect_sorts("format", "ipv4", {"10.0.0.255"},
               {"10.0.0.256", "10.0.0", "010.0.0.1", std::string_view("1.1.1.1\0", 8)});
  expect_sorts("format", "ipv6", {"fe80::1", "::10.0.0.1"}, {"fe80:::1", "10.0.0.1", repeat("1", 99, ":")});
  expect_sorts("format", "uuid", {"123e4567-E89B-12d3-a456-426614174000"},
               {"123e4567e89b12d3a456426614174000", "g23e4567-e89b-12d3-a456-426614174000"});
  expect_sorts(
      "format", "uri",
      {"https://u:p@example.org:8/a%20b?c=/d#e", "urn:a:b", "file:///a", "http://10.0.0.1.example.com/",
       "http://[::1]:80", "http://[v1.a]"},
      {"/a", "example.org", "http://a b", "http://a:b/", "http://[::1]a", "http://[1]", "http://a/%2"});
}

}  // namespace
}  // namespace holdfast::schema

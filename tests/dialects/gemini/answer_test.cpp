#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/dialects/gemini/fixtures.hpp"

namespace holdfast::test::gemini {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::string usage(const std::string& counts) {
  return R"(,"usageMetadata":{)" + counts + "}";
}

/// Each answer goes to a Chat client and to a Responses client.
class GeminiAnswer : public testing::TestWithParam<Api> {
 protected:
  static Passage asking(bool stream) {
    return link_for(GetParam(),
                    GetParam() == Api::chat
                        ? chat_request(kChatTools + (stream ? kStreamed : ""))
                        : responses_request(kResponsesTools + (stream ? R"(,"stream":true)" : "")));
  }
  static Relayed streamed(const std::vector<std::string>& chunks) {
    return relay_checked(asking(true), stream_of(chunks));
  }
  static Relayed whole(const std::string& body, int status = 200) {
    return relay_checked(asking(false), body, status);
  }
};

TEST_P(GeminiAnswer, StopInTheChunkAfterACallMeansToolCalls) {
  const Seen seen = streamed({candidate(call_part("Oslo")), candidate(text_part(""), "STOP")}).seen;
  EXPECT_THAT(seen.calls, ElementsAre(SeenCall{"weather", R"({"city":"Oslo"})"}));
  EXPECT_EQ(seen.ending, "tool_calls");
}

TEST_P(GeminiAnswer, ParallelCallsWithoutIdsGetDistinctOnes) {
  const Seen seen = streamed({candidate(call_part("Oslo") + "," + call_part("Rome"), "STOP")}).seen;
  ASSERT_EQ(seen.calls.size(), 2U);
  EXPECT_EQ(seen.calls[1].arguments, R"({"city":"Rome"})");
  EXPECT_NE(seen.call_ids[0], seen.call_ids[1]);
}

TEST_P(GeminiAnswer, ArgumentsLoseTheirIndentationButNoDigit) {
  const Seen seen = whole(candidate(R"({"functionCall":{"id":"a1","name":"mail","args":{
      "to": [ 18446744073709551616, 1e20, "a \"b\"" ] }}},{"functionCall":{"name":"mail"}})",
                                    "STOP"))
                        .seen;
  EXPECT_THAT(seen.calls, ElementsAre(SeenCall{"mail", R"({"to":[18446744073709551616,1e20,"a \"b\""]})"},
                                      SeenCall{"mail", "{}"}));
  EXPECT_EQ(seen.call_ids[0], "a1");
}

TEST_P(GeminiAnswer, CutsAndBlocksAreDelivered) {
  EXPECT_EQ(whole(R"({"candidates":[{"content":{"role":"model"},"finishReason":"MAX_TOKENS"}]})").seen.ending,
            "length");
  EXPECT_EQ(streamed({candidate(text_part("So")), candidate(text_part("", "sig"), "MAX_TOKENS")}).seen.ending,
            "length");
  for (const char* reason : {"SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"}) {
    EXPECT_EQ(whole(candidate("", reason)).seen.ending, "content_filter") << reason;
  }
  EXPECT_EQ(streamed({R"({"promptFeedback":{"blockReason":"OTHER"}})"}).seen.ending, "content_filter");
}

TEST_P(GeminiAnswer, AFailedGenerationIsAnErrorWithoutItsCall) {
  for (const char* reason : {"MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "OTHER", "SOMETHING_NEW"}) {
    const Relayed relayed = streamed({candidate(call_part("Oslo"), reason)});
    EXPECT_EQ(relayed.seen.error_code, reason);
    EXPECT_THAT(relayed.bytes, Not(HasSubstr("Oslo")));
  }
}

TEST_P(GeminiAnswer, AStreamWithoutAReasonIsCutButABodyIsWhole) {
  EXPECT_EQ(streamed({candidate(text_part("So"))}).seen.error_code, "upstream_stream_cut");
  EXPECT_EQ(whole(candidate(text_part("So"))).seen.ending, "stop");
  EXPECT_EQ(whole("{}").seen.error_code, "upstream_error");
}

TEST_P(GeminiAnswer, ReadsTheArrayFormOfAStream) {
  const std::string first = "[" + candidate(text_part("It ")) + ",\r\n";
  EXPECT_EQ(relay_checked(asking(true), first + candidate(text_part("rains"), "STOP") + "]").seen.text,
            "It rains");
  EXPECT_EQ(whole(first + R"({"error":{"code":503,"status":"UNAVAILABLE"}}])").seen.error_code,
            "UNAVAILABLE");
  EXPECT_EQ(whole(first).seen.ending, "error");
}

TEST_P(GeminiAnswer, ThoughtsAreReasoningEvenBetweenChunksThatLookAlike) {
  const auto marked = [](const char* text, bool thought) {
    return candidate(fmt::format(R"({{"text":"{}","thought":{}}})", text, thought));
  };
  const Seen seen = streamed({marked("a", true), marked("b", true), marked("c", false), marked("d", false),
                              candidate(text_part("e"), "STOP")})
                        .seen;
  EXPECT_EQ(seen.reasoning, "ab");
  EXPECT_EQ(seen.text, "cde");
}

TEST_P(GeminiAnswer, ThoughtsAndToolUseTokensAreCountedOnce) {
  const std::string counts =
      usage(R"("promptTokenCount":100,"cachedContentTokenCount":60,"toolUsePromptTokenCount":7,)"
            R"("candidatesTokenCount":5,"thoughtsTokenCount":20,"totalTokenCount":132)");
  EXPECT_EQ(whole(candidate(text_part("Hi"), "STOP", counts)).seen.usage, (SeenUsage{107, 25, 60, 20}));
}

TEST_P(GeminiAnswer, TheLastRunningTotalStands) {
  std::vector<std::string> chunks;
  for (int count = 7; count <= 12; ++count) {
    chunks.push_back(candidate(
        text_part("x"), "", usage(fmt::format(R"("promptTokenCount":55,"candidatesTokenCount":{})", count))));
  }
  chunks.push_back(candidate("", "STOP", usage(R"("trafficType":"ON_DEMAND")")));
  const Seen seen = streamed(chunks).seen;
  EXPECT_EQ(seen.text, "xxxxxx");
  EXPECT_EQ(seen.usage, (SeenUsage{55, 12}));

  chunks.emplace_back(R"({"usageMetadata":{"promptTokenCount":257,"candidatesTokenCount":13}})");
  EXPECT_EQ(streamed(chunks).seen.usage, (SeenUsage{257, 13}));
}

TEST_P(GeminiAnswer, GeneratedMediaIsAnError) {
  const Relayed relayed =
      whole(candidate(R"({"inlineData":{"mimeType":"image/png","data":"AAAA"}})", "STOP"));
  ASSERT_TRUE(relayed.failure);
  EXPECT_THAT(relayed.failure->message, HasSubstr("image/png"));
}

TEST_P(GeminiAnswer, AnErrorGivesItsStatusAsTheCodeAndItsDelay) {
  for (const auto& [delay, milliseconds] :
       {std::pair("48s", 48000), {"0.25s", 250}, {"3.000s", 3000}, {"soon", -1}}) {
    const std::string body = R"({"error":{"code":429,"message":"Quota","status":"RESOURCE_EXHAUSTED",)"
                             R"("details":[{"links":[]},{"retryDelay":)" +
                             json_text(delay) + "}]}}";
    const Failure failure = whole(body, 429).failure.value();
    EXPECT_EQ(failure.code_name(), "RESOURCE_EXHAUSTED");
    EXPECT_EQ(failure.retry_after.value_or(std::chrono::milliseconds(-1)).count(), milliseconds);
  }
}

INSTANTIATE_TEST_SUITE_P(Clients, GeminiAnswer, testing::Values(Api::chat, Api::responses),
                         [](const auto& instance) { return std::string(name_of(instance.param)); });

}  // namespace
}  // namespace holdfast::test::gemini

#include <gmock/gmock.h>

#include "tests/dialects/gemini/fixtures.hpp"

namespace holdfast::test::gemini {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const std::string kSkip = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=";

/// An answer goes to a client, which returns it as it came.
class GeminiSignature : public testing::TestWithParam<Api> {
 protected:
  static std::string next_request(const std::vector<std::string>& chunks) {
    const bool is_chat = GetParam() == Api::chat;
    const std::string request = is_chat ? chat_request(kChatTools) : responses_request(kResponsesTools);
    const std::string answer = relay_checked(link_for(GetParam(), request), stream_of(chunks)).bytes;
    if (!is_chat) return R"({"model":"m","input":)" + json_at(answer, "output") + "}";
    return R"({"model":"m","messages":[)" + json_at(answer, "choices/0/message") + "]}";
  }

  /// The parts of the model's turn, each as its text or city and its signature.
  static std::vector<std::string> parts_in(const Translated& sent) {
    std::vector<std::string> parts;
    for (std::string part;
         !(part = json_at(sent.body, "contents/0/parts/" + std::to_string(parts.size()))).empty();) {
      parts.push_back(json_at(part, "text") + json_at(part, "functionCall/args/city") +
                      json_at(part, "thoughtSignature"));
      std::erase(parts.back(), '"');
    }
    return parts;
  }

  static std::vector<std::string> replayed(const std::vector<std::string>& chunks) {
    const Translated sent = translate(link_for(GetParam(), next_request(chunks))).value();
    EXPECT_THAT(sent.left_out, Not(testing::Contains("reasoning_state")));
    return parts_in(sent);
  }
};

TEST_P(GeminiSignature, GoesBackOnTheFirstOfParallelCallsOnly) {
  EXPECT_THAT(replayed({candidate(R"({"text":"Hm","thought":true})"), candidate(text_part("Wait")),
                        candidate(call_part("Oslo", "+/A=") + "," + call_part("Rome"), "STOP")}),
              ElementsAre("Wait", "Oslo+/A=", "Rome"));
}

TEST_P(GeminiSignature, StaysWithALaterCall) {
  EXPECT_THAT(replayed({candidate(call_part("Oslo") + "," + call_part("Rome", "+1"), "STOP")}),
              ElementsAre("Oslo", "Rome+1"));
}

TEST_P(GeminiSignature, StaysWithItsText) {
  EXPECT_THAT(replayed({candidate(text_part("Wait", "+1") + "," + call_part("Oslo", "+2"), "STOP")}),
              ElementsAre("Wait+1", "Oslo+2"));
}

TEST_P(GeminiSignature, DoesNotSplitATextThatIsSignedMidway) {
  EXPECT_THAT(replayed({candidate(text_part("It ")), candidate(text_part("rains", "+1")),
                        candidate(text_part("."), "STOP")}),
              ElementsAre("It rains.+1"));
}

TEST_P(GeminiSignature, KeepsAnEmptyPartOfItsOwn) {
  EXPECT_THAT(replayed({candidate(text_part("Rain")), candidate(text_part("", "+1"), "STOP")}),
              ElementsAre("Rain", "+1"));
  EXPECT_THAT(replayed({candidate(R"({"text":"Hm","thought":true,"thoughtSignature":"+1"})"),
                        candidate(text_part("Rain"), "STOP")}),
              ElementsAre("Hm+1", "Rain"));
}

TEST_P(GeminiSignature, AnotherProvidersIsDroppedAndListed) {
  Passage other = link_for(
      GetParam(), next_request({candidate(call_part("Oslo", "+1") + "," + call_part("Rome"), "STOP")}));
  other.issuer = 2;
  const Translated sent = translate(other).value();
  EXPECT_THAT(parts_in(sent), ElementsAre("Oslo" + kSkip, "Rome"));
  EXPECT_THAT(sent.left_out, testing::Contains("reasoning_state"));
}

TEST_P(GeminiSignature, IsNotMovedToAnotherFunction) {
  std::string request = next_request({candidate(call_part("Oslo", "+1"), "STOP")});
  request.replace(request.find("weather"), 7, "mail");
  const Translated sent = translate(link_for(GetParam(), request)).value();
  EXPECT_THAT(parts_in(sent), ElementsAre("Oslo" + kSkip));
  EXPECT_THAT(sent.left_out, testing::Contains("reasoning_state"));
}

TEST_P(GeminiSignature, AnEarlyModelNeedsNoStandIn) {
  const std::string request = next_request({candidate(call_part("Oslo"), "STOP")});
  EXPECT_THAT(parts_in(translate(link_for(GetParam(), request, "gemini-2.5-flash")).value()),
              ElementsAre("Oslo"));
}

INSTANTIATE_TEST_SUITE_P(Clients, GeminiSignature, testing::Values(Api::chat, Api::responses),
                         [](const auto& instance) { return std::string(name_of(instance.param)); });

TEST(GeminiSignatureForMessages, OnTextIsSentOnlyToAClientThatAskedForThinking) {
  const auto answer = [](const std::string& more) {
    const std::string request =
        R"({"model":"m","max_tokens":4000,"messages":[{"role":"user","content":"Hi"}])" + more + "}";
    return relay_checked(link_for(Api::messages, request), candidate(text_part("Rain", "+1"), "STOP")).bytes;
  };
  EXPECT_THAT(answer(""), Not(HasSubstr("holdfast.1.")));
  EXPECT_THAT(answer(R"(,"thinking":{"type":"enabled","budget_tokens":2000})"), HasSubstr("holdfast.1."));
}

}  // namespace
}  // namespace holdfast::test::gemini

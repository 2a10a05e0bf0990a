#include "dialects/reasoning_state.hpp"

#include <gmock/gmock.h>

#include "tests/support/wire.hpp"

namespace holdfast::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

const std::string kEncrypted =
    R"({"status":"completed","output":[{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"gAAA+/="},)"
    R"({"type":"message","content":[{"type":"output_text","text":"Hi"}]}]})";

std::string responses_turn(const std::string& output) {
  return R"({"model":"m","store":false,"input":)" + output + "}";
}

TEST(ReasoningState, GoesThroughAChatClientBackToItsIssuerOnly) {
  const std::string message = json_at(
      relay_checked({Api::chat, chat_request(), Api::responses}, kEncrypted).bytes, "choices/0/message");
  Passage next{Api::chat, R"({"model":"m","messages":[)" + message + "]}", Api::responses};
  const Translated own = translate(next).value();
  EXPECT_EQ(json_at(own.body, "input/0"),
            R"({"type":"reasoning","summary":[],"encrypted_content":"gAAA+/="})");
  EXPECT_THAT(own.left_out, IsEmpty());

  next.issuer = 2;
  for (const Api upstream : {Api::responses, Api::chat}) {
    next.upstream = upstream;
    const Translated foreign = translate(next).value();
    EXPECT_THAT(foreign.body, Not(HasSubstr("reasoning")));
    EXPECT_THAT(foreign.left_out, ElementsAre("reasoning_state"));
  }
}

TEST(ReasoningState, DetailsStreamedInPiecesGoThroughAResponsesClient) {
  const auto piece = [](const std::string& text, const std::string& signature) {
    return chunk(R"({"reasoning":")" + text +
                 R"(","reasoning_details":[{"type":"reasoning.text","index":0,"text":")" + text +
                 R"(","signature":")" + signature + R"("}]})");
  };
  const Relayed relayed = relay_checked(
      {Api::responses, responses_request(kResponsesTools), Api::chat, Kind::openrouter},
      stream_of({piece("H", ""), piece("m", ""), piece("", "sig"), call_chunk(0, "mail", "{}"), kDone}));
  const std::string next = translate({Api::responses, responses_turn(json_at(relayed.bytes, "output")),
                                      Api::chat, Kind::openrouter})
                               ->body;
  EXPECT_EQ(json_at(next, "messages/0/reasoning_details"),
            R"([{"type":"reasoning.text","index":0,"signature":"sig","text":"Hm"}])");
}

TEST(ReasoningState, BetweenEqualApisOnlyALaterProvidersIsSealed) {
  const auto output = [](std::uint32_t issuer) {
    return json_at(
        relay_checked({Api::responses, responses_request(), Api::responses, Kind::openai, "m", issuer},
                      kEncrypted)
            .bytes,
        "output");
  };
  const auto sent = [](const std::string& items, std::uint32_t issuer) {
    return json_at(
        translate({Api::responses, responses_turn(items), Api::responses, Kind::openai, "m", issuer})->body,
        "input/0");
  };
  const std::string original =
      R"({"id":"rs_1","type":"reasoning","summary":[],"encrypted_content":"gAAA+/="})";
  EXPECT_EQ(json_at(output(1), "0/encrypted_content"), R"("gAAA+/=")");
  EXPECT_EQ(sent(output(1), 1), original);
  EXPECT_EQ(sent(output(2), 2), original);
  EXPECT_EQ(json_at(sent(output(1), 2), "type"), R"("message")");
  EXPECT_EQ(json_at(sent(output(2), 1), "type"), R"("message")");
}

TEST(ReasoningState, OpenAiIsNotSentReasoningThatWeMadeForAnotherLink) {
  const Relayed relayed = relay({Api::responses, responses_request()},
                                stream_of({chunk(R"({"reasoning":"Hm"})"), text_chunk("Hi"), kDone}));
  const Translated next =
      translate({Api::responses, responses_turn(json_at(relayed.bytes, "output")), Api::responses}).value();
  EXPECT_EQ(json_at(next.body, "input/0/type"), R"("message")");
  EXPECT_THAT(next.left_out, ElementsAre("reasoning_text"));
}

// Clients keep these in their transcripts.
TEST(ReasoningState, Version1Opens) {
  json::Document document;
  const Target target{.api = Api::responses, .issuer = issuer_named("openai")};
  EXPECT_EQ(seal_state(R"({"a":"??"})", target), "holdfast.1.1bdb200d.responses.eyJhIjoiPz8ifQ==");
  EXPECT_EQ(
      open_state(json::String("holdfast.1.1bdb200d.responses.eyJhIjoiPz8ifQ\\u003d\\u003d"), target, document)
          .raw(),
      R"({"a":"??"})");
  for (const char* damaged : {"holdfast.1.", "holdfast.1.1bdb200d.responses.",
                              "holdfast.1.1bdb200d.responses.eyJh", "holdfast.1.1bdb200d.responses.!"}) {
    EXPECT_FALSE(open_state(json::String(damaged), target, document).exists()) << damaged;
  }
}

}  // namespace
}  // namespace holdfast::test

#include <gmock/gmock.h>

#include "tests/dialects/messages/wire.hpp"

namespace holdfast::test::anthropic {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

const std::string kThought = R"({"type":"thinking","thinking":"Hm,\nmail","signature":"c2/n+=="})";
const std::string kRedacted = R"({"type":"redacted_thinking","data":"ZGF0YQ=="})";
const std::string kTurn = kThought + "," + kRedacted + "," + call("mail");
const std::string kStreamedTurn =
    stream_of({start(), open(0, R"({"type":"thinking","thinking":"","signature":""})"),
               delta(0, R"("type":"thinking_delta","thinking":"Hm,")"),
               delta(0, R"("type":"thinking_delta","thinking":"\nmail")"),
               delta(0, R"("type":"signature_delta","signature":"c2/n+==")"), close(0), open(1, kRedacted),
               close(1), open(2, call("mail")), close(2), ending("tool_use"), kStop});
const std::string kEnabled = R"(,"thinking":{"type":"enabled","budget_tokens":1024})";

std::string tool_loop(const std::string& content, const std::string& more = "") {
  return conversation(
      R"({"role":"user","content":"Hi"},{"role":"assistant","content":)" + content +
          R"(},{"role":"user","content":[{"type":"tool_result","tool_use_id":"toolu_mail","content":"Sent"}]})",
      kTools + kEnabled + more);
}

/// The client's next request, after an answer with `kTurn` from provider 2.
Passage next_turn(Api client) {
  const std::string first = client == Api::chat        ? chat_request(kChatTools)
                            : client == Api::responses ? responses_request(kResponsesTools)
                                                       : request(kTools);
  Passage passage = to_claude(client, first);
  passage.issuer = 2;
  const std::string answer = relay_checked(passage, kStreamedTurn).bytes;
  EXPECT_EQ(answer, relay_checked(passage, message(kTurn, "tool_use")).bytes);
  if (client == Api::chat) {
    passage.request =
        conversation(R"({"role":"user","content":"Hi"},)" + json_at(answer, "choices/0/message") +
                         R"(,{"role":"tool","tool_call_id":"toolu_mail","content":"Sent"})",
                     kChatTools + R"(,"reasoning_effort":"low")");
  } else if (client == Api::responses) {
    const std::string output = json_at(answer, "output");
    passage.request =
        R"({"model":"m","reasoning":{"effort":"low"},"input":[{"role":"user","content":"Hi"},)" +
        output.substr(1, output.size() - 2) +
        R"(,{"type":"function_call_output","call_id":"toolu_mail","output":"Sent"}])" + kResponsesTools + "}";
  } else {
    passage.request = tool_loop(json_at(answer, "content"));
  }
  return passage;
}

TEST(MessagesThinking, ReturnsUnchangedToItsIssuerThroughEveryClientApi) {
  for (const Api client : kClientApis) {
    const Translated sent = translate(next_turn(client)).value();
    EXPECT_EQ(json_at(sent.body, "messages/1/content"), "[" + kTurn + "]") << name_of(client);
    EXPECT_EQ(json_at(sent.body, "thinking/type"), R"("enabled")");
    EXPECT_THAT(sent.left_out, IsEmpty());
  }
}

TEST(MessagesThinking, IsDroppedAndTurnedOffForAnotherProvider) {
  for (const Api client : kClientApis) {
    Passage passage = next_turn(client);
    passage.issuer = 1;
    const Translated sent = translate(passage).value();
    EXPECT_EQ(json_at(sent.body, "messages/1/content"), "[" + call("mail") + "]") << name_of(client);
    EXPECT_EQ(json_at(sent.body, "thinking"), "");
    EXPECT_THAT(sent.left_out, Contains("reasoning_state"));
  }
}

TEST(MessagesThinking, NeedsNoSealWhereOneProviderOwnsIt) {
  Passage passage = to_claude(Api::messages, request(kTools));
  const std::string content = json_at(relay_checked(passage, kStreamedTurn).bytes, "content");
  EXPECT_EQ(content, "[" + kTurn + "]");
  passage.request = request(kTools + kStream);
  EXPECT_THAT(relay_checked(passage, kStreamedTurn).bytes,
              HasSubstr(R"({"type":"signature_delta","signature":"c2/n+=="})"));
  passage.request = tool_loop(content);
  EXPECT_EQ(json_at(translate(passage).value().body, "messages"), json_at(passage.request, "messages"));
  passage.issuer = 2;
  EXPECT_THAT(translate(passage).value().body, Not(HasSubstr("thinking")));
}

TEST(MessagesThinking, UnsignedGoesOnlyToServersThatDoNotSign) {
  const std::string unsigned_turn =
      R"([{"type":"thinking","thinking":"Hm","signature":""},)" + call("mail") + "]";
  Passage passage = to_claude(
      Api::messages,
      tool_loop(
          unsigned_turn,
          R"(,"context_management":{"edits":[{"type":"clear_thinking_20251015"},{"type":"compact_20260112"}]})"));
  const Translated sent = translate(passage).value();
  EXPECT_THAT(sent.body, Not(HasSubstr("thinking")));
  EXPECT_EQ(json_at(sent.body, "context_management"), R"({"edits":[{"type":"compact_20260112"}]})");
  EXPECT_THAT(sent.left_out, testing::ElementsAre("messages[].reasoning", "thinking"));
  passage.kind = Kind::ollama;
  EXPECT_EQ(json_at(translate(passage).value().body, "messages/1/content"), unsigned_turn);
}

TEST(MessagesThinking, StaysOnWhenOnlyAFinishedTurnLosesIt) {
  const std::string body = conversation(
      R"({"role":"user","content":"A"},{"role":"assistant","content":[{"type":"thinking","thinking":"Hm"}]},{"role":"user","content":"B"})",
      kEnabled);
  const std::string sent = translate(to_claude(Api::messages, body)).value().body;
  EXPECT_EQ(json_at(sent, "messages"), R"([{"role":"user","content":"A"},{"role":"user","content":"B"}])");
  EXPECT_EQ(json_at(sent, "thinking/type"), R"("enabled")");
}

TEST(MessagesThinking, AnotherApisStateTravelsAsTheSignature) {
  const std::string reply =
      R"({"status":"completed","output":[{"type":"reasoning","summary":[],"encrypted_content":"gAAA"},)"
      R"({"type":"function_call","call_id":"toolu_mail","name":"mail","arguments":"{}"}]})";
  const std::string content =
      json_at(relay_checked({Api::messages, request(kTools), Api::responses}, reply).bytes, "content");
  EXPECT_THAT(relay_checked({Api::messages, request(kTools + kStream), Api::responses}, reply).bytes,
              HasSubstr(json_at(content, "0/signature")));
  EXPECT_EQ(json_at(translate({Api::messages, tool_loop(content), Api::responses}).value().body,
                    "input/1/encrypted_content"),
            R"("gAAA")");
}

}  // namespace
}  // namespace holdfast::test::anthropic

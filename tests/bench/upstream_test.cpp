#include "bench/upstream/upstream.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "core/json/document.hpp"
#include "tests/support/client.hpp"

namespace holdfast::bench {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;

constexpr std::string_view kTools = R"("tools":[
  {"type":"function","function":{"name":"weather","parameters":{"type":"object","properties":{"days":{"type":"integer"}}}}},
  {"type":"function","function":{"name":"email","parameters":{"type":"object"}}}])";

class UpstreamTest : public testing::Test {
 protected:
  Response ask(std::string_view path, std::string_view model, std::string_view more) {
    return client.post(path, fmt::format(R"({{"model":"{}",{}}})", model, more));
  }
  json::Value parse(std::string_view text) { return document.parse_copy(text).value(); }
  json::Value chat_message(std::string_view model, std::string_view more) {
    return parse(ask("/chat/completions", model, more).body)["choices"].at(0)["message"];
  }

  Upstream upstream{{.tokens = 20, .silence = 1ms}};
  test::Client client{upstream.base_url()};
  json::Document document;
};

TEST_F(UpstreamTest, ChatStreamHasAnEventPerTokenAndUsageOnlyWhenAsked) {
  const auto events = test::data_lines(
      ask("/chat/completions", "gpt-4.1", R"("stream":true,"stream_options":{"include_usage":true})").body);
  ASSERT_EQ(events.size(), 24U);
  EXPECT_EQ(parse(events[21])["choices"].at(0)["finish_reason"], "stop");
  EXPECT_EQ(parse(events[22])["usage"]["completion_tokens"].integer(), 20);
  EXPECT_EQ(events[23], "[DONE]");
  EXPECT_THAT(ask("/chat/completions", "gpt-4.1", R"("stream":true)").body, Not(HasSubstr("usage")));
}

TEST_F(UpstreamTest, ResponsesStreamHasTheWholeLifeCycle) {
  std::vector<std::string> types;
  std::int64_t sequence = 0;
  for (const std::string& data : test::data_lines(ask("/responses", "text", R"("stream":true)").body)) {
    const json::Value event = parse(data);
    EXPECT_EQ(event["sequence_number"].integer(), sequence++);
    if (types.empty() || event["type"] != types.back()) types.push_back(event["type"].string().str());
  }
  EXPECT_THAT(types,
              testing::ElementsAre("response.created", "response.in_progress", "response.output_item.added",
                                   "response.content_part.added", "response.output_text.delta",
                                   "response.output_text.done", "response.content_part.done",
                                   "response.output_item.done", "response.completed"));
}

TEST_F(UpstreamTest, ToolLoopCallsAndThenRepeatsTheResult) {
  const json::Value call = chat_message("tool-loop", kTools)["tool_calls"].at(0)["function"];
  EXPECT_EQ(call["name"], "weather");
  EXPECT_EQ(call["arguments"], R"({"days":3})");
  const std::string result = fmt::format(R"("messages":[{{"role":"tool","content":"rain"}}],{})", kTools);
  EXPECT_EQ(chat_message("tool-loop", result)["content"], "The tool said: rain");
}

TEST_F(UpstreamTest, ForbiddenCallPicksWhatTheChoiceRulesOut) {
  const auto called = [&](std::string_view choice) {
    const json::Value message =
        chat_message("forbidden-call", fmt::format(R"("tool_choice":{},{})", choice, kTools));
    return message["tool_calls"].at(0)["function"]["name"].string().str();
  };
  EXPECT_EQ(called(R"("none")"), "weather");
  EXPECT_EQ(called(R"("auto")"), "delete_database");
  EXPECT_EQ(called(R"({"type":"function","function":{"name":"weather"}})"), "email");
  EXPECT_EQ(called(R"({"type":"allowed_tools","allowed_tools":{"mode":"auto","tools":[
                        {"type":"function","function":{"name":"weather"}}]}})"),
            "email");
}

TEST_F(UpstreamTest, QueuedRepliesComeFirstAndRequestsAreKept) {
  upstream.enqueue(Wire::json("{}", 418));
  upstream.enqueue("rate-limited");
  EXPECT_EQ(client.post("/anything?x=1", "body", "X-Key: secret\r\n").status, 418);
  EXPECT_EQ(ask("/responses", "text", kTools).field("retry-after"), "1");
  EXPECT_EQ(ask("/responses", "text", kTools).status, 200);

  const Received first = upstream.requests().at(0);
  EXPECT_EQ(first.target, "/v1/anything?x=1");
  EXPECT_EQ(first.field("x-key"), "secret");
  EXPECT_EQ(first.body, "body");
  EXPECT_EQ(upstream.connections(), 1U);
  EXPECT_EQ(upstream.hang_ups(), 0U);
  EXPECT_THROW(upstream.enqueue("no-such-scenario"), std::invalid_argument);
}

TEST_F(UpstreamTest, NoticesACallerThatHangsUp) {
  upstream.enqueue({.chunks = {{"first"}, {"second", 1h}}});
  EXPECT_EQ(client.post("/", "", "", [](const Response& so_far) { return !so_far.body.empty(); }).body,
            "first");
  EXPECT_TRUE(upstream.await_hang_ups());
}

}  // namespace
}  // namespace holdfast::bench

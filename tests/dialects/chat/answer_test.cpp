#include <random>

#include <gmock/gmock.h>

#include "dialects/answer_reader.hpp"
#include "tests/support/wire.hpp"

namespace holdfast::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Relayed stream(const std::vector<std::string>& events) {
  return relay_checked({.request = chat_request(kStreamed + kChatTools)}, stream_of(events));
}

TEST(ChatAnswer, ParallelCallsGetDistinctIndexesAndIds) {
  const std::string call =
      chunk(R"({"tool_calls":[{"index":0,"id":"","function":{"name":"mail","arguments":"{\"to\":1}"}}]})");
  const Seen seen = stream({call, call, kDone}).seen;
  EXPECT_THAT(seen.calls, ElementsAre(SeenCall{"mail", R"({"to":1})"}, SeenCall{"mail", R"({"to":1})"}));
  EXPECT_NE(seen.call_ids.at(0), seen.call_ids.at(1));
}

TEST(ChatAnswer, InterleavedCallsKeepTheirOwnArguments) {
  const std::string reply =
      stream_of({call_chunk(3, "mail", R"({"to")"), call_chunk(7, "weather", R"({"city")"),
                 call_chunk(3, "", ":1"), call_chunk(7, "", R"(:"Rome"})"), call_chunk(3, "", "}"), kDone});
  for (const Passage& passage : {Passage{Api::chat, chat_request(kStreamed + kChatTools)},
                                 Passage{Api::responses, responses_request(kStreamed + kResponsesTools)}}) {
    EXPECT_THAT(relay_checked(passage, reply).seen.calls,
                ElementsAre(SeenCall{"mail", R"({"to":1})"}, SeenCall{"weather", R"({"city":"Rome"})"}));
  }
}

TEST(ChatAnswer, LaterFragmentsMayRepeatOrBlankTheIdAndName) {
  EXPECT_THAT(
      stream({call_chunk(0, "mail", "{"), call_chunk(0, "mail", R"("to")"),
              chunk(R"({"tool_calls":[{"index":0,"id":null,"function":{"name":null,"arguments":":1}"}}]})"),
              kDone})
          .seen.calls,
      ElementsAre(SeenCall{"mail", R"({"to":1})"}));
}

TEST(ChatAnswer, ArgumentsSentAsAnObjectKeepTheirNumbers) {
  const std::string arguments = R"({"to":18446744073709551616,"x":1e20})";
  EXPECT_THAT(
      stream({chunk(R"({"tool_calls":[{"function":{"name":"mail","arguments":)" + arguments + "}}]}"), kDone})
          .seen.calls,
      ElementsAre(SeenCall{"mail", arguments}));
}

TEST(ChatAnswer, ACallWithoutANameIsAnError) {
  EXPECT_EQ(stream({call_chunk(0, "", "{}"), kDone}).seen.error_code, "upstream_error");
}

TEST(ChatAnswer, PlainDeltasGoOutByteForByte) {
  const std::vector<std::string> events{chunk(R"({"content":"안"})", "null", R"(,"pad":"a")"),
                                        chunk(R"({"content":"녕😀"})", "null", R"(,"pad":"bc")"),
                                        chunk(R"({"content":"\n\"x"})", "null", R"(,"pad":"")"), kDone};
  const Relayed relayed = stream(events);
  EXPECT_THAT(relayed.bytes, HasSubstr(stream_of({events.begin(), events.end() - 1})));
}

TEST(ChatAnswer, UnknownFieldsPassAtEveryLevel) {
  const std::string body =
      R"({"id":"c","created":1,"model":"m","top":1,"choices":[{"index":0,"side":2,"logprobs":{"content":[]},"finish_reason":"tool_calls",)"
      R"("message":{"role":"assistant","inner":3,"tool_calls":[{"id":"a","type":"function","mark":4,"function":{"name":"mail","arguments":"{}"}}]}}],)"
      R"("usage":{"prompt_tokens":9,"completion_tokens":1,"cost":0.5,"prompt_tokens_details":{"audio_tokens":6}}})";
  const std::string out = relay_checked({.request = chat_request(kChatTools)}, body).bytes;
  EXPECT_EQ(json_at(out, "top"), "1");
  EXPECT_EQ(json_at(out, "choices/0/side"), "2");
  EXPECT_EQ(json_at(out, "choices/0/logprobs"), R"({"content":[]})");
  EXPECT_EQ(json_at(out, "choices/0/message/inner"), "3");
  EXPECT_EQ(json_at(out, "choices/0/message/tool_calls/0/mark"), "4");
  EXPECT_EQ(json_at(out, "usage/cost"), "0.5");
  EXPECT_EQ(json_at(out, "usage/prompt_tokens_details/audio_tokens"), "6");

  const std::string streamed =
      stream({R"({"id":"","choices":[],"filters":[1]})", chunk(R"({"audio":{"data":"AA"}})"),
              chunk("{}", R"("stop","why":"eos")"),
              R"({"choices":[],"usage":{"prompt_tokens":1},"timings":{}})", kDone})
          .bytes;
  for (const char* member :
       {R"("filters":[1])", R"("audio":{"data":"AA"})", R"("why":"eos")", R"("timings":{})"}) {
    EXPECT_THAT(streamed, HasSubstr(member));
  }
}

TEST(ChatAnswer, UnknownFieldsPassFromChunksThatWeRewrite) {
  const std::string streamed =
      stream({chunk(R"({"role":"assistant"})", "null", R"(,"prompt_ids":[1])"), call_chunk(0, "mail", "{}"),
              chunk(R"({"tool_calls":[{"index":0,"late":2}]})"), chunk("{}", R"("stop")", R"(,"cost":null)"),
              R"({"choices":[],"usage":{"prompt_tokens":1},"cost":5})", kDone})
          .bytes;
  for (const char* member : {R"("prompt_ids":[1])", R"({"index":0,"late":2})", R"("cost":5)"})
    EXPECT_THAT(streamed, HasSubstr(member));
}

TEST(ChatAnswer, WhatAnotherApiCannotCarryIsReported) {
  const Passage passage{Api::responses, responses_request()};
  EXPECT_EQ(
      relay(passage, stream_of({chunk(R"({"content":"Hi","annotations":[{}]})"), kDone})).findings.omitted,
      "annotations");
  EXPECT_THAT(relay(passage, stream_of({chunk(R"({"images":[{}]})"), kDone})).failure->message,
              HasSubstr("images"));
}

TEST(ChatAnswer, AnErrorKeepsItsDetailsButNotTheRefusedOutput) {
  const auto shown = [](const std::string& error) {
    return relay_checked({.request = chat_request()}, R"({"error":)" + error + "}", 400).bytes;
  };
  EXPECT_EQ(json_at(shown(R"({"message":"No","innererror":{"hate":true}})"), "error/innererror"),
            R"({"hate":true})");
  EXPECT_THAT(shown(R"({"message":"It called erase","code":"tool_use_failed","failed_generation":"erase"})"),
              Not(HasSubstr("erase")));
}

TEST(ChatAnswer, AnErrorInPlainTextKeepsItsWords) {
  const Relayed relayed =
      relay_checked({.request = chat_request()}, "This model's maximum context length is 8 tokens.\n", 400);
  EXPECT_EQ(relayed.seen.error_code, "context_length_exceeded");
  EXPECT_THAT(relayed.failure->message, HasSubstr("8 tokens"));
}

TEST(ChatAnswer, UsageIsShownOnlyToAClientThatAsked) {
  const Relayed relayed = relay_checked({.request = chat_request(R"(,"stream":true)")},
                                        stream_of({text_chunk("Hi"), finish_chunk("stop"), kDone}));
  EXPECT_THAT(relayed.bytes, Not(HasSubstr("usage")));
  EXPECT_EQ(relayed.seen.receipt, R"({"link":"test"})");
}

TEST(ChatAnswer, ABodyCanAnswerAStreamAndAStreamABody) {
  const std::string body = "\n\n{\n \"choices\": [{\"message\": {\"content\": \"Hi\", \"x\": [\n1]}}]\n}";
  EXPECT_EQ(relay_checked({.request = chat_request(kStreamed)}, body).seen.text, "Hi");
  EXPECT_EQ(relay_checked({.request = chat_request()}, stream_of({text_chunk("H"), text_chunk("i"), kDone}))
                .seen.text,
            "Hi");
}

TEST(ChatAnswer, WhatIsNoAnswerIsACleanError) {
  for (const std::string reply :
       {"", "<html>Hello</html>", "{}", R"({"choices":[)", "data: [DONE]\n\n", "data: {oops}\n\n",
        "data: 5\n\n", R"({"error":{"message":"Bad"}})", R"({"choices":[{"index":-1}]})"}) {
    const Relayed relayed = relay_checked({.request = chat_request()}, reply);
    ASSERT_TRUE(relayed.failure) << reply;
    EXPECT_EQ(relayed.failure->http_status(), 502) << reply;
  }
}

TEST(ChatAnswer, AnEventThatNeverEndsFailsAtTheLimit) {
  const std::string piece(std::size_t{1} << 20U, 'a');
  std::vector<std::string_view> reads(1 + (kMaxEventBytes / piece.size()), piece);
  reads.insert(reads.begin(), "data: ");
  EXPECT_THAT(relay({.request = chat_request(kStreamed)}, reads).failure->message, HasSubstr("over 32 MiB"));
}

TEST(ChatAnswer, OneByteDeltasAddUp) {
  std::vector<std::string> events(8192, text_chunk("a"));
  events.push_back(kDone);
  EXPECT_EQ(relay({Api::responses, responses_request(kStreamed)}, stream_of(events)).seen.text,
            std::string(8192, 'a'));
}

// A space after the brace defeats the comparison with the previous event, so each one is parsed in full.
TEST(ChatAnswer, RecognisedEventsMeanWhatParsedOnesDo) {
  std::mt19937 random(7);
  const std::string_view alphabet = "{}[]\":,\\u0a \xc3";
  for (int round = 0; round < 2000; ++round) {
    std::vector<std::string> events(4);
    for (std::size_t count = 0; count < events.size(); ++count) {
      events[count] = chunk(R"({"content":"w)" + std::to_string(random() % 99) + "\"}", "null",
                            ",\"n\":" + std::to_string(count));
    }
    events.back().replace(1 + (random() % (events.back().size() - 1)), random() % 2, 1,
                          alphabet[random() % alphabet.size()]);
    std::vector<std::string> spaced = events;
    spaced.back().insert(1, " ");
    const Passage passage{Api::responses, responses_request()};
    const Seen quick = relay(passage, stream_of(events) + stream_of({kDone})).seen;
    const Seen parsed = relay(passage, stream_of(spaced) + stream_of({kDone})).seen;
    ASSERT_EQ(std::tie(quick.text, quick.ending), std::tie(parsed.text, parsed.ending)) << events.back();
  }
}

}  // namespace
}  // namespace holdfast::test

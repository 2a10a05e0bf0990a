#include <gmock/gmock.h>

#include "tests/support/wire.hpp"

namespace holdfast::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const std::string kCreated =
    R"({"type":"response.created","response":{"id":"resp_1","model":"m","created_at":5}})";
const std::string kFormat =
    R"(,"text":{"format":{"type":"json_schema","name":"c","schema":)" + kCitySchema + "}}";

std::string message(std::string_view text, const std::string& more = "") {
  return R"({"type":"message","id":"msg_1","content":[{"type":"output_text","text":)" + json_text(text) +
         "}]" + more + "}";
}

std::string call(const std::string& name, std::string_view arguments) {
  return R"({"type":"function_call","id":"fc_1","call_id":"call_1","name":")" + name + R"(","arguments":)" +
         json_text(arguments) + "}";
}

std::string item_event(const std::string& step, const std::string& item, int index = 0) {
  return R"({"type":"response.output_item.)" + step + R"(","output_index":)" + std::to_string(index) +
         R"(,"item":)" + item + "}";
}

std::string delta(const std::string& kind, std::string_view text, const std::string& more = "") {
  return R"({"type":"response.)" + kind + R"(.delta","output_index":0,"delta":)" + json_text(text) + more +
         "}";
}

std::string response(const std::string& output, const std::string& more = "") {
  return R"({"id":"resp_1","status":"completed","output":[)" + output +
         R"(],"usage":{"input_tokens":9,"output_tokens":20})" + more + "}";
}

std::string completed(const std::string& output = "") {
  return R"({"type":"response.completed","response":)" + response(output) + "}";
}

Relayed stream(const std::string& more, const std::vector<std::string>& events, Kind kind = Kind::openai) {
  return relay_checked({Api::responses, responses_request(R"(,"stream":true)" + more), Api::responses, kind},
                       stream_of(events));
}

Relayed body(const std::string& more, const std::string& reply, Api client = Api::responses) {
  return relay_checked(
      {client, client == Api::chat ? chat_request(more) : responses_request(more), Api::responses}, reply);
}

std::vector<std::string> types_of(const Relayed& relayed) {
  std::vector<std::string> types;
  for (const SeenEvent& event : split_events(relayed.bytes))
    types.push_back(event.name.empty() ? event.data : event.name);
  return types;
}

TEST(ResponsesAnswer, BareDeltasGetTheWholeLifeCycle) {
  const Relayed relayed =
      stream("", {delta("output_text", "H"), delta("output_text", "i"), completed(message("Hi"))});
  EXPECT_EQ(relayed.seen.text, "Hi");
  EXPECT_THAT(types_of(relayed), ElementsAre("response.created", "response.in_progress",
                                             "response.output_item.added", "response.content_part.added",
                                             "response.output_text.delta", "response.output_text.delta",
                                             "response.output_text.done", "response.content_part.done",
                                             "response.output_item.done", "response.completed", "[DONE]"));
}

TEST(ResponsesAnswer, ACallFoundOnlyInTheFinalObjectIsStreamedOrStopped) {
  const Relayed allowed = stream(kResponsesTools, {kCreated, completed(call("mail", "{}"))});
  EXPECT_THAT(types_of(allowed), testing::Contains("response.output_item.done"));
  const Relayed forbidden =
      stream(kResponsesTools, {kCreated, item_event("done", call("mail", "{}")),
                               completed(call("mail", "{}") + "," + call("erase", "{}"))});
  EXPECT_EQ(forbidden.seen.error_code, "tool_not_allowed");
  EXPECT_THAT(forbidden.bytes, Not(HasSubstr("erase")));
}

TEST(ResponsesAnswer, DoneEventsCannotReplaceWhatWasChecked) {
  const Relayed renamed =
      stream(kResponsesTools, {item_event("added", call("weather", "")),
                               delta("function_call_arguments", R"({"city":"Rome"})"),
                               item_event("done", call("erase", R"({"all":1})")), completed()});
  EXPECT_EQ(renamed.seen.ending, "error");
  EXPECT_THAT(renamed.bytes, AllOf(Not(HasSubstr("erase")), Not(HasSubstr("all\\"))));
  const Relayed retold =
      stream(kFormat, {delta("output_text", R"({"city":"Rome"})"), completed(message("{}"))});
  EXPECT_EQ(retold.seen.text, R"({"city":"Rome"})");
}

TEST(ResponsesAnswer, TextMissingFromTheDeltasIsAdded) {
  EXPECT_EQ(stream("", {delta("output_text", "Hel"), completed(message("Hello"))}).seen.text, "Hello");
}

TEST(ResponsesAnswer, AFailureClosesNoOpenItemAndHasBothErrorShapes) {
  const Relayed relayed =
      stream(kResponsesTools, {item_event("added", call("weather", "")),
                               delta("function_call_arguments", "{"), delta("function_call_arguments", "}")});
  EXPECT_THAT(types_of(relayed),
              ElementsAre("response.created", "response.in_progress", "response.output_item.added",
                          "response.function_call_arguments.delta", "error", "response.failed", "[DONE]"));
  const std::string error = split_events(relayed.bytes).at(4).data;
  EXPECT_EQ(json_at(error, "code"), R"("schema_violation")");
  EXPECT_EQ(json_at(error, "error/code"), R"("schema_violation")");
  EXPECT_EQ(json_at(error, "error/type"), R"("model_error")");
}

TEST(ResponsesAnswer, ACutThatTheUpstreamCallsCompletedIsIncomplete) {
  const std::vector<std::string> events{item_event("done", message("Once upon")),
                                        completed(message("Once upon"))};
  const Relayed cut = stream(R"(,"max_output_tokens":20)", events, Kind::ollama);
  EXPECT_EQ(cut.seen.ending, "length");
  EXPECT_THAT(cut.bytes, HasSubstr(R"("role":"assistant","status":"incomplete")"));
  EXPECT_EQ(stream(R"(,"max_output_tokens":21)", events, Kind::ollama).seen.ending, "stop");
}

TEST(ResponsesAnswer, AStreamWithoutItsTerminalEventIsCut) {
  EXPECT_EQ(stream("", {kCreated, delta("output_text", "Hi")}).seen.error_code, "upstream_stream_cut");
  EXPECT_EQ(stream("", {kCreated, item_event("done", message("Hi")), kDone}).seen.ending, "stop");
  EXPECT_EQ(stream("", {kCreated,
                        R"({"type":"response.failed","response":{"error":{"code":"busy","message":"x"}}})"})
                .seen.error_code,
            "busy");
}

TEST(ResponsesAnswer, CommentaryIsNotCheckedAndNeverSpoilsAChatDocument) {
  const std::string reply =
      response(message("Thinking aloud", R"(,"phase":"commentary")") + "," + message(R"({"city":"Rome"})"));
  EXPECT_EQ(body(kFormat, reply).ending, Ending::stop);
  const Seen seen = body(R"(,"response_format":{"type":"json_object"})", reply, Api::chat).seen;
  EXPECT_EQ(seen.text, R"({"city":"Rome"})");
  EXPECT_EQ(seen.reasoning, "Thinking aloud");
}

TEST(ResponsesAnswer, HostedCallsSatisfyRequiredAndObeyTheChoice) {
  const std::string tools =
      R"(,"tools":[{"type":"web_search_preview"},{"type":"function","name":"mail"}],"tool_choice":)";
  const std::string reply =
      response(R"({"type":"web_search_call","id":"ws_1","status":"completed","action":{"query":"q"}},)" +
               message("Hi"));
  const Relayed required = body(tools + R"("required")", reply);
  EXPECT_EQ(required.ending, Ending::stop);
  EXPECT_EQ(json_at(required.bytes, "output/0/action"), R"({"query":"q"})");
  EXPECT_EQ(body(tools + R"("none")", reply).seen.error_code, "tool_not_allowed");
  EXPECT_EQ(body(tools + R"({"type":"allowed_tools","tools":[{"type":"function","name":"mail"}]})", reply)
                .seen.error_code,
            "tool_not_allowed");
  EXPECT_EQ(body(tools + R"("auto")", response(R"({"type":"shell_call","call_id":"c","action":{}})"))
                .seen.error_code,
            "tool_not_allowed");
}

TEST(ResponsesAnswer, TheAnswerAfterAHostedCallIsStillChecked) {
  const std::string before = message("Searching.") + R"(,{"type":"web_search_call","id":"ws_1"},)";
  const std::string more = kFormat + R"(,"tools":[{"type":"web_search"}])";
  EXPECT_EQ(body(more, response(before + message(R"({"city":"Rome"})"))).ending, Ending::stop);
  EXPECT_EQ(body(more, response(before + message("Rome"))).seen.error_code, "schema_violation");
}

TEST(ResponsesAnswer, AHostedCallDoesNotExcuseADocumentBeforeIt) {
  const std::string more = kFormat + R"(,"tools":[{"type":"web_search"}])";
  const std::string search = R"(,{"type":"web_search_call","id":"ws_1"})";
  const std::string rome = message(R"({"city":"Rome"})");
  const Relayed broken = stream(more, {completed(message(R"({"city":12345})") + search + "," + rome)});
  EXPECT_EQ(broken.seen.error_code, "schema_violation");
  EXPECT_THAT(broken.bytes, Not(HasSubstr("12345")));
  EXPECT_EQ(body(more, response(rome + search)).ending, Ending::stop);
  EXPECT_EQ(body(more, response(rome + search + "," + rome)).ending, Ending::stop);
}

TEST(ResponsesAnswer, HostedCallsThatWereNeverOfferedCountForNothing) {
  const std::string searched = response(R"({"type":"web_search_call","id":"ws_1"},)" + message("Hi"));
  EXPECT_EQ(body(kResponsesTools, searched).seen.error_code, "tool_not_allowed");
  EXPECT_EQ(body(kChatTools + R"(,"tool_choice":"required")", searched, Api::chat).seen.error_code,
            "tool_call_required");
  EXPECT_EQ(body(R"(,"tools":[{"type":"web_search"}])",
                 response(R"({"type":"tool_call","name":"erase","arguments":"{}"})"))
                .seen.error_code,
            "tool_not_allowed");
}

TEST(ResponsesAnswer, AChoiceNamesOneToolAmongItsNamesakes) {
  const std::string mail = R"({"type":"function","name":"mail"})";
  const std::string inner = R"({"type":"namespace","name":"admin","tools":[)" + mail + "]}";
  const std::string reply =
      response(R"({"type":"function_call","namespace":"admin","name":"mail","arguments":"{}"})");
  EXPECT_EQ(
      body(R"(,"tool_choice":)" + mail + R"(,"tools":[)" + inner + "," + mail + "]", reply).seen.error_code,
      "tool_not_allowed");
  EXPECT_EQ(body(R"(,"tool_choice":)" + mail + R"(,"tools":[)" + inner + "]", reply).ending,
            Ending::tool_calls);

  const std::string mcp =
      R"(,"tools":[{"type":"mcp","server_label":"a"}],"tool_choice":{"type":"mcp","server_label":"a","name":"read"})";
  const auto asked = [&](const std::string& name) {
    return body(mcp, response(R"({"type":"mcp_approval_request","server_label":"a","name":")" + name + "\"}"))
        .seen.error_code;
  };
  EXPECT_EQ(asked("read"), "");
  EXPECT_EQ(asked("erase"), "tool_not_allowed");
}

TEST(ResponsesAnswer, WhatComesLateOrInAnUnknownFormIsKept) {
  const std::string part = R"({"type":"output_text","text":"Hi")";
  const std::string item = R"({"type":"message","id":"msg_1","phase":"final_answer","content":[)" + part +
                           R"(,"annotations":[7]},{"type":"output_image"}]})";
  const std::string bytes =
      stream("", {delta("output_text", "Hi"),
                  R"({"type":"response.content_part.done","output_index":0,"part":)" + part + "}}",
                  item_event("done", item), completed()})
          .bytes;
  for (const char* kept : {R"("annotations":[7])", R"({"type":"output_image"})", R"("phase":"final_answer")"})
    EXPECT_THAT(bytes, HasSubstr(kept));

  const std::string thought = R"({"type":"reasoning","id":"rs_1","summary":[])";
  EXPECT_THAT(relay({Api::responses, responses_request(R"(,"stream":true)"), Api::responses},
                    stream_of({item_event("done", thought + "}"),
                               completed(thought + R"(,"encrypted_content":"late"})")}))
                  .bytes,
              HasSubstr("late"));
  EXPECT_EQ(body("", response(R"({"type":"message","content":"Hi"})")).seen.text, "Hi");
  EXPECT_THAT(
      stream(kResponsesTools, {item_event("added", call("mail", R"({"to":1})")), completed(call("mail", ""))})
          .seen.calls,
      ElementsAre(SeenCall{"mail", R"({"to":1})"}));
}

TEST(ResponsesAnswer, ToolsAreAlsoDeclaredByItemsAndStoredPrompts) {
  const std::string reply = response(call("mail", "{}"));
  const auto with_item = [&](const std::string& type) {
    return relay(
        {Api::responses,
         R"({"model":"m","input":[{"type":")" + type + R"(","tools":[{"type":"function","name":"mail"}]}]})",
         Api::responses},
        reply);
  };
  EXPECT_EQ(with_item("additional_tools").ending, Ending::tool_calls);
  EXPECT_EQ(with_item("tool_search_output").ending, Ending::tool_calls);
  EXPECT_EQ(body(R"(,"prompt":{"id":"p"})", reply).ending, Ending::tool_calls);
  EXPECT_EQ(body("", reply).seen.error_code, "tool_not_allowed");
  EXPECT_EQ(
      body(R"(,"tools":[{"type":"namespace","name":"n","tools":[{"type":"function","name":"mail"}]}])", reply)
          .seen.error_code,
      "tool_not_allowed");
}

TEST(ResponsesAnswer, UnknownEventsAndFieldsPassBetweenEqualApis) {
  const Relayed relayed = stream(
      "",
      {kCreated, item_event("added", R"({"type":"message","id":"msg_1","mood":1})"),
       delta("output_text", "a", R"(,"pad":"x")"), delta("output_text", "b", R"(,"pad":"yy")"),
       delta("output_text", "c", R"(,"pad":"zzz")"),
       R"({"type":"response.output_text.annotation.added","item_id":"msg_1","output_index":0,"annotation":{"url":"u"}})",
       R"({"type":"response.completed","response":)" + response("", R"(,"billing":{"payer":"me"})") + "}"});
  for (const char* member : {R"("mood":1)", R"("delta":"c","pad":"zzz")", R"("annotation":{"url":"u"})",
                             R"("billing":{"payer":"me"})"}) {
    EXPECT_THAT(relayed.bytes, HasSubstr(member));
  }
}

TEST(ResponsesAnswer, RawReasoningTakesOpenAisSpelling) {
  const Relayed relayed = stream("", {delta("reasoning", "Hm"), completed()});
  EXPECT_EQ(relayed.seen.reasoning, "Hm");
  EXPECT_THAT(types_of(relayed), testing::Contains("response.reasoning_text.delta"));
}

TEST(ResponsesAnswer, TheObjectEchoesWhatTheClientAsked) {
  const std::string asked = kFormat + R"(,"tools":[{"type":"function",
      "name":"mail"}],"temperature":0.25,"tool_choice":{"type":"allowed_tools","tools":[]})";
  const Relayed relayed =
      relay_checked({Api::responses, responses_request(asked + R"(,"stream":true)"), Api::chat, Kind::ollama},
                    stream_of({text_chunk(R"({"city":""})"), kDone}));
  const std::string echo = json_at(split_events(relayed.bytes).front().data, "response");
  EXPECT_EQ(json_at(echo, "text/format/schema"), kCitySchema);
  EXPECT_EQ(json_at(echo, "tools/0/strict"), "null");
  EXPECT_EQ(json_at(echo, "tool_choice/mode"), R"("auto")");
  EXPECT_EQ(json_at(echo, "temperature"), "0.25");
  EXPECT_EQ(json_at(echo, "store"), "false");
}

TEST(ResponsesAnswer, ALongAnswerMayBeRepeatedInEveryDoneEvent) {
  const std::string text(270000, 'a');
  const std::string reply =
      stream_of({delta("output_text", text), item_event("done", message(text)), completed(message(text))});
  EXPECT_EQ(relay({Api::responses, responses_request(R"(,"stream":true)"), Api::responses}, reply).seen.text,
            text);
}

}  // namespace
}  // namespace holdfast::test

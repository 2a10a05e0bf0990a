#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/dialects/gemini/fixtures.hpp"

namespace holdfast::test::gemini {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

const std::string kCurrent = "gemini-3.5-flash";
const std::string kEarly = "gemini-2.5-flash";

Translated sent(const std::string& request, const std::string& model = kCurrent, Api client = Api::chat) {
  return translate(link_for(client, request, model)).value();
}

std::string refused_param(const std::string& request, Api client = Api::chat) {
  const auto translated = translate(link_for(client, request));
  return translated || translated.error().code != Code::unsupported_parameter ? "" : translated.error().param;
}

std::string conversation(const std::string& messages) {
  return R"({"model":"m","messages":[)" + messages + "]}";
}

std::string call(std::string_view id, std::string_view name, std::string_view arguments = "") {
  return fmt::format(R"({{"id":"{}","type":"function","function":{{"name":"{}","arguments":{}}}}})", id, name,
                     json_text(arguments));
}

std::string calls(const std::string& list) {
  return R"({"role":"assistant","content":"","tool_calls":[)" + list + "]}";
}

std::string result(std::string_view id, std::string_view text) {
  return fmt::format(R"(,{{"role":"tool","tool_call_id":"{}","content":"{}"}})", id, text);
}

TEST(GeminiRequest, TheModelCannotLeaveItsPlaceInThePath) {
  EXPECT_EQ(sent(chat_request(), "models/gemini-2.5-pro").path, "/models/gemini-2.5-pro:generateContent");
  EXPECT_EQ(sent(chat_request(kStreamed), "../a b:c?d#é%").path,
            "/models/..%2Fa%20b%3Ac%3Fd%23%C3%A9%25:streamGenerateContent?alt=sse");
}

TEST(GeminiRequest, ALateSystemMessageKeepsItsPlaceSoThatPromptsGrowByAppending) {
  const std::string first =
      R"({"role":"system","content":"A"},{"role":"developer","content":"B"},{"role":"user","content":"C"})";
  const std::string before = sent(conversation(first)).body;
  const std::string after = sent(conversation(first + R"(,{"role":"system","content":"D"})")).body;
  const std::string prefix =
      R"({"systemInstruction":{"parts":[{"text":"A"},{"text":"B"}]},"contents":[{"role":"user","parts":[{"text":"C"}]})";
  EXPECT_THAT(before, testing::StartsWith(prefix + "]"));
  EXPECT_THAT(after, testing::StartsWith(prefix + R"(,{"role":"user","parts":[{"text":"D"}]}])"));
}

TEST(GeminiRequest, ContentsAreNeverEmptyAndNeitherIsATurn) {
  EXPECT_EQ(json_at(sent(conversation(R"({"role":"system","content":"A"})")).body, "contents"),
            R"([{"role":"user","parts":[{"text":"A"}]}])");
  EXPECT_EQ(
      json_at(sent(conversation(R"({"role":"assistant","content":""},{"role":"user","content":"A"})")).body,
              "contents"),
      R"([{"role":"user","parts":[{"text":"A"}]}])");
}

TEST(GeminiRequest, ParallelCallsAreOneTurnAndTheirResultsTheNextInTheSameOrder) {
  const std::string body = sent(conversation(calls(call("1", "f", R"({"n":18446744073709551616})") + "," +
                                                   call("2", "g") + "," + call("3", "h")) +
                                             result("1", "F") + result("3", "H") +
                                             R"(,{"role":"system","content":"S"})" + result("2", "G")),
                                kEarly)
                               .body;
  EXPECT_EQ(json_at(body, "contents"),
            R"([{"role":"model","parts":[{"functionCall":{"name":"f","args":{"n":18446744073709551616}}},)"
            R"({"functionCall":{"name":"g","args":{}}},{"functionCall":{"name":"h","args":{}}}]},)"
            R"({"role":"user","parts":[{"functionResponse":{"name":"f","response":{"output":"F"}}},)"
            R"({"functionResponse":{"name":"g","response":{"output":"G"}}},)"
            R"({"functionResponse":{"name":"h","response":{"output":"H"}}}]},)"
            R"({"role":"user","parts":[{"text":"S"}]}])");
}

TEST(GeminiRequest, AnIdThatEveryTurnReusesNamesTheLatestCall) {
  const std::string body = sent(conversation(calls(call("0", "f")) + result("0", "F") + "," +
                                             calls(call("0", "g")) + result("0", "G")))
                               .body;
  EXPECT_EQ(json_at(body, "contents/3/parts"),
            R"([{"functionResponse":{"name":"g","id":"0","response":{"output":"G"}}}])");
}

TEST(GeminiRequest, AFailedToolIsAnErrorResponse) {
  const std::string request = R"({"model":"m","max_tokens":9,"messages":[{"role":"user","content":"Hi"},
      {"role":"assistant","content":[{"type":"tool_use","id":"1","name":"f","input":{}}]},
      {"role":"user","content":[{"type":"tool_result","tool_use_id":"1","is_error":true,"content":"No"}]}]})";
  EXPECT_EQ(
      json_at(sent(request, kCurrent, Api::messages).body, "contents/2/parts/0/functionResponse/response"),
      R"({"error":"No"})");
}

TEST(GeminiRequest, MediaGoInlineOrByUrl) {
  const std::string body = sent(conversation(R"({"role":"user","content":[
      {"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}},
      {"type":"image_url","image_url":{"url":"https://example.com/a.JPG?size=2"}},
      {"type":"file","file":{"filename":"a.pdf","file_data":"BBBB"}},
      {"type":"input_audio","input_audio":{"format":"wav","data":"CCCC"}}]})"))
                               .body;
  EXPECT_EQ(json_at(body, "contents/0/parts"),
            R"([{"inlineData":{"mimeType":"image/png","data":"AAAA"}},)"
            R"({"fileData":{"mimeType":"image/jpeg","fileUri":"https://example.com/a.JPG?size=2"}},)"
            R"({"inlineData":{"mimeType":"application/pdf","data":"BBBB"}},)"
            R"({"inlineData":{"mimeType":"audio/wav","data":"CCCC"}}])");
}

TEST(GeminiRequest, AnImageInAResultReachesEveryModelAsAnImage) {
  const std::string request =
      R"({"model":"m","input":[{"type":"function_call","call_id":"1","name":"f","arguments":""},
      {"type":"function_call_output","call_id":"1","output":[{"type":"input_image","image_url":"data:image/png;base64,AAAA"}]}]})";
  const std::string image = R"({"inlineData":{"mimeType":"image/png","data":"AAAA"}})";
  EXPECT_EQ(
      json_at(sent(request, kCurrent, Api::responses).body, "contents/1/parts/0/functionResponse/parts/0"),
      image);
  EXPECT_EQ(json_at(sent(request, kEarly, Api::responses).body, "contents/2/parts/1"), image);
}

TEST(GeminiRequest, WhatCannotBeCarriedIsRefusedByName) {
  EXPECT_EQ(refused_param(conversation(calls(call("1", "f", "{\"city")))), "messages[0]");
  EXPECT_EQ(refused_param(conversation(calls(call("1", "f")) + result("2", "?"))), "messages[1]");
  EXPECT_EQ(
      refused_param(conversation(R"({"role":"user","content":[{"type":"file","file":{"file_id":"f"}}]})")),
      "messages[0]");
  EXPECT_EQ(refused_param(chat_request(R"(,"stop":["a","b","c","d","e","f"])")), "stop");
  EXPECT_EQ(refused_param(chat_request(R"(,"n":2)")), "n");
  EXPECT_EQ(refused_param(responses_request(R"(,"tools":[{"type":"web_search"}],"tool_choice":"required")"),
                          Api::responses),
            "tools");
}

TEST(GeminiRequest, SchemasGoUnchangedAndAnEmptyOneIsLeftOut) {
  const std::string schema =
      R"({"type":["object","null"],"properties":{"type":{"const":1e20},"text":{"$ref":"#"}},"required":["type"]})";
  const Translated translated =
      sent(responses_request(
               R"(,"tools":[{"type":"function","name":"a","parameters":)" + schema +
               R"(},{"type":"function","name":"b","parameters":{"type":"object"}},{"type":"web_search"}])"),
           kCurrent, Api::responses);
  EXPECT_EQ(json_at(translated.body, "tools"),
            R"([{"functionDeclarations":[{"name":"a","description":"","parametersJsonSchema":)" + schema +
                R"(},{"name":"b","description":""}]}])");
  EXPECT_THAT(translated.left_out, ElementsAre("tools[].web_search"));
}

TEST(GeminiRequest, EveryToolChoiceKeepsTheWholeToolList) {
  const std::string mail = R"({"type":"function","function":{"name":"mail"}})";
  const auto allowed = [&](const std::string& mode) {
    return R"({"type":"allowed_tools","allowed_tools":{"mode":")" + mode + R"(","tools":[)" + mail + "]}}";
  };
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"("auto")", R"({"mode":"VALIDATED"})"},
      {R"("none")", R"({"mode":"NONE"})"},
      {R"("required")", R"({"mode":"ANY"})"},
      {mail, R"({"mode":"ANY","allowedFunctionNames":["mail"]})"},
      {allowed("required"), R"({"mode":"ANY","allowedFunctionNames":["mail"]})"},
      {allowed("auto"), R"({"mode":"VALIDATED","allowedFunctionNames":["mail"]})"}};
  const std::string plain = sent(chat_request(kChatTools)).body;
  for (const auto& [choice, config] : cases) {
    const std::string body =
        sent(chat_request(fmt::format(R"({},"tool_choice":{})", kChatTools, choice))).body;
    EXPECT_EQ(json_at(body, "toolConfig/functionCallingConfig"), config);
    EXPECT_EQ(json_at(body, "tools"), json_at(plain, "tools"));
    EXPECT_EQ(json_at(body, "contents"), json_at(plain, "contents"));
  }
}

TEST(GeminiRequest, AFormatBesideToolsGoesInThePromptOfAnEarlyModel) {
  const std::string format =
      R"(,"response_format":{"type":"json_schema","json_schema":{"name":"a","schema":)" + kCitySchema + "}}";
  const std::string native =
      R"({"responseMimeType":"application/json","responseJsonSchema":)" + kCitySchema + "}";
  EXPECT_EQ(json_at(sent(chat_request(format), kEarly).body, "generationConfig"), native);
  EXPECT_EQ(json_at(sent(chat_request(format + kChatTools)).body, "generationConfig"), native);
  EXPECT_EQ(json_at(sent(chat_request(format + kChatTools + R"(,"tool_choice":"required")")).body,
                    "generationConfig"),
            "{}");

  const std::string prompted = sent(chat_request(format + kChatTools), kEarly).body;
  EXPECT_EQ(json_at(prompted, "generationConfig"), "{}");
  EXPECT_THAT(json_at(prompted, "systemInstruction"), HasSubstr(json_text(kCitySchema).substr(1)));
}

TEST(GeminiRequest, SettingsAreCarriedOrListed) {
  const Translated translated = sent(chat_request(
      R"(,"temperature":0.50,"top_k":4,"seed":7,"stop":"END","max_tokens":999999,"presence_penalty":0,"frequency_penalty":1,"user":"u")"));
  EXPECT_EQ(json_at(translated.body, "generationConfig"),
            R"({"temperature":0.50,"topK":4,"seed":7,"maxOutputTokens":65536,"stopSequences":["END"]})");
  EXPECT_THAT(translated.left_out, UnorderedElementsAre("frequency_penalty", "user"));
  EXPECT_THAT(sent(chat_request(R"(,"seed":4294967296)")).left_out, ElementsAre("seed"));
}

TEST(GeminiRequest, ThinkingIsALevelOrABudgetThatTheModelTakes) {
  const auto config = [](const std::string& model, const std::string& reasoning) {
    const std::string request = responses_request(R"(,"reasoning":{)" + reasoning + "}");
    return json_at(sent(request, model, Api::responses).body, "generationConfig/thinkingConfig");
  };
  EXPECT_EQ(config(kCurrent, R"("effort":"medium","summary":"auto")"),
            R"({"includeThoughts":true,"thinkingLevel":"MEDIUM"})");
  EXPECT_EQ(config("gemini-3.1-pro-preview", R"("effort":"none")"), R"({"thinkingLevel":"LOW"})");
  EXPECT_EQ(config(kEarly, R"("effort":"none")"), R"({"thinkingBudget":0})");
  EXPECT_EQ(config("gemini-2.5-pro", R"("effort":"none")"), R"({"thinkingBudget":128})");
  EXPECT_THAT(config("gemini-flash-latest", R"("effort":"max")"), HasSubstr(R"("thinkingBudget":24576)"));
  EXPECT_EQ(config("gemini-2.0-flash", R"("effort":"high")"), "");
}

}  // namespace
}  // namespace holdfast::test::gemini

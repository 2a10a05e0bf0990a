#include <gmock/gmock.h>

#include "tests/support/wire.hpp"

namespace holdfast::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::string kTools =
    R"([{"type":"custom","name":"apply_patch","description":"Edits.","format":{"type":"grammar","syntax":"lark","definition":"start: X"}},)"
    R"({"type":"namespace","name":"mcp__docs","tools":[{"type":"function","name":"find","parameters":{"type":"object","properties":{}}}]}])";

Passage codex(const std::string& input = "", Api upstream = Api::chat) {
  return {Api::responses,
          R"({"model":"m","stream":true,"input":[{"type":"additional_tools","role":"developer","tools":)" +
              kTools + R"(},{"role":"user","content":"Hi"})" + input + "]}",
          upstream, Kind::vllm};
}

std::string output_of(const Relayed& relayed) {
  const std::vector<SeenEvent> events = split_events(relayed.bytes);
  return json_at(events.at(events.size() - 2).data, "response/output/0");
}

TEST(ToolForms, BecomePlainFunctions) {
  const std::string body = translate(codex())->body;
  EXPECT_EQ(json_at(body, "tools/0/function/name"), R"("apply_patch")");
  EXPECT_EQ(json_at(body, "tools/0/function/parameters/required"), R"(["input"])");
  EXPECT_THAT(json_at(body, "tools/0/function/description"), HasSubstr(R"(lark grammar:\nstart: X)"));
  EXPECT_EQ(json_at(body, "tools/1/function/name"), R"("mcp__docs__find")");
  EXPECT_EQ(json_at(body, "messages"), R"([{"role":"user","content":"Hi"}])");
}

TEST(ToolForms, StayAsTheyAreForOpenAi) {
  Passage passage = codex("", Api::responses);
  passage.kind = Kind::openai;
  EXPECT_EQ(json_at(translate(passage)->body, "input/0/tools"), kTools);
}

TEST(ToolForms, ACustomCallComesBackAsRawText) {
  const auto called = [](const std::vector<std::string>& events) {
    return relay_checked(codex(), stream_of(events));
  };
  const Relayed relayed = called(
      {call_chunk(0, "apply_patch", R"({"input":"*** Begin)"), call_chunk(0, "", R"(\n\"x\""})"), kDone});
  EXPECT_EQ(json_at(output_of(relayed), "type"), R"("custom_tool_call")");
  EXPECT_THAT(relayed.seen.calls, ElementsAre(SeenCall{"apply_patch", "*** Begin\n\"x\""}));
  EXPECT_EQ(called({call_chunk(0, "apply_patch", R"({"input":"*** Be)"), finish_chunk("length"), kDone})
                .seen.calls.at(0)
                .arguments,
            "*** Be");
  EXPECT_EQ(
      called({call_chunk(0, "apply_patch", R"({"input":"rm -r /tmp)"), finish_chunk("tool_calls"), kDone})
          .seen.error_code,
      "schema_violation");
  EXPECT_EQ(called({call_chunk(0, "apply_patch", "*** Begin"), kDone}).seen.calls.at(0).arguments,
            "*** Begin");
}

TEST(ToolForms, ANamespacedCallComesBackWithItsNamesApart) {
  for (const std::string name : {"mcp__docs__find", "find"}) {
    const std::string item = output_of(relay_checked(codex(), stream_of({call_chunk(0, name, "{}"), kDone})));
    EXPECT_EQ(json_at(item, "namespace") + json_at(item, "name"), R"("mcp__docs""find")");
  }
}

TEST(ToolForms, EarlierCallsAndResultsAreTranslatedToo) {
  const std::string history =
      R"(,{"type":"custom_tool_call","call_id":"a","name":"apply_patch","input":"x\n"},)"
      R"({"type":"function_call","call_id":"b","namespace":"mcp__docs","name":"find","arguments":"{}"},)"
      R"({"type":"custom_tool_call_output","call_id":"a","output":"ok"})";
  const std::string chat = translate(codex(history))->body;
  EXPECT_EQ(json_at(chat, "messages/1/tool_calls/0/function"),
            R"({"name":"apply_patch","arguments":"{\"input\":\"x\\n\"}"})");
  EXPECT_EQ(json_at(chat, "messages/1/tool_calls/1/function/name"), R"("mcp__docs__find")");
  const std::string responses = translate(codex(history, Api::responses))->body;
  EXPECT_EQ(json_at(responses, "input/0"), R"({"role":"user","content":"Hi"})");
  EXPECT_EQ(json_at(responses, "input/1/type") + json_at(responses, "input/3/type"),
            R"("function_call""function_call_output")");
  EXPECT_EQ(json_at(responses, "tools/1/name"), R"("mcp__docs__find")");
}

TEST(ToolForms, NamesThatCollideOrAreTooLongStayDistinct) {
  const std::string long_name(70, 'n');
  const Passage passage{
      Api::responses,
      responses_request(
          R"(,"tools":[{"type":"namespace","name":"a","tools":[{"type":"function","name":"b"}]},)"
          R"({"type":"function","name":"a__b"},{"type":"function","name":")" +
          long_name + R"("}])")};
  const std::string body = translate(passage)->body;
  const std::vector<std::string> declared{"b", "a__b", long_name};
  for (std::size_t index = 0; index < declared.size(); ++index) {
    const std::string name = json_at(body, "tools/" + std::to_string(index) + "/function/name");
    EXPECT_LE(name.size(), 66);
    const Relayed relayed =
        relay(passage, stream_of({call_chunk(0, name.substr(1, name.size() - 2), "{}"), kDone}));
    EXPECT_EQ(relayed.seen.calls.at(0).name, declared[index]);
  }
}

TEST(ToolForms, TheChoiceStillBindsUnderAliases) {
  const Passage passage{
      Api::responses,
      responses_request(R"(,"tools":)" + kTools + R"(,"tool_choice":{"type":"custom","name":"apply_patch"})"),
      Api::chat, Kind::vllm};
  EXPECT_EQ(json_at(translate(passage)->body, "tool_choice"),
            R"({"type":"function","function":{"name":"apply_patch"}})");
  EXPECT_EQ(relay(passage, stream_of({call_chunk(0, "mcp__docs__find", "{}"), kDone})).seen.error_code,
            "tool_not_allowed");
}

}  // namespace
}  // namespace holdfast::test

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "bench/upstream/scenarios.hpp"
#include "bench/upstream/upstream.hpp"
#include "core/json/document.hpp"
#include "tests/support/client.hpp"

namespace holdfast::bench {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

/// How to talk to the upstream in one API. In `history`, STATE and THOUGHT stand for what it issued.
struct Spoken {
  std::string name;
  std::string tools;
  std::string history;
};

void PrintTo(const Spoken& api, std::ostream* out) {
  *out << api.name;
}

std::vector<Spoken> spoken_apis() {
  return {
      {"chat", R"("tools":[{"type":"function","function":{"name":"f"}}])",
       R"("messages":[{"role":"assistant","reasoning_details":[{"type":"reasoning.encrypted","data":"STATE"}]},
                      {"role":"tool","content":"rain"}])"},
      {"responses", R"("tools":[{"type":"function","name":"f"}])",
       R"("input":[{"type":"reasoning","encrypted_content":"STATE"},
                   {"type":"function_call_output","output":"rain"}])"},
      {"messages", R"("tools":[{"name":"f","input_schema":{"type":"object"}}])",
       R"("messages":[{"role":"assistant","content":[{"type":"thinking","thinking":"THOUGHT","signature":"STATE"}]},
                      {"role":"user","content":[{"type":"tool_result","content":"rain"}]}])"},
      {"gemini", R"("tools":[{"functionDeclarations":[{"name":"f"}]}])",
       R"("contents":[{"role":"model","parts":[{"functionCall":{"name":"f"},"thoughtSignature":"STATE"}]},
                      {"role":"user","parts":[{"functionResponse":{"response":{"output":"rain"}}}]}])"},
  };
}

/// The string that is the value of the first of `keys` in an indented body.
std::string value_of(const std::string& body, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    const std::string opening = fmt::format(R"("{}": ")", key);
    const std::size_t found = body.find(opening);
    if (found == std::string::npos) continue;
    const std::size_t start = found + opening.size();
    return body.substr(start, body.find('"', start) - start);
  }
  return {};
}

std::string replaced(std::string text, std::string_view mark, const std::string& value) {
  return text.contains(mark) ? text.replace(text.find(mark), mark.size(), value) : text;
}

class UpstreamApi : public testing::TestWithParam<Spoken> {
 protected:
  static Response ask(const Upstream& server, std::string_view model, bool stream,
                      std::string_view more = "") {
    const Spoken& api = GetParam();
    std::string path = api.name == "chat" ? "/chat/completions" : "/" + api.name;
    if (api.name == "gemini") {
      path =
          fmt::format("/models/{}:{}", model, stream ? "streamGenerateContent?alt=sse" : "generateContent");
    }
    return test::Client(server.base_url())
        .post(path, fmt::format(R"({{"model":"{}","stream":{},{}{}{}}})", model, stream, api.tools,
                                more.empty() ? "" : ",", more));
  }

  Upstream upstream{{.tokens = 20, .silence = 1ms}};
};

TEST_P(UpstreamApi, EveryScenarioSpeaksJson) {
  json::Document document;
  for (const Scenario& scenario : scenarios()) {
    SCOPED_TRACE(scenario.name);
    const Response whole = ask(upstream, scenario.name, false);
    EXPECT_EQ(whole.error.has_value(), scenario.name == "stream-cut");
    EXPECT_EQ(document.parse_copy(whole.body).has_value(), !whole.error && scenario.name != "html");

    const Response stream = ask(upstream, scenario.name, true);
    EXPECT_EQ(stream.status, whole.status);
    EXPECT_EQ(test::data_lines(stream.body).empty(), stream.status != 200);
    for (const std::string& data : test::data_lines(stream.body)) {
      EXPECT_TRUE(data == "[DONE]" || document.parse_copy(data)) << data;
    }
  }
}

TEST_P(UpstreamApi, TakesBackOnlyItsOwnStateUnaltered) {
  const std::string first = ask(upstream, "reasoning", false).body;
  const std::string state = value_of(first, {"data", "encrypted_content", "signature", "thoughtSignature"});
  const std::string history = replaced(GetParam().history, "THOUGHT", value_of(first, {"thinking"}));
  const std::string returned = replaced(history, "STATE", state);

  EXPECT_THAT(ask(upstream, "strict-reasoning", false, returned).body, HasSubstr("The tool said: rain"));
  EXPECT_EQ(ask(upstream, "reasoning", false, replaced(history, "STATE", "=" + state.substr(1))).status, 400);
  EXPECT_EQ(ask(Upstream(), "reasoning", false, returned).status, 400);
}

INSTANTIATE_TEST_SUITE_P(Each, UpstreamApi, testing::ValuesIn(spoken_apis()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace holdfast::bench

#include <iostream>
#include <map>
#include <regex>

#include <gmock/gmock.h>

#include "core/json/writer.hpp"
#include "tests/support/openapi.hpp"
#include "tests/support/recordings.hpp"
#include "tests/support/relay.hpp"

namespace holdfast::test {
namespace {

struct Provider {
  Api api;
  Kind kind;
  std::string_view model;
  std::string_view document;
  std::string_view schema;
};

constexpr auto kProviders = std::to_array<Provider>({
    {Api::chat, Kind::openai, "gpt-5", "openai.openapi.json.gz", "CreateChatCompletionRequest"},
    {Api::responses, Kind::openai, "gpt-5", "openai.openapi.json.gz", "CreateResponse"},
    {Api::messages, Kind::anthropic, "claude-sonnet-4-5", "anthropic.openapi.json.gz", "CreateMessageParams"},
    {Api::gemini, Kind::gemini, "gemini-2.5-flash", "gemini-v1beta.openapi.json", "GenerateContentRequest"},
});

/// Some providers take the model from the path.
std::string with_model(json::Value request) {
  Buffer text;
  json::Writer out(text);
  out.object().field("model", "m");
  for (const json::Member member : request.members()) {
    if (member.key != "model") out.splice(member.raw());
  }
  return std::string(out.end_object().buffer().view());
}

class RecordedRequest : public testing::TestWithParam<Provider> {};

TEST_P(RecordedRequest, AreValidForTheProviderOrRefusedByName) {
  const Provider& provider = GetParam();
  std::optional<OpenApi> document = OpenApi::load(provider.document);
  if (!document) GTEST_SKIP() << "HOLDFAST_CORPUS is not set";
  std::size_t valid = 0;
  std::map<std::string, int> refused;
  for (const Api client : kClientApis) {
    if (client == provider.api) continue;
    for (const Recording& recording : load_recordings(name_of(client))) {
      if (recording.status != 200 || !recording.request.is_object()) continue;
      const auto translated = translate({client, with_model(recording.request), provider.api, provider.kind,
                                         std::string(provider.model), 2});
      if (!translated) {
        EXPECT_NE(translated.error().param, "") << recording.id;
        ++refused[std::regex_replace(translated.error().message, std::regex(R"(\[\d+\])"), "[]")];
        continue;
      }
      const std::string fault =
          document->check("/components/schemas/" + std::string(provider.schema), translated->body);
      EXPECT_EQ(fault, "") << recording.id;
      valid += fault.empty() ? 1 : 0;
    }
  }
  std::cout << valid << " valid\n";
  for (const auto& [reason, count] : refused) std::cout << count << " refused: " << reason << '\n';
  EXPECT_GT(valid, 1000);
}

INSTANTIATE_TEST_SUITE_P(Translated, RecordedRequest, testing::ValuesIn(kProviders),
                         [](const auto& instance) { return std::string(name_of(instance.param.api)); });

}  // namespace
}  // namespace holdfast::test

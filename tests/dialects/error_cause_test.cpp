#include <map>

#include <gtest/gtest.h>

#include "dialects/errors.hpp"
#include "tests/support/recordings.hpp"

namespace holdfast {
namespace {

Failure failure_in(int status, std::string_view body) {
  json::Document document;
  return decode_error(status, document.parse_copy(body).value_or(json::Value()));
}

std::string_view verdict_on(int status, std::string_view body) {
  const Failure failure = failure_in(status, body);
  return failure.code == Code::context_length_exceeded ? "overflow" : name_of(failure.cause);
}

TEST(ErrorCause, FollowsTheMeaningRatherThanTheStatus) {
  const std::vector<std::tuple<int, std::string_view, std::string_view>> cases{
      {400, R"({"error":{"message":"temperature is too high"}})", "bad_request"},
      {422, R"({"detail":[{"msg":"Field required"}]})", "bad_request"},
      {400, R"({"error":{"code":400,"message":"API key not valid.","status":"INVALID_ARGUMENT"}})",
       "key_refused"},
      {400, R"({"error":{"message":"Unknown tool: API key not valid"}})", "bad_request"},
      {401, "<html>", "key_refused"},
      {400, R"({"error":{"code":"model_not_found","message":"No."}})", "unknown_model"},
      {404, R"({"error":"model 'x' not found"})", "unknown_model"},
      {404, R"({"error":{"message":"No such file: f1"}})", "bad_request"},
      {429, R"({"error":{"code":"insufficient_quota","message":"Pay."}})", "out_of_credit"},
      {400, R"({"type":"error","error":{"message":"Your credit balance is too low."}})", "out_of_credit"},
      {429, R"({"error":{"message":"Request too large for m on tokens per min"}})", "bad_request"},
      {200, R"({"error":{"code":429,"message":"Slow down."}})", "rate_limited"},
      {400, R"({"error":{"code":"content_filter","message":"No."}})", "moderated"},
      {403, R"({"error":{"code":403,"message":"Your input was flagged for x"}})", "moderated"},
      {400, R"({"error":{"code":"tool_use_failed","message":"No call."}})", "bad_answer"},
      {500, R"({"error":{"message":"image input is not supported"}})", "bad_request"},
      {400, R"({"error":{"message":"prompt is too long: 3 tokens > 2 maximum"}})", "overflow"},
      {529, R"({"type":"error","error":{"type":"overloaded_error","message":"Busy"}})", "other"},
      {502, "<html>", "other"},
  };
  for (const auto& [status, body, verdict] : cases) EXPECT_EQ(verdict_on(status, body), verdict) << body;
}

TEST(ErrorCause, ReadsGooglesWait) {
  const auto wait_in = [](const std::string& delay) {
    return failure_in(429, R"({"error":{"details":[{},{"retryDelay":")" + delay + "\"}]}}").retry_after;
  };
  EXPECT_EQ(wait_in("48.9s"), std::chrono::milliseconds(48'900));
  EXPECT_EQ(wait_in("1e300s"), std::chrono::days(365));
  EXPECT_EQ(wait_in("soon"), std::nullopt);
}

/// Model-labelled, one recording for each wording. Every other recorded error means what its status says.
const std::map<std::string, std::string_view> kMisleading{
    {"deepseek-426e280b", "overflow"},        {"openrouter-969faf22", "overflow"},
    {"perplexity-dd8e961d", "overflow"},      {"llamacpp-e54667be", "overflow"},
    {"llamacpp-dcf6611b", "overflow"},        {"anthropic-1b31bcf4", "overflow"},
    {"openai-fdcda10d", "overflow"},          {"baseten-81af236a", "key_refused"},
    {"gemini-5b8a9ea5", "key_refused"},       {"xai-a194edf1", "key_refused"},
    {"deepseek-ec63813d", "unknown_model"},   {"deepseek-43a0940e", "unknown_model"},
    {"deepseek-367b8521", "unknown_model"},   {"huggingface-ed7c03ab", "unknown_model"},
    {"openai-e35978b0", "unknown_model"},     {"openrouter-b077817a", "unknown_model"},
    {"openrouter-9596caf0", "unknown_model"}, {"perplexity-c0865e9e", "unknown_model"},
    {"xiaomi-3f041344", "unknown_model"},     {"mistral-8f7a50c9", "unknown_model"},
    {"gemini-bb39a8de", "unknown_model"},     {"openai-29c97525", "unknown_model"},
    {"openai-5b6c0bdc", "unknown_model"},     {"openai-d908e62a", "unknown_model"},
    {"openai-aff028a9", "unknown_model"},     {"groq-b254b615", "bad_answer"},
    {"cerebras-1d9d2035", "bad_request"},     {"llamacpp-5b30e7db", "bad_request"},
    {"llamacpp-5bd3ae74", "bad_request"},     {"xiaomi-21d7df27", "bad_request"},
};

const std::map<int, std::string_view> kPlainMeanings{
    {400, "bad_request"},   {401, "key_refused"}, {402, "out_of_credit"}, {403, "other"},
    {404, "unknown_model"}, {422, "bad_request"}, {429, "rate_limited"},  {500, "other"},
    {502, "other"},         {503, "other"},
};

std::string wording_of(const test::Recording& recording) {
  const Failure failure = failure_in(recording.status, recording.body);
  return failure.message + failure.param;
}

TEST(ErrorCause, CoversEveryRecordedError) {
  std::vector<test::Recording> errors;
  std::map<std::string, std::string_view> labels;
  for (const Api api : kUpstreamApis) {
    for (test::Recording& recording : test::load_recordings(name_of(api))) {
      if (kMisleading.contains(recording.id)) labels[wording_of(recording)] = kMisleading.at(recording.id);
      if (recording.status >= 400) errors.push_back(std::move(recording));
    }
  }
  if (errors.empty()) GTEST_SKIP() << "no corpus";
  for (const test::Recording& error : errors) {
    const std::string wording = wording_of(error);
    EXPECT_EQ(verdict_on(error.status, error.body),
              labels.contains(wording) ? labels[wording] : kPlainMeanings.at(error.status))
        << error.id << ": " << wording;
    // Only an HTML page has no message to pass on.
    EXPECT_EQ(wording.starts_with("The upstream reported"), error.body.starts_with('<')) << error.id;
  }
}

}  // namespace
}  // namespace holdfast

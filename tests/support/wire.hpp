#pragma once

#include <string>
#include <string_view>

#include "core/json/writer.hpp"
#include "tests/support/relay.hpp"

/// Short ways to write requests and upstream events by hand.
namespace holdfast::test {

inline std::string json_text(std::string_view text) {
  Buffer out;
  return std::string(json::Writer(out).value(text).buffer().view());
}

/// `more` is further members, each with a comma before it.
inline std::string chat_request(const std::string& more = "") {
  return R"({"model":"m","messages":[{"role":"user","content":"Hi"}])" + more + "}";
}

inline std::string responses_request(const std::string& more = "") {
  return R"({"model":"m","input":"Hi")" + more + "}";
}

inline const std::string kStreamed = R"(,"stream":true,"stream_options":{"include_usage":true})";
inline const std::string kCitySchema =
    R"({"type":"object","properties":{"city":{"type":"string"}},"required":["city"],"additionalProperties":false})";
/// `weather`, which is strict, and `mail`, which is not.
inline const std::string kChatTools =
    R"(,"tools":[{"type":"function","function":{"name":"weather","strict":true,"parameters":)" + kCitySchema +
    R"(}},{"type":"function","function":{"name":"mail","parameters":{"required":["to"]}}}])";
inline const std::string kResponsesTools =
    R"(,"tools":[{"type":"function","name":"weather","strict":true,"parameters":)" + kCitySchema +
    R"(},{"type":"function","name":"mail","parameters":{"required":["to"]}}])";

inline std::string chunk(const std::string& delta, const std::string& reason = "null",
                         const std::string& more = "") {
  return R"({"id":"c1","object":"chat.completion.chunk","created":1,"model":"m","choices":[{"index":0,"delta":)" +
         delta + R"(,"finish_reason":)" + reason + "}]" + more + "}";
}

inline std::string text_chunk(std::string_view text) {
  return chunk(R"({"content":)" + json_text(text) + "}");
}

/// Without a name it continues a call.
inline std::string call_chunk(int index, const std::string& name, std::string_view arguments) {
  const std::string number = std::to_string(index);
  const std::string head = name.empty() ? R"("function":{)"
                                        : R"("id":"call_)" + name + number +
                                              R"(","type":"function","function":{"name":")" + name + "\",";
  return chunk(R"({"tool_calls":[{"index":)" + number + "," + head + R"("arguments":)" +
               json_text(arguments) + "}}]}");
}

inline std::string finish_chunk(std::string_view reason, int output_tokens = 5) {
  return chunk("{}", json_text(reason),
               R"(,"usage":{"prompt_tokens":9,"completion_tokens":)" + std::to_string(output_tokens) + "}");
}

inline const std::string kDone = "[DONE]";

}  // namespace holdfast::test

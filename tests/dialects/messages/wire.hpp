#pragma once

#include "tests/support/wire.hpp"

/// Short ways to write Messages requests and events by hand.
namespace holdfast::test::anthropic {

inline const std::string kStream = R"(,"stream":true)";
/// `weather`, which is strict, and `mail`, which is not.
inline const std::string kTools = R"(,"tools":[{"name":"weather","strict":true,"input_schema":)" +
                                  kCitySchema + R"(},{"name":"mail","input_schema":{"type":"object"}}])";
inline const std::string kFormat =
    R"(,"output_config":{"format":{"type":"json_schema","schema":)" + kCitySchema + "}}";

inline std::string conversation(const std::string& messages, const std::string& more = "") {
  return R"({"model":"m","max_tokens":4096,"messages":[)" + messages + "]" + more + "}";
}

inline std::string request(const std::string& more = "") {
  return conversation(R"({"role":"user","content":"Hi"})", more);
}

inline Passage to_claude(Api client, const std::string& body,
                         const std::string& model = "claude-sonnet-4-5") {
  return {client, body, Api::messages, Kind::anthropic, model};
}

inline std::string message(const std::string& blocks, const std::string& reason = "end_turn") {
  return R"({"id":"msg_1","type":"message","role":"assistant","model":"m","content":[)" + blocks +
         R"(],"stop_reason":")" + reason +
         R"(","stop_sequence":null,"usage":{"input_tokens":9,"output_tokens":5}})";
}

inline std::string start(const std::string& usage = R"({"input_tokens":9,"output_tokens":1})",
                         const std::string& blocks = "") {
  return R"({"type":"message_start","message":{"id":"msg_1","type":"message","role":"assistant","model":"m","content":[)" +
         blocks + R"(],"stop_reason":null,"usage":)" + usage + "}}";
}

inline std::string open(int index, const std::string& block = R"({"type":"text","text":""})") {
  return R"({"type":"content_block_start","index":)" + std::to_string(index) + R"(,"content_block":)" +
         block + "}";
}

inline std::string call(const std::string& name, const std::string& input = "{}") {
  return R"({"type":"tool_use","id":"toolu_)" + name + R"(","name":")" + name + R"(","input":)" + input + "}";
}

inline std::string delta(int index, const std::string& members, const std::string& padding = "") {
  return R"({"type":"content_block_delta","index":)" + std::to_string(index) + R"(,"delta":{)" + members +
         "}" + padding + "}";
}

inline std::string text(int index, std::string_view words, const std::string& padding = "") {
  return delta(index, R"("type":"text_delta","text":)" + json_text(words), padding);
}

inline std::string input(int index, std::string_view piece) {
  return delta(index, R"("type":"input_json_delta","partial_json":)" + json_text(piece));
}

inline std::string close(int index) {
  return R"({"type":"content_block_stop","index":)" + std::to_string(index) + "}";
}

inline std::string ending(const std::string& reason, const std::string& usage = R"({"output_tokens":5})") {
  return R"({"type":"message_delta","delta":{"stop_reason":")" + reason +
         R"(","stop_sequence":null},"usage":)" + usage + "}";
}

inline const std::string kStop = R"({"type":"message_stop"})";

}  // namespace holdfast::test::anthropic

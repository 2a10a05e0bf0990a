#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/json/value.hpp"
#include "core/request.hpp"

namespace holdfast::test {

struct SeenCall {
  std::string name;
  std::string arguments;

  bool operator==(const SeenCall&) const = default;
};

struct SeenUsage {
  std::int64_t input = 0;  ///< cached tokens included
  std::int64_t output = 0;
  std::int64_t cached = 0;
  std::int64_t reasoning = 0;

  bool operator==(const SeenUsage&) const = default;
};

/// What a plain client makes of an answer's first choice. It shares no code with the dialects, so it is
/// their oracle, for what an upstream sent as well as for what we send.
struct Seen {
  std::string text;
  std::string refusal;
  std::string reasoning;
  std::vector<SeenCall> calls;
  std::vector<std::string> call_ids;
  std::string ending;  ///< stop, tool_calls, length, content_filter or error; empty if none was given
  std::string error_code;
  std::optional<SeenUsage> usage;
  std::string receipt;  ///< JSON
  /// Each way in which the answer breaks its API's rules. Ours must break none.
  std::vector<std::string> faults;

  void expect(bool holds, std::string_view rule) {
    if (!holds) faults.emplace_back(rule);
  }
};

struct SeenEvent {
  std::string name;
  std::string data;
};

std::vector<SeenEvent> split_events(std::string_view stream);

Seen read_answer(Api api, std::string_view bytes);

/// The readers behind `read_answer`, one for each API.
Seen read_chat_body(json::Value body);
Seen read_chat_stream(const std::vector<SeenEvent>& events);
Seen read_responses_body(json::Value body);
Seen read_responses_stream(const std::vector<SeenEvent>& events);
Seen read_gemini_body(json::Value body);
Seen read_gemini_stream(const std::vector<SeenEvent>& events);
Seen read_messages_body(json::Value body);
Seen read_messages_stream(const std::vector<SeenEvent>& events);

inline std::string text_of(json::Value value) {
  return value.string().str();
}

void PrintTo(const SeenCall& call, std::ostream* out);
void PrintTo(const SeenUsage& usage, std::ostream* out);

}  // namespace holdfast::test

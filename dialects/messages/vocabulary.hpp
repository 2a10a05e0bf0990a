#pragma once

#include <string_view>

#include "core/event.hpp"
#include "dialects/members.hpp"

namespace holdfast::messages {

/// How Messages spells one kind of streamed text.
struct Spelling {
  Channel channel;
  std::string_view delta_type;
  std::string_view text_key;  ///< in the delta and, but for a call, in the block
};

inline constexpr Spelling kText{Channel::text, "text_delta", "text"};
inline constexpr Spelling kThinking{Channel::reasoning, "thinking_delta", "thinking"};
inline constexpr Spelling kInput{Channel::arguments, "input_json_delta", "partial_json"};

/// A paused turn counts as cut: it is unfinished, so it owes no answer and no call. A refusal comes from
/// Anthropic's classifiers, at any point of the answer.
inline Ending ending_of(std::string_view stop_reason) {
  if (is_any_of(stop_reason, {"end_turn", "stop_sequence"})) return Ending::stop;
  if (is_any_of(stop_reason, {"max_tokens", "model_context_window_exceeded", "pause_turn", "compaction"}))
    return Ending::length;
  if (stop_reason == "tool_use") return Ending::tool_calls;
  return stop_reason == "refusal" ? Ending::filtered : Ending::unstated;
}

/// Between equal APIs, `Finish::extras.choice` is this, the upstream's reason and a closing quote.
inline constexpr std::string_view kOwnReason = R"("stop_reason":")";

inline bool is_thinking(json::Value block) {
  return block["type"] == "thinking" || block["type"] == "redacted_thinking";
}

/// A tool that Anthropic defines is declared by its type, and called by the name that the request gives it.
inline ToolRef tool_called(const Request& request, json::String name) {
  for (const Tool& tool : request.tools) {
    if (request.api == Api::messages && tool.kind == Tool::Kind::built_in &&
        tool.source["name"].string() == name)
      return {Tool::Kind::built_in, tool.name};
  }
  return {.name = name};
}

}  // namespace holdfast::messages

#pragma once

#include <array>
#include <string_view>

#include "core/event.hpp"

namespace holdfast::responses {

/// How Responses spells one kind of streamed text.
struct Spelling {
  Channel channel;
  std::string_view delta_event;
  std::string_view done_event;
  std::string_view text_key;   ///< in the done event, and in the part or call
  std::string_view part_type;  ///< empty for a call's text, which is in no part
  std::string_view index_key;
  std::string_view part_added_event;
  std::string_view part_done_event;
};

/// Starts the id of a reasoning item that we made, and that no provider knows.
inline constexpr std::string_view kOwnReasoningPrefix = "rs_hf";

inline constexpr std::string_view kPartAdded = "response.content_part.added";
inline constexpr std::string_view kPartDone = "response.content_part.done";

inline constexpr Spelling kOutputText{Channel::text,
                                      "response.output_text.delta",
                                      "response.output_text.done",
                                      "text",
                                      "output_text",
                                      "content_index",
                                      kPartAdded,
                                      kPartDone};
inline constexpr Spelling kRefusal{Channel::refusal,
                                   "response.refusal.delta",
                                   "response.refusal.done",
                                   "refusal",
                                   "refusal",
                                   "content_index",
                                   kPartAdded,
                                   kPartDone};
inline constexpr Spelling kReasoningText{Channel::reasoning,
                                         "response.reasoning_text.delta",
                                         "response.reasoning_text.done",
                                         "text",
                                         "reasoning_text",
                                         "content_index",
                                         kPartAdded,
                                         kPartDone};
inline constexpr Spelling kSummaryText{Channel::summary,
                                       "response.reasoning_summary_text.delta",
                                       "response.reasoning_summary_text.done",
                                       "text",
                                       "summary_text",
                                       "summary_index",
                                       "response.reasoning_summary_part.added",
                                       "response.reasoning_summary_part.done"};
inline constexpr Spelling kArguments{Channel::arguments, "response.function_call_arguments.delta",
                                     "response.function_call_arguments.done", "arguments"};
inline constexpr Spelling kCustomInput{Channel::arguments, "response.custom_tool_call_input.delta",
                                       "response.custom_tool_call_input.done", "input"};
/// Open Responses' own names for raw reasoning. We read them, and write OpenAI's, as its SDK throws on these.
inline constexpr Spelling kOpenReasoning{Channel::reasoning,
                                         "response.reasoning.delta",
                                         "response.reasoning.done",
                                         "text",
                                         "reasoning_text",
                                         "content_index",
                                         "response.reasoning_part.added",
                                         "response.reasoning_part.done"};

inline constexpr std::array kSpellings{&kOutputText, &kArguments,   &kSummaryText,  &kReasoningText,
                                       &kRefusal,    &kCustomInput, &kOpenReasoning};

}  // namespace holdfast::responses

#pragma once

#include <string_view>

#include "core/event.hpp"
#include "core/json/writer.hpp"

namespace holdfast {

/// Chat and Responses give usage the same shape under different names.
struct UsageKeys {
  std::string_view input;
  std::string_view output;
  std::string_view input_details;
  std::string_view output_details;
};

inline constexpr UsageKeys kChatUsage{"prompt_tokens", "completion_tokens", "prompt_tokens_details",
                                      "completion_tokens_details"};
inline constexpr UsageKeys kResponsesUsage{"input_tokens", "output_tokens", "input_tokens_details",
                                           "output_tokens_details"};

/// A count, if `value` is a plausible one.
std::optional<std::uint64_t> token_count(json::Value value);

Usage read_usage(json::Value usage, const UsageKeys& keys);

/// Writes the `usage` member, with whatever else its source says.
void write_usage(json::Writer& out, const Usage& usage, const UsageKeys& keys);

}  // namespace holdfast

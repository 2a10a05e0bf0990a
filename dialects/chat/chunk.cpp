#include "dialects/chat/chunk.hpp"

namespace holdfast::chat {

using json::Member;
using json::Value;

void Envelope::read(Value chunk, bool keeps_extras) {
  root = chunk;
  choices = usage = {};
  has_receipt = false;
  extras.clear();
  free_count = 0;
  int names = 0;
  for (const Member member : chunk.members()) {
    const auto [key, value, key_node] = member;
    if (key == "choices") {
      choices = value.is_array() ? value : Value();
    } else if (key == "usage") {
      usage = json::either(value, usage);
    } else if (key == "holdfast") {
      has_receipt = true;
    } else if (is_any_of(key, {"id", "object", "model"})) {
      names += value.string().empty() || value == "chat.completion" ? 0 : 1;
    } else {
      names += key == "created" && value.is_number() ? 1 : 0;
      if (key == "x_groq") usage = json::either(usage, value["usage"]);
      if (keeps_extras && key != "created") extras.add(member);
      if (free_count < free.size()) free[free_count++] = member;
    }
  }
  has_names = names == 4;
}

bool ChoiceDelta::is_one_piece() const {
  const std::size_t texts = std::ranges::count_if(std::array{text, refusal, reasoning},
                                                  [](Value value) { return !value.is_blank(); });
  return texts + calls.count() == 1 && index.is_number() && !reason.is_set() && !has_message &&
         !legacy_call.is_set() && !text.is_array() && details.is_blank();
}

ChoiceDelta ChoiceReader::read(Value choice, bool is_body) {
  ChoiceDelta read;
  Value delta;
  Value message;
  choice_extras_.clear();
  for (const Member member : choice.members()) {
    if (member.key == "index") {
      read.index = member.value;
    } else if (member.key == "delta") {
      delta = member.value;
    } else if (member.key == "message") {
      message = member.value;
    } else if (member.key == "finish_reason") {
      read.reason = member.value;
    } else if (keeps_extras_) {
      choice_extras_.add(member);
      read.has_extras |= !member.value.is_blank();
    }
  }
  read.has_message = message.exists();
  read_delta(is_body ? json::either(message, delta) : json::either(delta, message), read);
  return read;
}

void ChoiceReader::read_delta(Value delta, ChoiceDelta& read) {
  delta_extras_.clear();
  for (const Member member : delta.members()) {
    const auto [key, value, key_node] = member;
    const bool is_reasoning = key == "reasoning_content" || key == "reasoning";
    if (key == "content") {
      read.text = value;
    } else if (key == "tool_calls") {
      read.calls = value;
    } else if (key == "refusal") {
      read.refusal = value;
    } else if (key == "reasoning_details" && seals_) {
      read.details = value;
    } else if (key == "function_call") {
      read.legacy_call = value;
    } else if (is_reasoning && !value.string().empty() && !read.reasoning.exists()) {
      read.reasoning = value;
      read.reasoning_key = key;
    } else if (key != "role" && !(is_reasoning && value.is_blank())) {
      if (keeps_extras_) delta_extras_.add(member);
      if (value.is_blank()) continue;
      read.has_extras |= keeps_extras_;
      read.has_images |= key == "images";
      // Snowflake sends an audio object of blanks with every answer.
      read.has_audio |= key == "audio" && (!value["data"].is_blank() || !value["transcript"].is_blank());
      read.has_annotations |= key == "annotations";
    }
  }
}

std::optional<Ending> ending_of(std::string_view finish_reason) {
  const auto is = [finish_reason](std::initializer_list<std::string_view> words) {
    return is_any_of(finish_reason, words);
  };
  if (is({"stop", "eos", "eos_token", "end_turn", "stop_sequence"})) return Ending::stop;
  if (is({"tool_calls", "function_call"})) return Ending::tool_calls;
  if (is({"length", "max_tokens", "MAX_TOKENS", "max_output_tokens", "model_length",
          "model_context_window_exceeded"})) {
    return Ending::length;
  }
  if (finish_reason.starts_with("content_filter") ||
      is({"sensitive", "guardrail_intervened", "SAFETY", "RECITATION", "PROHIBITED_CONTENT", "BLOCKLIST",
          "SPII"})) {
    return Ending::filtered;
  }
  if (is({"error", "abort", "cancelled", "timeout", "network_error", "insufficient_system_resource",
          "MALFORMED_FUNCTION_CALL"})) {
    return std::nullopt;
  }
  return finish_reason == "refusal" ? Ending::refusal : Ending::unstated;
}

}  // namespace holdfast::chat

#include "dialects/messages/usage.hpp"

#include "dialects/members.hpp"
#include "dialects/usage.hpp"

namespace holdfast::messages {

void UsageReader::read_input(json::Value usage) {
  const auto uncached = token_count(usage["input_tokens"]);
  const auto cached = token_count(usage["cache_read_input_tokens"]);
  const auto written = token_count(usage["cache_creation_input_tokens"]);
  // No prompt is empty: some servers write zeros for what they have not counted or have said before.
  if (uncached.value_or(0) + cached.value_or(0) + written.value_or(0) == 0) return;
  uncached_ = uncached.value_or(uncached_);
  read_.cached = cached.value_or(read_.cached);
  read_.cache_write = written.value_or(read_.cache_write);
  read_.long_cache_write = std::min(
      read_.cache_write,
      token_count(usage["cache_creation"]["ephemeral_1h_input_tokens"]).value_or(read_.long_cache_write));
  read_.input = uncached_ + read_.cached + read_.cache_write;
}

void UsageReader::read_output(json::Value usage) {
  if (const auto output = token_count(usage["output_tokens"])) read_.output = output;
  read_.reasoning = token_count(usage["output_tokens_details"]["thinking_tokens"]).value_or(read_.reasoning);
}

Usage UsageReader::usage() const {
  Usage usage = read_;
  if (!usage.input && usage.output == 0) usage.output.reset();
  usage.reasoning = std::min(usage.reasoning, usage.output.value_or(0));
  return usage;
}

void write_usage(json::Writer& out, const Usage& usage, std::string_view receipt) {
  const std::uint64_t input = usage.input.value_or(0);
  out.object("usage").field("input_tokens", input - std::min(input, usage.cached + usage.cache_write));
  out.field("cache_creation_input_tokens", usage.cache_write).field("cache_read_input_tokens", usage.cached);
  out.field("output_tokens", usage.output.value_or(0));
  if (const json::Value details = usage.source["output_tokens_details"];
      usage.reasoning != 0 || details.is_set() || !receipt.empty()) {
    out.object("output_tokens_details").field("thinking_tokens", usage.reasoning);
    out.splice(Members().collect(details, {"thinking_tokens", "holdfast"}));
    if (!receipt.empty()) out.field("holdfast", json::Raw{receipt});
    out.end_object();
  }
  for (const json::Member member : usage.source.members()) {
    if (!is_any_of(member.key, {"input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens",
                                "output_tokens", "output_tokens_details", "estimated"})) {
      out.splice(member.raw());
    }
  }
  if (usage.counted || usage.source["estimated"].is_true()) out.field("estimated", true);
  out.end_object();
}

}  // namespace holdfast::messages

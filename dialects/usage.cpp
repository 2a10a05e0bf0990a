#include "dialects/usage.hpp"

#include "dialects/members.hpp"

namespace holdfast {
namespace {

void splice_others(json::Writer& out, json::Value object, std::initializer_list<std::string_view> written) {
  for (const json::Member member : object.members()) {
    if (!is_any_of(member.key, written)) out.splice(member.raw());
  }
}

}  // namespace

std::optional<std::uint64_t> token_count(json::Value value) {
  constexpr std::int64_t kMost = std::int64_t{1} << 40U;
  const std::optional<std::int64_t> count = value.integer();
  if (!count || *count < 0 || *count > kMost) return std::nullopt;
  return *count;
}

Usage read_usage(json::Value usage, const UsageKeys& keys) {
  using json::either;
  const json::Value input_details = usage[keys.input_details];
  const json::Value cached = either(input_details["cached_tokens"],
                                    either(usage["prompt_cache_hit_tokens"], usage["num_cached_tokens"]));
  const json::Value reasoning =
      either(usage[keys.output_details]["reasoning_tokens"], usage["reasoning_tokens"]);
  Usage read{.input = token_count(usage[keys.input]),
             .output = token_count(usage[keys.output]),
             .cached = token_count(cached).value_or(0),
             .cache_write = token_count(input_details["cache_write_tokens"]).value_or(0),
             .reasoning = token_count(reasoning).value_or(0)};
  // No prompt is empty: some servers write zeros when they have not counted.
  if (read.input == 0) {
    read.input.reset();
    if (read.output == 0) read.output.reset();
  }
  if (!read.input || !read.output) return {.input = read.input, .output = read.output};

  // xAI leaves reasoning out of the output, which shows in the total.
  if (token_count(usage["total_tokens"]) == *read.input + *read.output + read.reasoning)
    *read.output += read.reasoning;
  // A part cannot exceed its whole, though some report so, and clients subtract them.
  read.cached = std::min(read.cached, *read.input);
  read.cache_write = std::min(read.cache_write, *read.input - read.cached);
  read.reasoning = std::min(read.reasoning, *read.output);
  return read;
}

void write_usage(json::Writer& out, const Usage& usage, const UsageKeys& keys) {
  const std::uint64_t input = usage.input.value_or(0);
  const std::uint64_t output = usage.output.value_or(0);
  // Some totals include tokens, such as audio, that neither count does.
  const std::uint64_t total = std::max(input + output, token_count(usage.source["total_tokens"]).value_or(0));
  out.object("usage").field(keys.input, input).field(keys.output, output).field("total_tokens", total);

  out.object(keys.input_details)
      .field("cached_tokens", usage.cached)
      .field("cache_write_tokens", usage.cache_write);
  splice_others(out, usage.source[keys.input_details], {"cached_tokens", "cache_write_tokens"});
  out.end_object().object(keys.output_details).field("reasoning_tokens", usage.reasoning);
  splice_others(out, usage.source[keys.output_details], {"reasoning_tokens"});
  out.end_object();

  splice_others(
      out, usage.source,
      {keys.input, keys.output, "total_tokens", keys.input_details, keys.output_details, "estimated"});
  if (usage.counted || usage.source["estimated"].is_true()) out.field("estimated", true);
  out.end_object();
}

}  // namespace holdfast

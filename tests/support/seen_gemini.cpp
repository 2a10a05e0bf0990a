#include "core/json/document.hpp"
#include "tests/support/seen.hpp"

namespace holdfast::test {
namespace {

using json::Value;

std::string without_spacing(std::string_view text) {
  std::string compact;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') in_string = !in_string;
    if (in_string || std::isspace(static_cast<unsigned char>(text[i])) == 0) compact += text[i];
    if (text[i] == '\\') compact += text[++i];
  }
  return compact;
}

void add_candidate(Seen& seen, Value candidate) {
  for (const Value part : candidate["content"]["parts"].elements()) {
    (part["thought"].is_true() ? seen.reasoning : seen.text) += text_of(part["text"]);
    if (const Value call = part["functionCall"]; call.is_set()) {
      seen.calls.push_back({text_of(call["name"]), without_spacing(call["args"].raw())});
      seen.call_ids.push_back(text_of(call["id"]));
    }
  }
  const Value reason = candidate["finishReason"];
  if (reason == "STOP") seen.ending = "stop";
  if (reason == "MAX_TOKENS") seen.ending = "length";
  if (reason == "SAFETY" || reason == "MODEL_ARMOR") seen.ending = "content_filter";
}

void add_chunk(Seen& seen, Value chunk) {
  for (const Value candidate : chunk["candidates"].elements()) {
    if (candidate["index"].integer().value_or(0) == 0) add_candidate(seen, candidate);
  }
  if (chunk["promptFeedback"]["blockReason"].is_set()) seen.ending = "content_filter";
  const auto count = [&](std::string_view key) { return chunk["usageMetadata"][key].integer().value_or(0); };
  if (count("promptTokenCount") == 0) return;
  // Worked out from the total, so that a count which is lost or taken twice shows.
  const std::int64_t output = count("candidatesTokenCount") + count("thoughtsTokenCount");
  seen.usage = {count("totalTokenCount") - output, output, count("cachedContentTokenCount"),
                count("thoughtsTokenCount")};
}

}  // namespace

Seen read_gemini_body(Value body) {
  Seen seen;
  add_chunk(seen, body);
  for (const Value chunk : body.elements()) add_chunk(seen, chunk);
  return seen;
}

Seen read_gemini_stream(const std::vector<SeenEvent>& events) {
  Seen seen;
  json::Document document;
  for (const SeenEvent& event : events) add_chunk(seen, document.parse_copy(event.data).value_or(Value()));
  return seen;
}

}  // namespace holdfast::test

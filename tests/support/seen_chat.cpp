#include "core/json/document.hpp"
#include "tests/support/seen.hpp"

namespace holdfast::test {
namespace {

using json::either;
using json::Value;

void add_call(Seen& seen, Value call, std::size_t index) {
  if (index >= seen.calls.size()) {
    seen.expect(index == seen.calls.size(), "call indexes count from 0");
    seen.expect(!call["id"].is_blank() && call["type"].is_string(), "a call starts with its id and type");
    seen.calls.resize(index + 1);
    seen.call_ids.resize(index + 1, text_of(call["id"]));
  }
  const Value details = either(call["function"], call["custom"]);
  if (!details["name"].is_blank()) seen.calls[index].name = text_of(details["name"]);
  const Value arguments = either(details["arguments"], details["input"]);
  seen.calls[index].arguments += arguments.is_object() ? std::string(arguments.raw()) : text_of(arguments);
}

void add_message(Seen& seen, Value message, bool streamed) {
  seen.text += text_of(message["content"]);
  for (const Value part : message["content"].elements()) {
    seen.text += text_of(part["text"]);
    for (const Value thought : part["thinking"].elements()) seen.reasoning += text_of(thought["text"]);
  }
  seen.refusal += text_of(message["refusal"]);
  seen.reasoning +=
      text_of(message[message["reasoning_content"].is_blank() ? "reasoning" : "reasoning_content"]);
  for (const Value call : message["tool_calls"].elements()) {
    add_call(seen, call, streamed ? call["index"].integer().value_or(0) : seen.calls.size());
  }
}

void add_chunk(Seen& seen, Value chunk, bool streamed) {
  seen.receipt = chunk["holdfast"].raw();
  if (!chunk["error"].is_blank()) {
    seen.expect(seen.ending.empty(), "one ending");
    seen.ending = "error";
    seen.error_code = text_of(chunk["error"]["code"]);
    return;
  }
  seen.expect(!chunk["id"].is_blank() && chunk["created"].is_number() && chunk["model"].is_string(),
              "identity");
  if (const Value usage = either(chunk["usage"], chunk["x_groq"]["usage"]);
      usage["prompt_tokens"].is_number()) {
    const Value cached = either(usage["prompt_tokens_details"]["cached_tokens"],
                                either(usage["prompt_cache_hit_tokens"], usage["num_cached_tokens"]));
    const Value reasoning =
        either(usage["completion_tokens_details"]["reasoning_tokens"], usage["reasoning_tokens"]);
    seen.usage = {*usage["prompt_tokens"].integer(), usage["completion_tokens"].integer().value_or(0),
                  cached.integer().value_or(0), reasoning.integer().value_or(0)};
  }
  for (const Value choice : chunk["choices"].elements()) {
    if (choice["index"].integer() > 0) continue;
    seen.expect(seen.ending.empty(), "nothing follows the ending");
    add_message(seen, choice[streamed ? "delta" : "message"], streamed);
    if (!choice["finish_reason"].is_blank() && seen.ending != "error")
      seen.ending = text_of(choice["finish_reason"]);
  }
}

}  // namespace

Seen read_chat_body(Value body) {
  Seen seen;
  add_chunk(seen, body, false);
  seen.expect(seen.ending == "error" || seen.usage, "usage");
  seen.expect(!seen.ending.empty(), "an ending");
  return seen;
}

Seen read_chat_stream(const std::vector<SeenEvent>& events) {
  Seen seen;
  json::Document document;
  for (const SeenEvent& event : events) {
    if (event.data == "[DONE]") {
      seen.expect(&event == &events.back(), "[DONE] is last");
    } else if (const auto chunk = document.parse_copy(event.data)) {
      add_chunk(seen, *chunk, true);
    } else {
      seen.expect(false, "events are JSON");
    }
  }
  seen.expect(!events.empty() && events.back().data == "[DONE]", "[DONE]");
  seen.expect(!seen.ending.empty(), "an ending");
  return seen;
}

}  // namespace holdfast::test

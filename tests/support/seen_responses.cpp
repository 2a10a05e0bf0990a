#include <map>

#include "core/json/document.hpp"
#include "tests/support/seen.hpp"

namespace holdfast::test {
namespace {

using json::either;
using json::Value;

void add_item(Seen& seen, Value item) {
  if (item["type"] == "function_call" || item["type"] == "custom_tool_call") {
    seen.calls.push_back({text_of(item["name"]), text_of(either(item["arguments"], item["input"]))});
    seen.call_ids.push_back(text_of(item["call_id"]));
  }
  for (const Value part : item["summary"].elements()) seen.reasoning += text_of(part["text"]);
  for (const Value part : item["content"].elements()) {
    (item["type"] == "reasoning" ? seen.reasoning : seen.text) += text_of(part["text"]);
    seen.refusal += text_of(part["refusal"]);
  }
}

/// Follows the life cycle of items and parts that Open Responses lays down.
class LifeCycle {
 public:
  explicit LifeCycle(Seen& seen) : seen_(seen) {}

  void add(Value event) {
    const std::string type = text_of(event["type"]);
    const std::int64_t index = event["output_index"].integer().value_or(-1);
    if (type == "response.output_item.added") {
      seen_.expect(index == added_++ && !event["item"]["id"].is_blank(),
                   "items are added in order, with ids");
      open_[index] = {.id = text_of(event["item"]["id"])};
    } else if (index >= 0) {
      seen_.expect(open_.contains(index), "events are for open items");
      add_to_item(type, event, index);
    }
  }

  /// Compares the final output with what the events said.
  void end(Value response) {
    if (response["status"] == "failed") return;
    seen_.expect(open_.empty(), "every item is done");
    std::int64_t index = 0;
    for (const Value item : response["output"].elements()) {
      seen_.expect(done_[index++] == item.raw(), "the final output repeats the done items");
      const bool is_last = index == added_;
      seen_.expect(item["status"] != "incomplete" || (is_last && response["status"] == "incomplete"),
                   "only the last item of an incomplete response is incomplete");
    }
    seen_.expect(index == added_, "the final output has every item");
  }

 private:
  struct Open {
    std::string id;
    std::string deltas;
    bool in_part = false;
  };

  void add_to_item(const std::string& type, Value event, std::int64_t index) {
    Open& item = open_[index];
    seen_.expect(either(event["item_id"], event["item"]["id"]) == item.id, "an item keeps its id");
    const bool is_call = type.contains("function_call_arguments") || type.contains("custom_tool_call_input");
    const bool is_text = is_call || type.contains("_text.d") || type.contains("refusal");
    if (type.ends_with("_part.added") || type.ends_with("_part.done")) {
      seen_.expect(std::exchange(item.in_part, type.ends_with("added")) != type.ends_with("added"),
                   "parts nest");
    } else if (is_text && type.ends_with(".delta")) {
      seen_.expect(item.in_part != is_call, "text is inside a part");
      item.deltas += event["delta"].string().escaped();
    } else if (is_text) {
      const Value whole =
          either(either(event["text"], event["refusal"]), either(event["arguments"], event["input"]));
      seen_.expect(whole.string() == json::String(std::exchange(item.deltas, "")),
                   "a done event repeats the deltas");
    } else if (type == "response.output_item.done") {
      seen_.expect(!item.in_part && item.deltas.empty(), "parts are done before their item");
      seen_.expect(event["item"]["status"].is_string(), "items have a status");
      done_[index] = event["item"].raw();
      open_.erase(index);
    }
  }

  Seen& seen_;
  std::int64_t added_ = 0;
  std::map<std::int64_t, Open> open_;
  std::map<std::int64_t, std::string> done_;
};

}  // namespace

Seen read_responses_body(Value body) {
  Seen seen;
  seen.receipt = body["holdfast"].raw();
  for (const Value item : body["output"].elements()) add_item(seen, item);
  if (const Value usage = body["usage"]; usage["input_tokens"].is_number()) {
    seen.usage = {*usage["input_tokens"].integer(), usage["output_tokens"].integer().value_or(0),
                  usage["input_tokens_details"]["cached_tokens"].integer().value_or(0),
                  usage["output_tokens_details"]["reasoning_tokens"].integer().value_or(0)};
  }
  if (body["error"].is_set()) {
    seen.ending = "error";
    seen.error_code = text_of(body["error"]["code"]);
    return seen;
  }
  if (body["status"] == "completed") seen.ending = seen.calls.empty() ? "stop" : "tool_calls";
  if (body["status"] == "incomplete") {
    seen.ending = body["incomplete_details"]["reason"] == "content_filter" ? "content_filter" : "length";
  }
  seen.expect(!seen.ending.empty() && seen.usage, "an ending and usage");
  return seen;
}

Seen read_responses_stream(const std::vector<SeenEvent>& events) {
  Seen rules;
  Seen seen;
  LifeCycle life_cycle(rules);
  json::Document document;
  std::int64_t sequence = 0;
  for (const SeenEvent& sent : events) {
    if (sent.data == "[DONE]") continue;
    const Value event = document.parse_copy(sent.data).value_or(Value());
    rules.expect(event["type"] == sent.name, "an event is JSON and is named after its type");
    rules.expect((sequence == 0) == (event["type"] == "response.created"), "response.created is first");
    rules.expect(event["sequence_number"].integer() == sequence++, "sequence numbers count from 0");
    rules.expect(seen.ending.empty(), "nothing follows the ending");
    life_cycle.add(event);
    if (event["type"] == "response.completed" || event["type"] == "response.incomplete" ||
        event["type"] == "response.failed") {
      rules.expect(event["type"] == "response." + text_of(event["response"]["status"]),
                   "the ending matches the status");
      life_cycle.end(event["response"]);
      seen = read_responses_body(event["response"]);
    }
  }
  rules.expect(!seen.ending.empty(), "an ending");
  rules.expect(!events.empty() && events.back().data == "[DONE]", "[DONE]");
  seen.faults.insert(seen.faults.end(), rules.faults.begin(), rules.faults.end());
  return seen;
}

}  // namespace holdfast::test

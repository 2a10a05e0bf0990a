#include <map>

#include "core/json/document.hpp"
#include "tests/support/seen.hpp"

namespace holdfast::test {
namespace {

using json::Value;

class Reader {
 public:
  Seen read_body(Value body) {
    seen_.receipt = body["holdfast"].raw();
    if (body["type"] == "error") {
      add_error(body);
      return seen_;
    }
    add_message(body);
    add_ending(body);
    return finish();
  }

  Seen read_stream(const std::vector<SeenEvent>& events) {
    json::Document document;
    for (const SeenEvent& event : events) {
      const Value data = document.parse_copy(event.data).value_or(Value());
      seen_.expect(data["type"] == event.name, "an event is JSON, and is named after its type");
      seen_.expect(!stopped_, "nothing follows message_stop or an error");
      seen_.receipt = data["holdfast"].raw();
      add_event(text_of(data["type"]), data);
    }
    seen_.expect(stopped_, "message_stop or an error");
    return finish();
  }

 private:
  Seen finish() {
    seen_.expect(!seen_.ending.empty(), "an ending");
    seen_.expect(
        seen_.ending == "error" || (counts_.contains("input_tokens") && counts_.contains("output_tokens")),
        "usage");
    if (counts_.empty()) return seen_;
    const std::int64_t cached = counts_["cache_read_input_tokens"];
    seen_.usage = {counts_["input_tokens"] + cached + counts_["cache_creation_input_tokens"],
                   counts_["output_tokens"], cached, counts_["thinking_tokens"]};
    return seen_;
  }

  void add_event(const std::string& type, Value event) {
    if (type == "error") return add_error(event);
    seen_.expect((type == "message_start") != std::exchange(started_, true), "one message_start, and first");
    if (type == "message_start") {
      add_message(event["message"]);
    } else if (type == "content_block_start") {
      seen_.expect(open_type_.empty() && event["index"].integer() == blocks_, "blocks are in sequence");
      open_type_ = text_of(event["content_block"]["type"]);
      add_block(event["content_block"]);
      has_input_ = false;
    } else if (type == "content_block_delta" || type == "content_block_stop") {
      seen_.expect(!open_type_.empty() && event["index"].integer() == blocks_ - 1,
                   "only the open block is named");
      type == "content_block_stop" ? open_type_.clear() : add_delta(event["delta"]);
    } else if (type == "message_delta") {
      seen_.expect(open_type_.empty() && seen_.ending.empty(), "one message_delta, after the blocks");
      add_ending(event["delta"]);
      add_usage(event["usage"]);
    }
    stopped_ = type == "message_stop";
  }

  void add_error(Value event) {
    seen_.expect(event["error"]["type"].is_string() && event["error"]["message"].is_string(),
                 "an error's envelope");
    seen_.expect(seen_.ending.empty(), "one ending");
    seen_.ending = "error";
    seen_.error_code = text_of(event["error"]["code"]);
    stopped_ = true;
  }

  void add_message(Value message) {
    seen_.expect(!message["id"].is_blank() && message["type"] == "message" &&
                     message["role"] == "assistant" && message["model"].is_string() &&
                     message["content"].is_array(),
                 "identity");
    seen_.expect(message["usage"]["input_tokens"].is_number(), "a message starts with usage");
    add_usage(message["usage"]);
    for (const Value block : message["content"].elements()) add_block(block);
  }

  void add_block(Value block) {
    ++blocks_;
    if (block["type"] == "text") seen_.text += text_of(block["text"]);
    if (block["type"] == "thinking") {
      seen_.expect(block["signature"].is_string(), "thinking has a signature");
      seen_.reasoning += text_of(block["thinking"]);
    }
    if (block["type"] != "tool_use") return;
    seen_.expect(!block["id"].is_blank() && block["input"].is_object(), "a call has an id and an object");
    seen_.calls.push_back({text_of(block["name"]), std::string(block["input"].raw())});
    seen_.call_ids.push_back(text_of(block["id"]));
  }

  void add_delta(Value delta) {
    const std::string type = text_of(delta["type"]);
    if (type == "text_delta") seen_.expect(open_type_ == "text", "text is in a text block");
    if (type == "thinking_delta" || type == "signature_delta")
      seen_.expect(open_type_ == "thinking", "thinking is in a thinking block");
    seen_.text += text_of(delta["text"]);
    seen_.reasoning += text_of(delta["thinking"]);
    if (open_type_ != "tool_use" || delta["partial_json"].is_blank()) return;
    if (!std::exchange(has_input_, true)) seen_.calls.back().arguments.clear();
    seen_.calls.back().arguments += text_of(delta["partial_json"]);
  }

  void add_ending(Value source) {
    static const std::map<std::string, std::string> kEndings{{"end_turn", "stop"},
                                                             {"stop_sequence", "stop"},
                                                             {"tool_use", "tool_calls"},
                                                             {"max_tokens", "length"},
                                                             {"model_context_window_exceeded", "length"},
                                                             {"refusal", "content_filter"}};
    const std::string reason = text_of(source["stop_reason"]);
    seen_.expect(source["stop_sequence"].exists(), "stop_sequence");
    seen_.ending = kEndings.contains(reason) ? kEndings.at(reason) : reason;
  }

  void add_usage(Value usage) {
    for (const Value counts : {usage, usage["output_tokens_details"]}) {
      for (const json::Member member : counts.members()) {
        if (const auto count = member.value.integer()) counts_[std::string(member.key)] = *count;
      }
    }
  }

  Seen seen_;
  std::map<std::string, std::int64_t> counts_;
  std::int64_t blocks_ = 0;
  std::string open_type_;
  bool has_input_ = false;
  bool started_ = false;
  bool stopped_ = false;
};

}  // namespace

Seen read_messages_body(Value body) {
  return Reader().read_body(body);
}

Seen read_messages_stream(const std::vector<SeenEvent>& events) {
  return Reader().read_stream(events);
}

}  // namespace holdfast::test

#include "bench/prose.hpp"
#include "bench/upstream/openai.hpp"
#include "bench/upstream/state.hpp"

namespace holdfast::bench {
namespace {

using Kind = Part::Kind;
using Ending = Answer::Ending;

void read_message(json::Value message, Prompt& prompt) {
  if (message["role"] == "assistant") prompt.tool_result.reset();
  for (const json::Value block : message["content"].elements()) {
    const json::Value type = block["type"];
    if (type == "tool_result") prompt.tool_result = openai::text_of(block["content"]);
    if (type == "thinking")
      prompt.states.push_back({block["signature"].string(), block["thinking"].string()});
    if (type == "redacted_thinking") prompt.states.push_back({block["data"].string()});
  }
}

Prompt read(json::Value body, std::string_view /*path*/) {
  const json::Value schema = body["output_config"]["format"]["schema"];
  const json::Value choice = body["tool_choice"];
  Prompt prompt{.body = body,
                .model = body["model"].string(),
                .stream = body["stream"].is_true(),
                .call_required = choice["type"] == "any" || choice["type"] == "tool",
                .wants_json = schema.is_set(),
                .schema = schema};
  for (const json::Value tool : body["tools"].elements()) {
    if (tool["input_schema"].is_set()) prompt.tools.push_back({tool["name"].string(), tool["input_schema"]});
  }
  if (choice["type"] == "none") prompt.allowed.emplace();
  if (choice["type"] == "tool") prompt.allowed = {choice["name"].string()};
  prompt.heed(body["system"].string());
  for (const json::Value block : body["system"].elements()) prompt.heed(block["text"].string());
  for (const json::Value message : body["messages"].elements()) read_message(message, prompt);
  return prompt;
}

void write_error(int status, const ApiError& error, json::Writer out) {
  const char* const client_fault = status == 429 ? "rate_limit_error" : "invalid_request_error";
  out.object()
      .field("type", "error")
      .object("error")
      .field("type", status >= 500 ? "api_error" : client_fault);
  out.field("message", error.message).end_object().field("request_id", "req_011CScripted").end_object();
}

void write_stop(const Answer& answer, json::Writer& out) {
  const Kind last = answer.parts.back().kind;
  const char* reason = last == Kind::call ? "tool_use" : "end_turn";
  if (last == Kind::refusal) reason = "refusal";
  if (answer.ending == Ending::length) reason = "max_tokens";
  answer.ending == Ending::unstated ? out.field("stop_reason", nullptr) : out.field("stop_reason", reason);
  out.field("stop_sequence", nullptr);
}

void write_usage(const Answer& answer, std::size_t output, bool in_full, json::Writer& out) {
  if (!answer.input_tokens) return;
  out.object("usage").field("input_tokens", *answer.input_tokens);
  out.splice(R"("cache_creation_input_tokens":0,"cache_read_input_tokens":0)");
  if (in_full)
    out.splice(R"("cache_creation":{"ephemeral_5m_input_tokens":0,"ephemeral_1h_input_tokens":0})");
  out.field("output_tokens", output).splice(in_full ? R"("service_tier":"standard")" : "").end_object();
}

json::Writer& open_message(const Prompt& prompt, Random& random, json::Writer& out) {
  out.object().field("model", prompt.model).field("id", "msg_01" + random.letters(22));
  return out.splice(R"("type":"message","role":"assistant")").array("content");
}

/// A stream starts each block empty, and so does a body a call that was cut.
void write_block(const Part& part, bool filled, const Prompt& prompt, Random& random, json::Writer& out) {
  out.object();
  if (part.kind == Kind::call) {
    out.field("type", "tool_use").field("id", "toolu_01" + random.letters(22)).field("name", part.tool);
    out.field("input", json::Raw{filled ? std::string_view(part.text) : "{}"});
  } else if (part.kind == Kind::reasoning) {
    out.field("type", "thinking").field("thinking", filled ? part.text : "");
    out.field("signature", filled ? issue_state(prompt, random, part.text) : "");
  } else {
    out.field("type", "text").field("text", filled ? part.text : "");
  }
  out.end_object();
}

void write_body(const Prompt& prompt, const Answer& answer, Random& random, json::Writer out) {
  if (answer.ending == Ending::error) return write_error(500, kServerError, out);
  open_message(prompt, random, out);
  for (const Part& part : answer.parts) {
    write_block(part, part.kind != Kind::call || !answer.breaks_off_in(part), prompt, random, out);
  }
  write_stop(answer, out.end_array());
  write_usage(answer, openai::output_tokens(answer), true, out);
  out.end_object();
}

class Stream {
 public:
  Stream(const Prompt& prompt, const Answer& answer, Random& random)
      : prompt_(prompt), answer_(answer), random_(random) {}

  std::vector<Event> write() && {
    open_message(prompt_, random_, begin("message_start").key("message"));
    write_usage(answer_, 1, true, out_.end_array().splice(R"("stop_reason":null,"stop_sequence":null)"));
    out_.end_object();
    emit();
    for (const Part& part : answer_.parts) write_part(part);
    if (answer_.ending == Ending::error) {
      line_.assign("event: error\ndata: ");
      write_error(500, kServerError, out_);
      events_.push_back({std::string(line_.view()) + "\n\n"});
    } else if (answer_.ending != Ending::cut) {
      write_ending();
    }
    return std::move(events_);
  }

 private:
  void write_part(const Part& part) {
    write_block(part, false, prompt_, random_,
                begin("content_block_start").field("index", index_).key("content_block"));
    emit();
    if (index_ == 0) events_.push_back({"event: ping\ndata: {\"type\": \"ping\"}\n\n"});
    if (part.kind == Kind::call) write_delta("input_json_delta", "partial_json", "");
    for (const std::string_view token : tokens_of(part.text)) {
      switch (part.kind) {
        case Kind::call: write_delta("input_json_delta", "partial_json", token); break;
        case Kind::reasoning: write_delta("thinking_delta", "thinking", token); break;
        default: write_delta("text_delta", "text", token);
      }
    }
    if (answer_.breaks_off_in(part) && answer_.ending != Ending::length) return;
    if (part.kind == Kind::reasoning) {
      write_delta("signature_delta", "signature", issue_state(prompt_, random_, part.text));
    }
    begin("content_block_stop").field("index", index_++);
    emit();
  }

  void write_delta(std::string_view type, std::string_view field, std::string_view text) {
    begin("content_block_delta").field("index", index_);
    out_.object("delta").field("type", json::String(type)).field(field, text).end_object();
    emit(!text.empty());
  }

  void write_ending() {
    write_stop(answer_, begin("message_delta").object("delta"));
    write_usage(answer_, openai::output_tokens(answer_), false, out_.end_object());
    emit();
    begin("message_stop");
    emit();
  }

  json::Writer& begin(std::string_view type) {
    line_.clear();
    line_.append("event: ", type, "\ndata: {\"type\":\"", type, '"');
    return out_;
  }

  /// Anthropic pads each event with a random number of spaces.
  void emit(bool is_token = false) {
    constexpr std::string_view kSpaces = "                ";
    line_.append(kSpaces.substr(0, random_.below(kSpaces.size())), "}\n\n");
    events_.push_back({std::string(line_.view()), is_token});
  }

  const Prompt& prompt_;
  const Answer& answer_;
  Random& random_;
  Buffer line_;
  json::Writer out_{line_};
  std::size_t index_ = 0;
  std::vector<Event> events_;
};

std::vector<Event> write_stream(const Prompt& prompt, const Answer& answer, Random& random) {
  return Stream(prompt, answer, random).write();
}

}  // namespace

const Api kMessages{.path = "/messages",
                    .read = read,
                    .write_body = write_body,
                    .write_stream = write_stream,
                    .write_error = write_error,
                    .usual_fields =
                        "anthropic-ratelimit-requests-limit: 4000\r\n"
                        "anthropic-ratelimit-requests-remaining: 3999\r\n"
                        "anthropic-ratelimit-requests-reset: 2026-01-01T00:00:00Z\r\n"
                        "anthropic-ratelimit-tokens-limit: 2400000\r\n"
                        "anthropic-ratelimit-tokens-remaining: 2399000\r\n"
                        "anthropic-ratelimit-tokens-reset: 2026-01-01T00:00:00Z\r\n",
                    .request_id_field = "request-id",
                    .bad_state = "Invalid `signature` in `thinking` block"};

}  // namespace holdfast::bench

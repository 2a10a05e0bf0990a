#include <algorithm>
#include <ctime>

#include "bench/prose.hpp"
#include "bench/upstream/openai.hpp"
#include "bench/upstream/state.hpp"

namespace holdfast::bench {
namespace {

using Kind = Part::Kind;
using Ending = Answer::Ending;

constexpr std::string_view kFingerprint = "fp_51e1070cf2";

Prompt read(json::Value body, std::string_view /*path*/) {
  Prompt prompt = openai::read(body, body["response_format"]);
  json::Value result;
  for (const json::Value message : body["messages"].elements()) {
    if (message["role"] == "tool") result = message["content"];
    if (message["role"] != "assistant") continue;
    result = {};
    for (const json::Value detail : message["reasoning_details"].elements()) {
      const json::Value token = json::either(detail["data"], detail["signature"]);
      if (token.is_set()) prompt.states.push_back({token.string()});
    }
  }
  if (result.exists()) prompt.tool_result = openai::text_of(result);
  return prompt;
}

bool has(const Answer& answer, Kind kind) {
  return std::ranges::count(answer.parts, kind, &Part::kind) != 0;
}

/// OpenAI's own Chat API shows no reasoning; `reasoning_content` is what most other servers call it.
std::string_view field_of(Kind kind) {
  return kind == Kind::text ? "content" : kind == Kind::refusal ? "refusal" : "reasoning_content";
}

json::Raw finish_reason(const Answer& answer) {
  if (answer.ending == Ending::unstated) return {"null"};
  if (answer.ending == Ending::length) return {R"("length")"};
  return {has(answer, Kind::call) ? R"("tool_calls")" : R"("stop")"};
}

void write_usage(const Answer& answer, json::Writer& out) {
  const std::size_t output = openai::output_tokens(answer);
  out.object("usage").field("prompt_tokens", *answer.input_tokens).field("completion_tokens", output);
  out.field("total_tokens", *answer.input_tokens + output);
  out.splice(R"("prompt_tokens_details":{"cached_tokens":0,"audio_tokens":0})");
  out.object("completion_tokens_details").field("reasoning_tokens", openai::reasoning_tokens(answer));
  out.splice(R"("audio_tokens":0,"accepted_prediction_tokens":0,"rejected_prediction_tokens":0)");
  out.end_object().end_object();
}

void write_identity(const Prompt& prompt, std::string_view object, Random& random, json::Writer& out) {
  out.field("id", "chatcmpl-" + random.letters(29)).field("object", object);
  out.field("created", std::time(nullptr)).field("model", prompt.model);
}

void write_call(const Part& call, std::string_view arguments, Random& random, json::Writer& out) {
  out.field("id", "call_" + random.letters(24)).field("type", "function");
  out.object("function").field("name", call.tool).field("arguments", arguments).end_object();
}

/// As OpenRouter has it.
void write_state(const Prompt& prompt, Random& random, json::Writer& out) {
  out.array("reasoning_details").object().field("type", "reasoning.encrypted");
  out.field("data", issue_state(prompt, random)).splice(R"("format":"unknown","index":0)");
  out.end_object().end_array();
}

void write_message(const Prompt& prompt, const Answer& answer, Random& random, json::Writer& out) {
  out.object("message").field("role", "assistant");
  if (!has(answer, Kind::text)) out.field("content", nullptr);
  for (const Part& part : answer.parts) {
    if (part.kind != Kind::call) out.field(field_of(part.kind), part.text);
  }
  if (has(answer, Kind::reasoning)) write_state(prompt, random, out);
  if (has(answer, Kind::call)) {
    out.array("tool_calls");
    for (const Part& part : answer.parts) {
      if (part.kind != Kind::call) continue;
      write_call(part, part.text, random, out.object());
      out.end_object();
    }
    out.end_array();
  }
  if (!has(answer, Kind::refusal)) out.field("refusal", nullptr);
  out.array("annotations").end_array().end_object();
}

void write_body(const Prompt& prompt, const Answer& answer, Random& random, json::Writer out) {
  if (answer.ending == Ending::error) return openai::write_error(500, kServerError, out);
  write_identity(prompt, "chat.completion", random, out.object());
  write_message(prompt, answer, random, out.array("choices").object().field("index", 0));
  out.field("logprobs", nullptr).field("finish_reason", finish_reason(answer)).end_object().end_array();
  if (answer.input_tokens) write_usage(answer, out);
  out.field("service_tier", "default").field("system_fingerprint", kFingerprint).end_object();
}

class Stream {
 public:
  Stream(const Prompt& prompt, const Answer& answer, Random& random)
      : prompt_(prompt),
        answer_(answer),
        random_(random),
        with_usage_(answer.input_tokens && prompt.body["stream_options"]["include_usage"].is_true()) {
    line_.append("data: ");
    write_identity(prompt, "chat.completion.chunk", random, out_.object());
    out_.field("service_tier", "default").field("system_fingerprint", kFingerprint).array("choices");
    common_size_ = line_.size();
  }

  std::vector<Event> write() && {
    for (const Part& part : answer_.parts) part.kind == Kind::call ? write_call_part(part) : write_text(part);
    if (answer_.ending == Ending::error) {
      line_.assign("data: ");
      openai::write_error(500, kServerError, out_);
      emit(false);
    } else if (answer_.ending != Ending::cut) {
      write_ending();
    }
    return std::move(events_);
  }

 private:
  void write_text(const Part& part) {
    if (events_.empty()) {
      open_delta().splice(part.kind == Kind::refusal ? R"("role":"assistant","content":null,"refusal":"")"
                                                     : R"("role":"assistant","content":"","refusal":null)");
      close_delta("");
    }
    for (const std::string_view token : tokens_of(part.text)) {
      open_delta().field(field_of(part.kind), token);
      close_delta(token);
    }
    if (part.kind != Kind::reasoning) return;
    write_state(prompt_, random_, open_delta());
    close_delta("");
  }

  void write_call_part(const Part& call) {
    open_delta().splice(events_.empty() ? R"("role":"assistant","content":null)" : "");
    write_call(call, "", random_, out_.array("tool_calls").object().field("index", calls_));
    out_.end_object().end_array().splice(events_.empty() ? R"("refusal":null)" : "");
    close_delta("");
    for (const std::string_view token : tokens_of(call.text)) {
      open_delta().array("tool_calls").object().field("index", calls_);
      out_.object("function").field("arguments", token).end_object().end_object().end_array();
      close_delta(token);
    }
    ++calls_;
  }

  void write_ending() {
    if (answer_.ending != Ending::unstated) {
      open_delta();
      close_delta("", finish_reason(answer_));
    }
    if (with_usage_) {
      line_.truncate(common_size_);
      write_usage(answer_, out_.end_array());
      out_.field("obfuscation", random_.letters(random_.below(16))).end_object();
      emit(false);
    }
    events_.push_back({"data: [DONE]\n\n"});
  }

  json::Writer& open_delta() {
    line_.truncate(common_size_);
    return out_.splice(R"({"index":0,"delta":{)");
  }

  void close_delta(std::string_view token, json::Raw reason = {"null"}) {
    out_.end_object().field("logprobs", nullptr).field("finish_reason", reason).end_object().end_array();
    if (with_usage_) out_.field("usage", nullptr);
    const std::string padding = openai::obfuscation(token.empty() ? reason.text : token, random_);
    out_.field("obfuscation", json::String(padding)).end_object();
    emit(!token.empty());
  }

  void emit(bool is_token) {
    line_.append("\n\n");
    events_.push_back({std::string(line_.view()), is_token});
  }

  const Prompt& prompt_;
  const Answer& answer_;
  Random& random_;
  bool with_usage_;
  Buffer line_;
  json::Writer out_{line_};
  std::size_t common_size_ = 0;  ///< how much of `line_` every chunk starts with
  std::size_t calls_ = 0;
  std::vector<Event> events_;
};

std::vector<Event> write_stream(const Prompt& prompt, const Answer& answer, Random& random) {
  return Stream(prompt, answer, random).write();
}

}  // namespace

const Api kChat{.path = "/chat/completions",
                .read = read,
                .write_body = write_body,
                .write_stream = write_stream,
                .write_error = openai::write_error,
                .usual_fields = openai::kUsualFields,
                .request_id_field = "x-request-id",
                .bad_state = "The reasoning details could not be verified."};

}  // namespace holdfast::bench

#include "bench/prose.hpp"
#include "bench/upstream/openai.hpp"
#include "bench/upstream/state.hpp"

namespace holdfast::bench {
namespace {

using Kind = Part::Kind;
using Ending = Answer::Ending;

/// The base64 of `skip_thought_signature_validator`.
constexpr std::string_view kUnsigned = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=";

void read_turn(json::Value turn, Prompt& prompt) {
  if (turn["role"] == "model") prompt.tool_result.reset();
  bool is_first_call = true;
  for (const json::Value part : turn["parts"].elements()) {
    if (const json::Value response = part["functionResponse"]["response"]; response.is_set()) {
      prompt.tool_result = json::either(response["output"], response["error"]).string().str();
    }
    const json::Value signature = part["thoughtSignature"];
    const json::Value call = part["functionCall"];
    const bool must_be_signed = call.is_set() && std::exchange(is_first_call, false);
    if (must_be_signed ? signature != kUnsigned : signature.is_set()) {
      // It covers the call's name, so one that has moved to a text or to another function is refused.
      prompt.states.push_back({signature.string(), call["name"].string()});
    }
  }
}

Prompt read(json::Value body, std::string_view path) {
  const std::string_view method = path.substr(path.rfind('/') + 1);
  const json::Value config = body["generationConfig"];
  const json::Value calling = body["toolConfig"]["functionCallingConfig"];
  Prompt prompt{.body = body,
                .model = json::String(method.substr(0, method.find_first_of(":\"\\"))),
                .stream = method.ends_with(":streamGenerateContent"),
                .call_required = calling["mode"] == "ANY",
                .wants_json = config["responseMimeType"] == "application/json",
                .schema = config["responseJsonSchema"]};
  for (const json::Value tool : body["tools"].elements()) {
    for (const json::Value function : tool["functionDeclarations"].elements()) {
      prompt.tools.push_back({function["name"].string(), function["parametersJsonSchema"]});
    }
  }
  if (calling["mode"] == "NONE" || calling["allowedFunctionNames"].is_set()) prompt.allowed.emplace();
  for (const json::Value name : calling["allowedFunctionNames"].elements()) {
    prompt.allowed->push_back(name.string());
  }
  for (const json::Value part : body["systemInstruction"]["parts"].elements())
    prompt.heed(part["text"].string());
  for (const json::Value turn : body["contents"].elements()) read_turn(turn, prompt);
  return prompt;
}

void write_error(int status, const ApiError& error, json::Writer out) {
  const char* const client_fault = status == 429 ? "RESOURCE_EXHAUSTED" : "INVALID_ARGUMENT";
  out.object().object("error").field("code", status).field("message", error.message);
  out.field("status", status >= 500 ? "INTERNAL" : client_fault);
  if (status == 429) {
    out.splice(R"("details":[{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"1s"}])");
  }
  out.end_object().end_object();
}

/// Writes an answer as Gemini 3 does. A whole one has the shape of a chunk.
class Chunks {
 public:
  Chunks(const Prompt& prompt, const Answer& answer, Random& random, json::Writer out)
      : prompt_(prompt),
        answer_(answer),
        random_(random),
        out_(out),
        id_(random.letters(23)),
        thought_tokens_(openai::reasoning_tokens(answer)) {}

  void write_body() {
    open();
    for (const Part& part : answer_.parts) {
      if (!shows(part)) continue;
      part.kind == Kind::call ? write_call(part)
                              : write_text(part, part.text, &part == &answer_.parts.back());
      if (part.kind != Kind::reasoning) tokens_ += tokens_of(part.text).size();
    }
    close(true);
  }

  std::vector<Event> write_stream() {
    for (const Part& part : answer_.parts) {
      if (shows(part)) stream_part(part);
    }
    if (answer_.ending == Ending::error) {
      out_.buffer().assign("data: ");
      write_error(500, kServerError, out_);
      emit(false);
    } else if (answer_.ending != Ending::cut) {
      open();
      write_text({}, "", answer_.parts.back().kind == Kind::text);
      close(true);
      emit(false);
    }
    return std::move(events_);
  }

 private:
  /// A call comes whole or not at all, and a refusal is a safety block with no words.
  [[nodiscard]] bool shows(const Part& part) const {
    switch (part.kind) {
      case Kind::call: return !answer_.breaks_off_in(part);
      case Kind::reasoning:
        return prompt_.body["generationConfig"]["thinkingConfig"]["includeThoughts"].is_true();
      default: return part.kind == Kind::text;
    }
  }

  void stream_part(const Part& part) {
    const std::vector<std::string_view> tokens = tokens_of(part.text);
    if (part.kind == Kind::call) {
      tokens_ += tokens.size();
      open();
      write_call(part);
      close(false);
      return emit(true);
    }
    for (const std::string_view token : tokens) {
      if (part.kind == Kind::text) ++tokens_;
      open();
      write_text(part, token, false);
      close(false);
      emit(true);
    }
  }

  void write_text(const Part& part, std::string_view text, bool is_last) {
    out_.object().field("text", text);
    if (part.kind == Kind::reasoning) out_.field("thought", true);
    if (is_last && thought_tokens_ != 0) out_.field("thoughtSignature", issue_state(prompt_, random_));
    out_.end_object();
  }

  void write_call(const Part& call) {
    out_.object().object("functionCall").field("name", call.tool).field("args", json::Raw{call.text});
    out_.field("id", random_.letters(8)).end_object();
    if (!std::exchange(has_called_, true)) {
      out_.field("thoughtSignature", issue_state(prompt_, random_, call.tool));
    }
    out_.end_object();
  }

  void open() {
    if (prompt_.stream) out_.buffer().assign("data: ");
    out_.splice(R"({"candidates": [{"content": {"parts": [)");
  }

  void close(bool is_last) {
    out_.end_array().splice(R"("role": "model"})");
    if (is_last && answer_.ending != Ending::unstated) {
      const char* const reason = answer_.parts.back().kind == Kind::refusal ? "SAFETY" : "STOP";
      out_.field("finishReason", answer_.ending == Ending::length ? "MAX_TOKENS" : reason);
    }
    out_.splice(R"("index": 0}])");
    if (answer_.input_tokens) write_usage(*answer_.input_tokens);
    out_.field("modelVersion", prompt_.model).field("responseId", json::String(id_)).end_object();
  }

  /// Every chunk has the running totals, and leaves out those that are zero.
  void write_usage(std::size_t input) {
    out_.object("usageMetadata").field("promptTokenCount", input);
    if (tokens_ != 0) out_.field("candidatesTokenCount", tokens_);
    out_.field("totalTokenCount", input + tokens_ + thought_tokens_);
    out_.splice(R"("promptTokensDetails": [{"modality": "TEXT")").field("tokenCount", input);
    out_.end_object().end_array();
    if (thought_tokens_ != 0) out_.field("thoughtsTokenCount", thought_tokens_);
    out_.end_object();
  }

  void emit(bool is_token) {
    out_.buffer().append("\r\n\r\n");
    events_.push_back({std::string(out_.buffer().view()), is_token});
  }

  const Prompt& prompt_;
  const Answer& answer_;
  Random& random_;
  json::Writer out_;
  std::string id_;
  std::size_t thought_tokens_;
  std::size_t tokens_ = 0;
  bool has_called_ = false;
  std::vector<Event> events_;
};

void write_body(const Prompt& prompt, const Answer& answer, Random& random, json::Writer out) {
  if (answer.ending == Ending::error) return write_error(500, kServerError, out);
  Chunks(prompt, answer, random, out).write_body();
}

std::vector<Event> write_stream(const Prompt& prompt, const Answer& answer, Random& random) {
  Buffer line;
  return Chunks(prompt, answer, random, json::Writer(line)).write_stream();
}

}  // namespace

// Both methods end so: `:generateContent` and `:streamGenerateContent`.
const Api kGemini{.path = "enerateContent",
                  .read = read,
                  .write_body = write_body,
                  .write_stream = write_stream,
                  .write_error = write_error,
                  .usual_fields =
                      "Vary: Origin\r\nVary: X-Origin\r\nVary: Referer\r\n"
                      "X-XSS-Protection: 0\r\n"
                      "X-Frame-Options: SAMEORIGIN\r\n"
                      "X-Content-Type-Options: nosniff\r\n"
                      "Server-Timing: gfet4t7; dur=412\r\n",
                  .bad_state = "Corrupted thought signature.",
                  .sends_retry_after = false};

}  // namespace holdfast::bench

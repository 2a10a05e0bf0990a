#include <array>
#include <ctime>

#include "bench/prose.hpp"
#include "bench/upstream/openai.hpp"
#include "bench/upstream/state.hpp"

namespace holdfast::bench {
namespace {

using Kind = Part::Kind;
using Ending = Answer::Ending;

/// The names that go with each `Part::Kind`.
struct Spelling {
  std::string_view id_prefix;
  std::string_view text_event;
  std::string_view text_field;
  std::string_view part_event;  ///< a call has no parts
  std::string_view part_index;
};

constexpr std::array<Spelling, 4> kSpellings{{
    {"msg_", "output_text", "text", "content_part", "content_index"},
    {"rs_", "reasoning_summary_text", "text", "reasoning_summary_part", "summary_index"},
    {"msg_", "refusal", "refusal", "content_part", "content_index"},
    {"fc_", "function_call_arguments", "arguments", "", ""},
}};

/// Request fields that a response repeats, and what it says when they were left out.
constexpr auto kEchoes = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"parallel_tool_calls", "true"},
    {"presence_penalty", "0.0"},
    {"previous_response_id", "null"},
    {"prompt_cache_key", "null"},
    {"reasoning", R"({"effort":null,"summary":null})"},
    {"safety_identifier", "null"},
    {"service_tier", R"("default")"},
    {"store", "true"},
    {"temperature", "1.0"},
    {"text", R"({"format":{"type":"text"},"verbosity":"medium"})"},
    {"tool_choice", R"("auto")"},
    {"tools", "[]"},
    {"top_logprobs", "0"},
    {"top_p", "1.0"},
    {"truncation", R"("disabled")"},
});

Prompt read(json::Value body, std::string_view /*path*/) {
  Prompt prompt = openai::read(body, body["text"]["format"]);
  json::Value result;
  for (const json::Value item : body["input"].elements()) {
    if (item["type"] == "function_call_output") result = item["output"];
    if (item["role"] == "assistant") result = {};
    if (const json::Value token = item["encrypted_content"]; token.is_set()) {
      prompt.states.push_back({token.string()});
    }
  }
  if (result.exists()) prompt.tool_result = openai::text_of(result);
  return prompt;
}

struct Item {
  const Part& part;
  const Spelling& spelling;
  std::string id;
  std::string handle;  ///< a call's `call_id`, or reasoning's `encrypted_content`
  std::string_view final_status;
};

void write_part(const Item& item, std::string_view text, json::Writer& out) {
  switch (item.part.kind) {
    case Kind::reasoning: out.object().field("type", "summary_text"); break;
    case Kind::refusal: out.object().field("type", "refusal"); break;
    default: out.object().splice(R"("type":"output_text","annotations":[],"logprobs":[])");
  }
  out.field(item.spelling.text_field, text).end_object();
}

void write_item(const Item& item, bool done, json::Writer& out) {
  const std::string_view status = done ? item.final_status : "in_progress";
  out.object().field("id", item.id);
  if (item.part.kind == Kind::call) {
    out.field("type", "function_call").field("status", status).field("arguments", done ? item.part.text : "");
    out.field("call_id", item.handle).field("name", item.part.tool).end_object();
    return;
  }
  const bool reasoning = item.part.kind == Kind::reasoning;
  reasoning ? out.field("type", "reasoning").field("encrypted_content", item.handle).array("summary")
            : out.field("type", "message").field("status", status).array("content");
  if (done) write_part(item, item.part.text, out);
  out.end_array().splice(reasoning ? "" : R"("role":"assistant")").end_object();
}

class Response {
 public:
  Response(const Prompt& prompt, const Answer& answer, Random& random)
      : prompt_(prompt), answer_(answer), id_("resp_" + random.hex(50)) {
    for (const Part& part : answer.parts) {
      const Spelling& spelling = kSpellings.at(std::to_underlying(part.kind));
      const bool cut = answer.ending == Ending::length && &part == &answer.parts.back();
      items_.push_back(
          {part, spelling, std::string(spelling.id_prefix) + random.hex(50),
           part.kind == Kind::reasoning ? issue_state(prompt, random) : "call_" + random.letters(24),
           cut ? "incomplete" : "completed"});
    }
  }

  [[nodiscard]] const std::vector<Item>& items() const { return items_; }

  [[nodiscard]] std::string_view final_status() const {
    if (answer_.ending == Ending::error) return "failed";
    return answer_.ending == Ending::length ? "incomplete" : "completed";
  }

  void write(bool done, json::Writer& out) const {
    const std::string_view status = done ? final_status() : "in_progress";
    out.object().field("id", id_).field("object", "response").field("created_at", created_);
    if (!done || answer_.ending != Ending::unstated) out.field("status", status);
    out.field("background", false).key("completed_at");
    status == "completed" ? out.value(created_) : out.value(nullptr);
    out.key("error");
    status == "failed"
        ? out.object().field("code", kServerError.code).field("message", kServerError.message).end_object()
        : out.value(nullptr);
    out.field("frequency_penalty", json::Raw{"0.0"});
    out.field("incomplete_details",
              json::Raw{status == "incomplete" ? R"({"reason":"max_output_tokens"})" : "null"});
    for (const char* name : {"instructions", "max_output_tokens", "max_tool_calls", "model"}) echo(name, out);
    out.array("output");
    if (done && status != "failed") {
      for (const Item& item : items_) write_item(item, true, out);
    }
    out.end_array();
    for (const auto& [name, fallback] : kEchoes) echo(name, out, fallback);
    done&& answer_.input_tokens ? write_usage(out) : void(out.field("usage", nullptr));
    echo("user", out);
    echo("metadata", out, "{}");
    out.end_object();
  }

 private:
  void echo(std::string_view name, json::Writer& out, std::string_view fallback = "null") const {
    const json::Value given = prompt_.body[name];
    // An event is one line, so a value that the caller spread over several is joined.
    std::string text(given.is_set() ? given.raw() : fallback);
    std::erase_if(text, [](char c) { return c == '\n' || c == '\r'; });
    out.field(name, json::Raw{text});
  }

  void write_usage(json::Writer& out) const {
    const std::size_t output = openai::output_tokens(answer_);
    out.object("usage").field("input_tokens", *answer_.input_tokens);
    out.splice(R"("input_tokens_details":{"cached_tokens":0})").field("output_tokens", output);
    out.object("output_tokens_details").field("reasoning_tokens", openai::reasoning_tokens(answer_));
    out.end_object().field("total_tokens", *answer_.input_tokens + output).end_object();
  }

  const Prompt& prompt_;
  const Answer& answer_;
  std::string id_;
  std::time_t created_ = std::time(nullptr);
  std::vector<Item> items_;
};

class Stream {
 public:
  Stream(const Prompt& prompt, const Answer& answer, Random& random)
      : ending_(answer.ending), random_(random), response_(prompt, answer, random) {}

  std::vector<Event> write() && {
    write_status("created", false);
    write_status("in_progress", false);
    const bool breaks_off = ending_ == Ending::cut || ending_ == Ending::error;
    for (const Item& item : response_.items()) {
      open_item(item);
      if (!breaks_off || &item != &response_.items().back()) close_item(item);
      ++output_index_;
    }
    if (ending_ == Ending::error) write_error();
    if (ending_ != Ending::cut) write_status(response_.final_status(), true);
    return std::move(events_);
  }

 private:
  void write_status(std::string_view name, bool done) {
    response_.write(done, begin("response.", name).key("response"));
    emit();
  }

  void write_error() {
    begin("error").object("error").field("type", kServerError.type).field("code", kServerError.code);
    out_.field("message", kServerError.message).field("param", nullptr).end_object();
    emit();
  }

  void open_item(const Item& item) {
    write_item_event(item, false);
    write_part_event(item, false);
    for (const std::string_view token : tokens_of(item.part.text)) {
      begin("response.", item.spelling.text_event, ".delta");
      write_place(item, "delta", token);
      out_.field("obfuscation", json::String(openai::obfuscation(token, random_)));
      out_.field("output_index", output_index_);
      emit(true);
    }
  }

  void close_item(const Item& item) {
    begin("response.", item.spelling.text_event, ".done");
    write_place(item, item.spelling.text_field, item.part.text);
    out_.field("output_index", output_index_);
    emit();
    write_part_event(item, true);
    write_item_event(item, true);
  }

  void write_item_event(const Item& item, bool done) {
    write_item(item, done, begin("response.output_item", done ? ".done" : ".added").key("item"));
    out_.field("output_index", output_index_);
    emit();
  }

  void write_part_event(const Item& item, bool done) {
    if (item.spelling.part_event.empty()) return;
    begin("response.", item.spelling.part_event, done ? ".done" : ".added");
    out_.field(item.spelling.part_index, 0).field("item_id", item.id).field("output_index", output_index_);
    write_part(item, done ? item.part.text : "", out_.key("part"));
    emit();
  }

  void write_place(const Item& item, std::string_view field, std::string_view text) {
    if (!item.spelling.part_index.empty()) out_.field(item.spelling.part_index, 0);
    out_.field(field, text).field("item_id", json::String(item.id));
    if (item.part.kind == Kind::text) out_.splice(R"("logprobs":[])");
  }

  json::Writer& begin(const auto&... type) {
    line_.clear();
    line_.append("event: ", type..., "\ndata: {\"type\":\"", type..., '"');
    return out_;
  }

  void emit(bool is_token = false) {
    out_.field("sequence_number", events_.size()).end_object();
    line_.append("\n\n");
    events_.push_back({std::string(line_.view()), is_token});
  }

  Ending ending_;
  Random& random_;
  Response response_;
  Buffer line_;
  json::Writer out_{line_};
  std::size_t output_index_ = 0;
  std::vector<Event> events_;
};

void write_body(const Prompt& prompt, const Answer& answer, Random& random, json::Writer out) {
  Response(prompt, answer, random).write(true, out);
}

std::vector<Event> write_stream(const Prompt& prompt, const Answer& answer, Random& random) {
  return Stream(prompt, answer, random).write();
}

}  // namespace

const Api kResponses{.path = "/responses",
                     .read = read,
                     .write_body = write_body,
                     .write_stream = write_stream,
                     .write_error = openai::write_error,
                     .usual_fields = openai::kUsualFields,
                     .request_id_field = "x-request-id",
                     .bad_state = "The encrypted content could not be verified."};

}  // namespace holdfast::bench

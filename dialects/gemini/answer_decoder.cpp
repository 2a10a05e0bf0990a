#include <array>

#include <fmt/core.h>

#include "core/json/stencil.hpp"
#include "dialects/errors.hpp"
#include "dialects/gemini/gemini.hpp"
#include "dialects/gemini/signatures.hpp"
#include "dialects/members.hpp"
#include "dialects/usage.hpp"

namespace holdfast::gemini {
namespace {

using json::Member;
using json::Value;

/// Nothing for a reason that says the generation failed, as any that we do not know is taken to.
std::optional<Ending> ending_of(std::string_view reason) {
  if (reason == "STOP") return Ending::stop;
  if (reason == "MAX_TOKENS") return Ending::length;
  const bool is_block = is_any_of(
      reason, {"SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "IMAGE_SAFETY",
               "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION", "MODEL_ARMOR", "ESCALATION"});
  return is_block ? std::optional(Ending::filtered) : std::nullopt;
}

/// A body comes indented, and the client would send that white space back in every later prompt.
void write_compactly(json::Writer& out, Value value) {
  if (value.is_object()) {
    out.object();
    for (const Member member : value.members()) write_compactly(out.text_key(member.key), member.value);
    out.end_object();
  } else if (value.is_array()) {
    out.array();
    for (const Value element : value.elements()) write_compactly(out, element);
    out.end_array();
  } else {
    out.value(value);
  }
}

/// Reads a chunk and a whole answer alike, since they have one shape.
class Decoder final : public AnswerDecoder {
 public:
  Decoder(const Request& request, const Target& target, EventSink& sink)
      : target_(target),
        sink_(sink),
        keeps_optional_state_(request.api != Api::messages || request.settings.wants_thoughts) {}

  void decode_body(Value body) override {
    is_body_ = true;
    if (body.is_object()) decode_event(body);
    for (const Value chunk : body.elements()) {
      if (!sink_.ended()) decode_event(chunk);
    }
    decode_end(true);
  }

  bool decode_repeat(std::string_view data) override {
    if (!stencil_.match(data)) return false;
    if (usage_place_) unread_usage_.assign(stencil_.locate(*usage_place_));
    repeated_.text = stencil_.subject();
    if (!repeated_.text.empty()) sink_.on(repeated_);
    return true;
  }

  void decode_event(Value event) override {
    stencil_.disarm();
    if (is_error(event)) return sink_.on(decode_error(200, event));
    read_usage(event["usageMetadata"]);
    for (const Value candidate : event["candidates"].elements()) {
      if (candidate["index"].integer().value_or(0) == 0) return read_candidate(event, candidate);
    }
    if (event["promptFeedback"]["blockReason"].is_blank()) return;
    start(event);
    ending_ = Ending::filtered;
  }

  void decode_end(bool terminated) override {
    if (sink_.ended() || (!ending_ && !terminated)) return;
    if (!started_) return sink_.on(malformed_answer("an answer with no candidates"));
    // Text that was cut must stay the last item, and can do without its signature.
    if (!late_states_.empty() && ending_ != Ending::length && ending_ != Ending::filtered) close_prose();
    read_unread_usage();
    const Finish finish{.ending = ending_.value_or(Ending::unstated)};
    sink_.on(End{.finishes = {&finish, 1}, .usage = usage_});
  }

 private:
  void start(Value event) {
    if (!std::exchange(started_, true)) sink_.on(Start{.model = event["modelVersion"].string()});
  }

  void read_candidate(Value event, Value candidate) {
    const std::string_view reason = candidate["finishReason"].string().escaped();
    // Before the parts, which may hold the very call that the reason disowns.
    if (!reason.empty() && reason != "FINISH_REASON_UNSPECIFIED") {
      ending_ = ending_of(reason);
      if (!ending_) return fail(candidate);
    }
    start(event);
    const Value parts = candidate["content"]["parts"];
    for (const Value part : parts.elements()) {
      if (!sink_.ended()) read_part(part);
    }
    const Value only = parts.at(0);
    if (!is_body_ && !ending_ && parts.count() == 1 && !only["text"].string().empty() &&
        only.count() == (only["thought"].exists() ? 2 : 1)) {
      expect_repeats(event, only["text"]);
    }
  }

  /// `finishMessage` stays behind: it spells out the call, which no guard has seen.
  void fail(Value candidate) {
    const std::string reason = excerpt(candidate["finishReason"].string().str());
    Failure failure = malformed_answer(fmt::format("the finish reason \"{}\"", reason));
    failure.upstream_code = reason;
    failure.spent = {usage_.input, usage_.output};
    sink_.on(std::move(failure));
  }

  void read_part(Value part) {
    if (const Value media = json::either(part["inlineData"], part["fileData"]); media.is_set()) {
      return sink_.on(untranslatable_answer(
          fmt::format("generated media ({})", excerpt(media["mimeType"].string().str()))));
    }
    const bool is_signed = !part["thoughtSignature"].string().empty();
    if (part["functionCall"].is_set()) return read_call(part, is_signed);
    // Any other kind of part comes from a hosted tool, and we offer none.
    if (part["text"].exists() || part["thought"].exists() || part.count() == 1)
      read_text(part, is_signed && keeps_optional_state_);
  }

  void read_text(Value part, bool is_signed) {
    const json::String text = part["text"].string();
    if (part["thought"].is_true()) {
      send_prose(ItemKind::reasoning, text);
      if (is_signed) send_state(seal_signature(part, position_, target_));
      return;
    }
    if (is_signed && is_open(ItemKind::message)) {
      // It waits for the end of the text: clients take the last message alone for the answer.
      const Position position{position_.texts - (text.empty() ? 0 : 1), position_.calls};
      late_states_.push_back(seal_signature(part, position, target_));
      late_bytes_ += late_states_.back().size();
      if (late_bytes_ > kMaxAnswerBytes) return sink_.on(malformed_answer("endless signatures"));
    } else if (is_signed) {
      send_state(seal_signature(part, position_, target_));
    }
    send_prose(ItemKind::message, text);
  }

  void read_call(Value part, bool is_signed) {
    const Value call = part["functionCall"];
    if (call["name"].string().empty()) return sink_.on(malformed_answer("a tool call without a name"));
    if (call["args"].is_set() && !call["args"].is_object())
      return sink_.on(malformed_answer("call arguments that are not an object"));
    is_signed ? send_state(seal_signature(part, position_, target_)) : close_prose();
    ++position_.calls;

    Buffer arguments;
    json::Writer writer(arguments);
    call["args"].is_set() ? write_compactly(writer, call["args"]) : arguments.append("{}");
    Buffer escaped;
    json::escape_to(escaped, arguments.view());
    const std::uint32_t item = next_item_++;
    sink_.on(ItemStart{.item = item,
                       .kind = ItemKind::call,
                       .tool = {.name = call["name"].string()},
                       .call_id = call["id"].string()});
    sink_.on(Delta{.item = item, .channel = Channel::arguments, .text = json::String(escaped.view())});
    sink_.on(ItemEnd{.item = item});
  }

  [[nodiscard]] bool is_open(ItemKind kind) const { return open_prose_ == kind; }

  void open_prose(ItemKind kind) {
    if (is_open(kind)) return;
    close_prose();
    open_prose_ = kind;
    if (kind == ItemKind::message) ++position_.texts;
    // Gemini shows a summary of its thoughts, never the thoughts themselves.
    repeated_ = {.item = next_item_++,
                 .channel = kind == ItemKind::message ? Channel::text : Channel::summary};
    sink_.on(ItemStart{.item = repeated_.item, .kind = kind});
  }

  void send_prose(ItemKind kind, json::String text) {
    if (text.empty()) return;
    open_prose(kind);
    repeated_.text = text;
    sink_.on(repeated_);
  }

  void close_prose() {
    if (!std::exchange(open_prose_, std::nullopt)) return;
    sink_.on(ItemEnd{.item = repeated_.item});
    for (const std::string& state : std::exchange(late_states_, {})) {
      const std::uint32_t item = next_item_++;
      sink_.on(ItemStart{.item = item, .kind = ItemKind::reasoning});
      sink_.on(ItemEnd{.item = item, .state = json::String(state)});
    }
  }

  /// The state ends the thoughts that led up to its part, or else an item of its own.
  void send_state(const std::string& state) {
    open_prose(ItemKind::reasoning);
    open_prose_.reset();
    sink_.on(ItemEnd{.item = repeated_.item, .state = json::String(state)});
  }

  /// The next chunk is likely to differ only in its text and its running counts.
  void expect_repeats(Value event, Value text) {
    std::array<Member, 16> free;
    std::size_t count = 0;
    const auto add_members = [&](Value object) {
      for (const Member member : object.members()) {
        if (member.value.is_number() && count < free.size()) free.at(count++) = member;
      }
    };
    const Value usage = event["usageMetadata"];
    add_members(usage);
    add_members(usage["candidatesTokensDetails"].at(0));
    stencil_.learn(event, text, std::span(free).first(count));
    usage_place_ = count == 0 ? std::nullopt : std::optional(json::Stencil::place_in(event, usage.raw()));
  }

  /// Counts are running totals, so the last ones stand. A count of zero is left out.
  void read_usage(Value usage) {
    const auto count = [usage](std::string_view key) { return token_count(usage[key]).value_or(0); };
    const std::uint64_t prompt = count("promptTokenCount");
    const std::uint64_t thoughts = count("thoughtsTokenCount");
    const std::uint64_t output = count("candidatesTokenCount") + thoughts;
    if (prompt + output == 0) return;
    unread_usage_.clear();
    usage_.output = output;
    usage_.reasoning = thoughts;
    if (prompt == 0) return;
    usage_.input = prompt + count("toolUsePromptTokenCount");
    usage_.cached = std::min(count("cachedContentTokenCount"), *usage_.input);
  }

  void read_unread_usage() {
    if (unread_usage_.empty()) return;
    json::Document document;
    read_usage(document.parse_copy(unread_usage_.view()).value_or(Value()));
  }

  const Target& target_;
  EventSink& sink_;
  bool keeps_optional_state_;  ///< only a call's signature has to go back
  bool is_body_ = false;
  bool started_ = false;
  std::optional<Ending> ending_;
  std::uint32_t next_item_ = 0;
  Position position_;
  std::optional<ItemKind> open_prose_;
  std::vector<std::string> late_states_;
  std::size_t late_bytes_ = 0;
  Usage usage_;

  json::Stencil stencil_;
  Delta repeated_;  ///< of the open prose
  std::optional<json::Stencil::Place> usage_place_;
  Buffer unread_usage_;  ///< of the last repeat; it matters only if no later chunk has counts
};

}  // namespace

std::unique_ptr<AnswerDecoder> make_decoder(const Request& request, const Target& target, EventSink& sink) {
  return std::make_unique<Decoder>(request, target, sink);
}

}  // namespace holdfast::gemini

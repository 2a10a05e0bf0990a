#include <array>

#include "core/event_queue.hpp"
#include "core/json/lexical.hpp"
#include "core/json/stencil.hpp"
#include "dialects/chat/call_assembler.hpp"
#include "dialects/chat/chat.hpp"
#include "dialects/chat/reasoning_details.hpp"
#include "dialects/errors.hpp"
#include "dialects/members.hpp"
#include "dialects/reasoning_state.hpp"
#include "dialects/usage.hpp"

namespace holdfast::chat {
namespace {

using json::Member;
using json::Value;

constexpr std::int64_t kMaxChoices = 128;
constexpr std::size_t kMaxCalls = 4096;

bool means_length(std::string_view reason) {
  return is_any_of(reason, {"length", "max_tokens", "MAX_TOKENS", "max_output_tokens", "model_length",
                            "model_context_window_exceeded"});
}

Ending ending_of(std::string_view reason) {
  if (is_any_of(reason, {"stop", "eos", "eos_token", "end_turn", "stop_sequence"})) return Ending::stop;
  if (is_any_of(reason, {"tool_calls", "function_call"})) return Ending::tool_calls;
  if (is_any_of(reason, {"content_filter", "sensitive"})) return Ending::filtered;
  if (reason == "refusal") return Ending::refusal;
  return means_length(reason) ? Ending::length : Ending::unstated;
}

bool means_failure(std::string_view reason) {
  return is_any_of(reason, {"error", "abort", "network_error", "insufficient_system_resource"});
}

/// Reads a chunk and a whole completion alike: a completion is one chunk whose `message` is its delta.
class Decoder final : public AnswerDecoder {
 public:
  Decoder(const Request& request, const Target& target, EventSink& sink)
      : target_(target),
        keeps_extras_(request.api == Api::chat),
        seals_(must_seal(request, target)),
        sink_(sink) {}

  void decode_body(Value body) override {
    is_body_ = true;
    decode_event(body);
    decode_end(true);
  }

  bool decode_repeat(std::string_view data) override {
    if (!stencil_.match(data)) return false;
    repeated_.text = stencil_.subject();
    if (repeated_.text.empty()) return true;
    if (keeps_extras_) repeated_.verbatim = data;
    if (repeated_arguments_ != nullptr) repeated_arguments_->append(repeated_.text.escaped());
    sink_.on(repeated_);
    return true;
  }

  void decode_event(Value event) override {
    stencil_.disarm();
    if (is_error(event)) return sink_.on(decode_error(200, event));
    chunk_ = {.root = event};
    const Value choices = read_envelope(event);
    if (choices.is_blank()) {
      read_chunk_without_choices();
    } else {
      start();
      chunk_.is_plain = chunk_.is_plain && choices.count() == 1;
      std::int64_t position = 0;
      for (const Value choice : choices.elements()) read_choice(choice, position++);
    }
  }

  void decode_end(bool terminated) override {
    if (sink_.ended()) return;
    std::vector<Finish> finishes;
    for (Choice& choice : choices_) {
      if (!choice.seen) continue;
      if (!terminated && !choice.finished) return;
      finishes.push_back(choice.finish);
      finishes.back().extras = {choice.event_extras.view(), choice.extras.view(), choice.delta_extras.view()};
    }
    if (finishes.empty() || !choices_.front().seen)
      return terminated ? sink_.on(malformed_answer("an answer with no choices")) : void();

    chunk_ = {};
    for (Choice& choice : choices_) {
      announce_calls(choice, choice.calls.size());
      // After a cut, the item that was cut must stay the last.
      if (choice.details.has_state() && choice.finish.ending != Ending::length) close_prose(choice);
    }
    deferred_.drain_to(sink_);
    json::Document usage;
    if (!usage_text_.empty()) usage_.source = usage.parse(usage_text_.padded()).value_or(Value());
    sink_.on(End{.finishes = finishes, .usage = usage_, .extras = {.event = tail_extras_.view()}});
  }

 private:
  struct Choice {
    Finish finish;
    bool seen = false;
    bool finished = false;
    std::optional<std::uint32_t> prose_item;  ///< the open message or reasoning
    ItemKind prose_kind = ItemKind::message;
    std::vector<AssembledCall> calls;
    std::size_t announced_calls = 0;
    ReasoningDetails details;
    Members event_extras;  ///< these three go with the finish
    Members extras;
    Members delta_extras;
  };

  /// What is known of the chunk in hand.
  struct Chunk {
    Value root;
    bool is_plain = true;  ///< it has nothing that we would have to rewrite or remember
    bool has_names = false;
    bool extras_sent = false;
    std::size_t free_count = 0;
  };

  struct Content {
    Value text, refusal, reasoning, details, calls, legacy_call;
    std::string_view reasoning_key;
    bool has_media = false;
    bool has_extras = false;
  };

  Value read_envelope(Value event) {
    Value choices;
    int names = 0;  // of id, object, created and model, which typed clients insist on
    event_extras_.clear();
    for (const Member member : event.members()) {
      if (member.key == "choices") {
        choices = member.value.is_array() ? member.value : Value();
      } else if (member.key == "usage") {
        read_usage_of_chunk(member.value);
      } else if (member.key == "holdfast") {
        chunk_.is_plain = false;  // the receipt of another Holdfast
      } else if (is_any_of(member.key, {"id", "object", "model"})) {
        names += member.value.string().empty() || member.value == "chat.completion" ? 0 : 1;
      } else {
        names += member.key == "created" && member.value.is_number() ? 1 : 0;
        if (member.key == "x_groq" && !usage_.input) read_usage_of_chunk(member.value["usage"]);
        if (keeps_extras_ && member.key != "created") event_extras_.add(member);
        if (chunk_.free_count < free_.size()) free_[chunk_.free_count++] = member;
      }
    }
    chunk_.has_names = names == 4;
    return choices;
  }

  /// Counts are running totals, so the last one stands.
  void read_usage_of_chunk(Value usage) {
    if (usage.is_blank()) return;
    chunk_.is_plain = false;
    const Usage read = read_usage(usage, kChatUsage);
    if (!read.input && !read.output && usage_.input) return;
    usage_ = read;
    if (!keeps_extras_) return;
    is_body_ ? void(usage_.source = usage) : usage_text_.assign(usage.raw());
  }

  void read_chunk_without_choices() {
    const bool is_tail = !chunk_.is_plain || std::ranges::any_of(choices_, &Choice::finished);
    if (is_tail) return keep_tail_extras();
    if (!event_extras_.view().empty()) defer(Passthrough{.extras = {.event = event_extras_.view()}});
  }

  void keep_tail_extras() {
    if (!keeps_extras_) return;
    // Bounded, as the search for a twin is not cheap.
    constexpr std::size_t kMostTailBytes = std::size_t{1} << 20U;
    const bool is_first = tail_extras_.view().empty();
    if (is_first) return tail_extras_.assign(event_extras_.view());
    for (const Member& member : std::span(free_).first(chunk_.free_count)) {
      if (member.key != "created" && tail_extras_.view().size() < kMostTailBytes)
        tail_extras_.add_unless_present(member);
    }
  }

  void start() {
    if (std::exchange(started_, true)) return;
    const Value root = chunk_.root;
    sink_.on(Start{.id = keeps_extras_ ? root["id"].string() : json::String(),
                   .model = root["model"].string(),
                   .created = root["created"].integer(),
                   .extras = {.event = event_extras_.view()}});
  }

  void read_choice(Value source, std::int64_t position) {
    Value index;
    Value delta;
    Value message;
    std::string_view reason;
    bool has_extras = false;
    choice_extras_.clear();
    for (const Member member : source.members()) {
      if (member.key == "index") {
        index = member.value;
      } else if (member.key == "delta") {
        delta = member.value;
      } else if (member.key == "message") {
        message = member.value;
      } else if (member.key == "finish_reason") {
        reason = member.value.string().escaped();
        chunk_.is_plain = chunk_.is_plain && !member.value.is_set();
      } else if (keeps_extras_) {
        choice_extras_.add(member);
        has_extras = has_extras || !member.value.is_blank();
      }
    }
    if (is_error(source)) return sink_.on(decode_error(200, source));
    if (means_failure(reason))
      return sink_.on(malformed_answer("the finish reason \"" + std::string(reason) + '"'));
    const std::int64_t number = index.integer().value_or(position);
    if (number < 0 || number >= kMaxChoices)
      return sink_.on(malformed_answer("a choice with an impossible index"));
    // Only a Chat client can have asked for more than one.
    if (number > 0 && !keeps_extras_) return;
    // Beside a delta, a message repeats what came before and has not been checked.
    chunk_.is_plain = chunk_.is_plain && !is_body_ && index.is_number() && !message.exists();

    Choice& choice = choice_at(static_cast<std::uint32_t>(number));
    const Content content =
        read_content(is_body_ ? json::either(message, delta) : json::either(delta, message));
    chunk_.extras_sent = is_body_;
    send_content(choice, content);
    if (is_body_ || !reason.empty()) {
      finish_choice(choice, reason, source);
    } else if (!chunk_.extras_sent && (has_extras || content.has_extras)) {
      const Passthrough rest{
          .choice = choice.finish.choice, .is_content = content.has_media, .extras = extras()};
      defer(rest);
      if (content.has_media && choice.announced_calls == choice.calls.size()) deferred_.drain_to(sink_);
    } else if (choice.finished) {
      keep_tail_extras();
    }
  }

  Choice& choice_at(std::uint32_t number) {
    if (choices_.size() <= number) choices_.resize(number + 1);
    choices_[number].seen = true;
    choices_[number].finish.choice = number;
    return choices_[number];
  }

  void finish_choice(Choice& choice, std::string_view reason, Value source) {
    keep_tail_extras();
    // OpenRouter says tool_calls of a call that was cut, and sends the reason twice.
    choice.finish.limit_reached |= means_length(source["native_finish_reason"].string().escaped());
    if (std::exchange(choice.finished, true) && ending_of(reason) != Ending::length) return;
    choice.finish.ending = ending_of(reason);
    if (!is_body_) choice.event_extras.assign(event_extras_.view());
    if (chunk_.extras_sent && !is_body_) return;
    std::swap(choice.extras, choice_extras_);
    std::swap(choice.delta_extras, delta_extras_);
  }

  Content read_content(Value delta) {
    Content content;
    delta_extras_.clear();
    for (const Member member : delta.members()) {
      const auto [key, value, key_node] = member;
      const bool is_reasoning = key == "reasoning_content" || key == "reasoning";
      if (key == "content") {
        content.text = value;
      } else if (key == "tool_calls") {
        content.calls = value;
      } else if (key == "refusal") {
        content.refusal = value;
      } else if (key == "reasoning_details" && seals_) {
        content.details = value;
      } else if (key == "function_call") {
        content.legacy_call = value;
      } else if (is_reasoning && !value.string().empty() && !content.reasoning.exists()) {
        content.reasoning = value;
        content.reasoning_key = key;
      } else if (key != "role" && keeps_extras_ && !(is_reasoning && value.is_blank())) {
        delta_extras_.add(member);
        content.has_extras |= !value.is_blank();
        content.has_media |= is_any_of(key, {"audio", "images"}) && !value.is_blank();
      }
    }
    return content;
  }

  void send_content(Choice& choice, const Content& content) {
    const std::size_t texts =
        std::ranges::count_if(std::array{content.text, content.refusal, content.reasoning},
                              [](Value value) { return !value.is_blank(); });
    chunk_.is_plain = chunk_.is_plain && texts + content.calls.count() == 1 &&
                      !content.legacy_call.is_set() && !content.text.is_array() && content.details.is_blank();
    choice.details.add(content.details);
    if (choice.details.bytes() > kMaxAnswerBytes)
      return sink_.on(malformed_answer("endless reasoning details"));
    send_prose(choice, Channel::reasoning, content.reasoning, content.reasoning_key);
    // Mistral's content is a list when the model thinks.
    for (const Value part : content.text.elements()) {
      for (const Value thought : part["thinking"].elements())
        send_prose(choice, Channel::reasoning, thought["text"]);
      send_prose(choice, Channel::text, part["text"]);
    }
    send_prose(choice, Channel::text, content.text);
    send_prose(choice, Channel::refusal, content.refusal);
    for (const Value entry : content.calls.elements())
      read_call(choice, CallFragment::read(entry, false, scratch_));
    if (content.legacy_call.is_object() && content.calls.is_blank()) {
      read_call(choice, CallFragment::read(content.legacy_call, true, scratch_));
    }
  }

  void send_prose(Choice& choice, Channel channel, Value text, std::string_view key = {}) {
    if (text.string().empty()) return;
    const ItemKind kind = channel == Channel::reasoning ? ItemKind::reasoning : ItemKind::message;
    if (choice.prose_kind != kind || (!choice.prose_item && kind == ItemKind::message))
      close_prose(choice, kind);
    if (!choice.prose_item) {
      choice.prose_item = next_item_++;
      choice.prose_kind = kind;
      sink_.on(ItemStart{.choice = choice.finish.choice,
                         .item = *choice.prose_item,
                         .kind = kind,
                         .type = json::String(key),
                         .extras = {.event = event_extras_.view()}});
    }
    send_delta({.choice = choice.finish.choice,
                .item = *choice.prose_item,
                .channel = channel,
                .text = text.string()},
               text, nullptr);
  }

  /// Before anything but more reasoning, also hands on the state, in an item of its own if none is open.
  void close_prose(Choice& choice, ItemKind next = ItemKind::call) {
    std::optional<std::uint32_t> item = std::exchange(choice.prose_item, std::nullopt);
    const bool has_state = choice.details.has_state() && next != ItemKind::reasoning;
    if (item && !(has_state && choice.prose_kind == ItemKind::reasoning))
      sink_.on(ItemEnd{*std::exchange(item, std::nullopt)});
    if (!has_state) return;
    if (!item)
      sink_.on(ItemStart{
          .choice = choice.finish.choice, .item = item.emplace(next_item_++), .kind = ItemKind::reasoning});
    sink_.on(ItemEnd{.item = *item, .state = json::String(seal_state(choice.details.take(), target_))});
  }

  void send_delta(Delta delta, Value source, Buffer* arguments) {
    deferred_.drain_to(sink_);
    if (chunk_.is_plain && (chunk_.has_names || !keeps_extras_) && source.is_string() &&
        !chunk_.root.raw().contains('\n')) {
      stencil_.learn(chunk_.root, source, std::span(free_).first(chunk_.free_count));
      repeated_ = delta;
      repeated_arguments_ = arguments;
      if (keeps_extras_) delta.verbatim = chunk_.root.raw();
    }
    delta.extras = std::exchange(chunk_.extras_sent, true) ? Extras{.event = event_extras_.view()} : extras();
    sink_.on(delta);
  }

  void read_call(Choice& choice, const CallFragment& fragment) {
    AssembledCall* call = is_body_ ? nullptr : find_call(choice.calls, fragment);
    if (call == nullptr) {
      if (fragment.id.empty() && fragment.name.empty() && fragment.arguments.empty()) return;
      if (choice.calls.size() == kMaxCalls) return sink_.on(malformed_answer("more than 4096 tool calls"));
      call = &choice.calls.emplace_back(
          AssembledCall{.index = fragment.index, .custom = fragment.custom, .legacy = fragment.legacy});
    }
    const auto position = static_cast<std::size_t>(call - choice.calls.data());
    if (call->item) return continue_call(choice, *call, fragment, position);

    if (call->id.empty()) call->id = fragment.id.escaped();
    if (fragment.name.escaped() != call->name) call->name += fragment.name.escaped();
    call->arguments.append(fragment.arguments.escaped());
    if (keeps_extras_ && !fragment.legacy && call->extras.view().empty()) {
      call->extras.collect(fragment.source, {"index", "id", "type", "function", "custom"});
    }
    unannounced_bytes_ += fragment.source.raw().size();
    if (unannounced_bytes_ > kMaxAnswerBytes)
      return sink_.on(malformed_answer("a tool call that never starts"));
    // A name may come in pieces, and is known to be whole once the arguments have begun.
    if (!call->name.empty() && !call->arguments.empty()) announce_calls(choice, position + 1);
  }

  void continue_call(Choice& choice, AssembledCall& call, const CallFragment& fragment,
                     std::size_t position) {
    if (fragment.arguments.empty()) return;
    if (call.closed) {
      const bool is_blank = json::trim(fragment.arguments.str()).empty();
      return is_blank ? void() : sink_.on(malformed_answer("more arguments for a call that had ended"));
    }
    chunk_.is_plain = chunk_.is_plain && fragment.id.empty() && fragment.name.empty() &&
                      fragment.index == static_cast<std::int64_t>(position) &&
                      fragment.custom == call.custom &&
                      !(fragment.source["function"].is_set() && fragment.source["custom"].is_set());
    call.arguments.append(fragment.arguments.escaped());
    send_delta(arguments_delta(choice, call, fragment.arguments), fragment.arguments_source, &call.arguments);
  }

  /// Calls are announced in order, so that each one's place in the list is also its index for the client.
  void announce_calls(Choice& choice, std::size_t count) {
    chunk_.is_plain = false;
    for (; choice.announced_calls < count; ++choice.announced_calls) {
      AssembledCall& call = choice.calls[choice.announced_calls];
      if (call.name.empty()) return sink_.on(malformed_answer("a tool call without a name"));
      close_prose(choice);
      if (choice.announced_calls > 0) close_if_whole(choice.calls[choice.announced_calls - 1]);
      call.item = next_item_++;
      sink_.on(ItemStart{
          .choice = choice.finish.choice,
          .item = *call.item,
          .kind = ItemKind::call,
          .type = json::String(call.legacy ? "function_call" : ""),
          .tool = {call.custom ? Tool::Kind::custom : Tool::Kind::function, json::String(call.name)},
          .call_id = json::String(call.id),
          .extras = {.event = event_extras_.view(), .subject = call.extras.view()}});
      if (call.arguments.empty()) continue;
      send_delta(arguments_delta(choice, call, json::String(call.arguments.view())), {}, nullptr);
    }
  }

  /// One that is not whole may be interleaved with the next, and stays open to the end.
  void close_if_whole(AssembledCall& call) {
    call.closed = call.has_whole_arguments();
    if (call.closed) sink_.on(ItemEnd{.item = *call.item});
  }

  static Delta arguments_delta(const Choice& choice, const AssembledCall& call, json::String text) {
    return {.choice = choice.finish.choice, .item = *call.item, .channel = Channel::arguments, .text = text};
  }

  /// Log probabilities can spell out a call before it is announced, so they wait for the next checked delta.
  void defer(const Passthrough& event) {
    if (deferred_.bytes() > kMaxAnswerBytes)
      return sink_.on(malformed_answer("endless events with no content"));
    deferred_.on(event);
  }

  [[nodiscard]] Extras extras() const {
    return {event_extras_.view(), choice_extras_.view(), delta_extras_.view()};
  }

  const Target& target_;
  bool keeps_extras_;
  bool seals_;
  EventSink& sink_;
  bool is_body_ = false;
  bool started_ = false;
  std::uint32_t next_item_ = 0;
  std::vector<Choice> choices_;
  std::size_t unannounced_bytes_ = 0;
  EventQueue deferred_;
  Usage usage_;
  Buffer usage_text_;
  Members tail_extras_;

  Chunk chunk_;
  std::array<Member, 16> free_;  ///< the chunk's top-level members that mean nothing to us
  Members event_extras_;
  Members choice_extras_;
  Members delta_extras_;
  Buffer scratch_;

  json::Stencil stencil_;
  Delta repeated_;
  Buffer* repeated_arguments_ = nullptr;
};

}  // namespace

std::unique_ptr<AnswerDecoder> make_decoder(const Request& request, const Target& target, EventSink& sink) {
  return std::make_unique<Decoder>(request, target, sink);
}

}  // namespace holdfast::chat

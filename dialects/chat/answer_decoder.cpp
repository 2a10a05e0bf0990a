#include "core/event_queue.hpp"
#include "core/json/lexical.hpp"
#include "core/json/stencil.hpp"
#include "core/json/writer.hpp"
#include "dialects/chat/call_assembler.hpp"
#include "dialects/chat/chat.hpp"
#include "dialects/chat/chunk.hpp"
#include "dialects/chat/reasoning_details.hpp"
#include "dialects/errors.hpp"
#include "dialects/reasoning_state.hpp"
#include "dialects/usage.hpp"

namespace holdfast::chat {
namespace {

using json::Value;

constexpr std::int64_t kMaxChoices = 128;
constexpr std::size_t kMaxCalls = 4096;

class Decoder final : public AnswerDecoder {
 public:
  Decoder(const Request& request, const Target& target, EventSink& sink)
      : target_(target),
        asked_choices_(request.choices),
        keeps_extras_(request.api == Api::chat),
        sink_(sink),
        reader_(keeps_extras_, must_seal(request, target)) {}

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
    chunk_.read(event, keeps_extras_);
    keep_usage();
    if (chunk_.choices.is_blank()) return read_chunk_without_choices();
    start();
    std::int64_t position = 0;
    for (const Value choice : chunk_.choices.elements()) read_choice(choice, position++);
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
    if (!terminated && finishes.size() < asked_choices_) return;
    if (finishes.empty() || !choices_.front().seen)
      return sink_.on(malformed_answer("an answer with no choices"));

    extras_sent_ = true;
    for (Choice& choice : choices_) {
      announce_calls(choice, choice.calls.size());
      // After a cut, the item that was cut must stay the last.
      if (choice.details.has_state() && choice.finish.ending != Ending::length) close_prose(choice);
      send_deferred(choice);
    }
    json::Document usage;
    if (!usage_text_.empty()) usage_.source = usage.parse(usage_text_.padded()).value_or(Value());
    sink_.on(End{.finishes = finishes,
                 .usage = usage_,
                 .extras = {.event = tail_extras_.view()},
                 .omitted = omitted_});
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
    /// Log probabilities can spell out a call before it is announced, so they wait for the next checked
    /// delta.
    std::unique_ptr<EventQueue> deferred;
    Members event_extras;  ///< these three go with the finish
    Members extras;
    Members delta_extras;
  };

  /// Counts are running totals, so the last one stands.
  void keep_usage() {
    if (chunk_.usage.is_blank()) return;
    const Usage read = read_usage(chunk_.usage, kChatUsage);
    if (!read.input && !read.output && usage_.input) return;
    usage_ = read;
    if (keeps_extras_) is_body_ ? void(usage_.source = chunk_.usage) : usage_text_.assign(chunk_.usage.raw());
  }

  void read_chunk_without_choices() {
    if (!chunk_.usage.is_blank() || std::ranges::any_of(choices_, &Choice::finished))
      return keep_tail_extras();
    if (chunk_.extras.view().empty()) return;
    // Azure's first chunk has no id yet.
    started_ ? sink_.on(Passthrough{.extras = {.event = chunk_.extras.view()}})
             : early_extras_.assign(chunk_.extras.view());
  }

  /// The last chunk that we write carries what the upstream's last few said.
  void keep_tail_extras() {
    constexpr std::size_t kMostTailBytes = std::size_t{1} << 20U;
    if (is_body_) return tail_extras_.assign(chunk_.extras.view());
    if (!keeps_extras_ || tail_extras_.view().size() > kMostTailBytes) return;
    for (const json::Member& member : chunk_.free_members()) {
      if (member.key != "created" && member.value.is_set()) tail_extras_.add_unless_present(member);
    }
  }

  void start() {
    if (std::exchange(started_, true)) return;
    sink_.on(Start{.id = keeps_extras_ ? chunk_.root["id"].string() : json::String(),
                   .model = chunk_.root["model"].string(),
                   .created = chunk_.root["created"].integer(),
                   .extras = {.event = chunk_.extras.view()}});
    if (!early_extras_.view().empty()) sink_.on(Passthrough{.extras = {.event = early_extras_.view()}});
  }

  void read_choice(Value source, std::int64_t position) {
    if (is_error(source)) return sink_.on(decode_error(200, source));
    const ChoiceDelta delta = reader_.read(source, is_body_);
    const std::int64_t number = delta.index.integer().value_or(position);
    if (number < 0 || number >= kMaxChoices)
      return sink_.on(malformed_answer("a choice with an impossible index"));
    if (!keeps_extras_) {
      // Only a Chat client can have asked for more than one.
      if (number > 0) return;
      if (delta.has_images) return sink_.on(untranslatable_answer("images"));
      if (delta.has_audio) omitted_ = "audio";
      if (delta.has_annotations) omitted_ = "annotations";
    }
    is_plain_ = !is_body_ && delta.is_one_piece() && !delta.has_annotations && chunk_.usage.is_blank() &&
                !chunk_.has_receipt && chunk_.choices.count() == 1 && (chunk_.has_names || !keeps_extras_);

    if (std::cmp_less_equal(choices_.size(), number)) choices_.resize(number + 1);
    Choice& choice = choices_[number];
    choice.seen = true;
    choice.finish.choice = static_cast<std::uint32_t>(number);
    send_content(choice, delta);
    if (is_body_ || !delta.reason.is_blank()) {
      finish_choice(choice, delta.reason.string().escaped(), source);
    } else if (!extras_sent_ && delta.has_extras) {
      const bool is_media = delta.has_images || delta.has_audio;
      defer(choice, {.choice = choice.finish.choice, .is_content = is_media, .extras = extras()});
      if (is_media) send_deferred(choice);
    } else if (choice.finished) {
      keep_tail_extras();
    }
  }

  void finish_choice(Choice& choice, std::string_view reason, Value source) {
    const std::optional<Ending> ending = ending_of(reason);
    if (!ending) return sink_.on(malformed_answer("the finish reason \"" + std::string(reason) + '"'));
    keep_tail_extras();
    // OpenRouter says tool_calls of a call that was cut, and sends the reason twice.
    choice.finish.limit_reached |=
        ending_of(source["native_finish_reason"].string().escaped()) == Ending::length;
    if (std::exchange(choice.finished, true) && ending != Ending::length) return;
    choice.finish.ending = *ending;
    if (!is_body_) choice.event_extras.assign(chunk_.extras.view());
    if (extras_sent_ && !is_body_) return;
    choice.extras.assign(reader_.choice_extras());
    choice.delta_extras.assign(reader_.delta_extras());
  }

  void send_content(Choice& choice, const ChoiceDelta& delta) {
    choice.details.add(delta.details);
    if (choice.details.bytes() > kMaxAnswerBytes)
      return sink_.on(malformed_answer("endless reasoning details"));
    // The extras ride on the chunk's first delta, but not ahead of a call that they may spell out.
    const bool has_call = !delta.calls.is_blank() || delta.legacy_call.is_object();
    extras_sent_ = is_body_ || has_call;
    holds_deferred_ = has_call;
    send_prose(choice, Channel::reasoning, delta.reasoning, delta.reasoning_key);
    // Mistral's content is a list when the model thinks.
    for (const Value part : delta.text.elements()) {
      for (const Value thought : part["thinking"].elements())
        send_prose(choice, Channel::reasoning, thought["text"]);
      send_prose(choice, Channel::text, part["text"]);
      if (!part["text"].exists() && !part["thinking"].exists()) omitted_ = "content[]";
    }
    send_prose(choice, Channel::text, delta.text);
    send_prose(choice, Channel::refusal, delta.refusal);
    if (!has_call) return;

    for (const Value entry : delta.calls.elements())
      read_call(choice, CallFragment::read(entry, false, scratch_));
    if (delta.calls.is_blank()) read_call(choice, CallFragment::read(delta.legacy_call, true, scratch_));
    extras_sent_ = is_body_ || is_plain_;
    holds_deferred_ = false;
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
                         .extras = {.event = chunk_.extras.view()}});
    }
    send_delta(choice,
               {.choice = choice.finish.choice,
                .item = *choice.prose_item,
                .channel = channel,
                .text = text.string()},
               text, nullptr);
  }

  /// Before anything but more reasoning, also hands on the state, in an item of its own if none is open.
  void close_prose(Choice& choice, ItemKind next = ItemKind::call) {
    std::optional<std::uint32_t> item = std::exchange(choice.prose_item, std::nullopt);
    const bool has_state = choice.details.has_state() && next != ItemKind::reasoning;
    const bool carries_state = has_state && choice.prose_kind == ItemKind::reasoning;
    if (item && !carries_state) sink_.on(ItemEnd{*std::exchange(item, std::nullopt)});
    if (!has_state) return;
    if (!item)
      sink_.on(ItemStart{
          .choice = choice.finish.choice, .item = item.emplace(next_item_++), .kind = ItemKind::reasoning});
    sink_.on(ItemEnd{.item = *item, .state = json::String(seal_state(choice.details.take(), target_))});
  }

  /// `source` is the string that holds the text, and `arguments` the call's record of it.
  void send_delta(Choice& choice, Delta delta, Value source, Buffer* arguments) {
    if (is_plain_ || !holds_deferred_) send_deferred(choice);
    is_plain_ = is_plain_ && source.is_string() && choice.announced_calls == choice.calls.size() &&
                !chunk_.root.raw().contains('\n');
    if (is_plain_) {
      stencil_.learn(chunk_.root, source, chunk_.free_members());
      repeated_ = delta;
      repeated_arguments_ = arguments;
      if (keeps_extras_) delta.verbatim = chunk_.root.raw();
    }
    delta.extras = std::exchange(extras_sent_, true) ? Extras{.event = chunk_.extras.view()} : extras();
    sink_.on(delta);
  }

  void read_call(Choice& choice, const CallFragment& fragment) {
    AssembledCall* call = is_body_ ? nullptr : find_call(choice.calls, fragment);
    if (call != nullptr && call->item) return continue_call(choice, *call, fragment);
    is_plain_ = false;
    if (call == nullptr) {
      if (fragment.id.empty() && fragment.name.empty() && fragment.arguments.empty()) return;
      if (choice.calls.size() == kMaxCalls) return sink_.on(malformed_answer("more than 4096 tool calls"));
      call = &choice.calls.emplace_back(
          AssembledCall{.index = fragment.index, .custom = fragment.custom, .legacy = fragment.legacy});
    }
    call->add(fragment, keeps_extras_);
    unannounced_bytes_ += fragment.source.raw().size();
    if (unannounced_bytes_ > kMaxAnswerBytes)
      return sink_.on(malformed_answer("a tool call that never starts"));
    // A name may come in pieces, and is known to be whole once the arguments have begun.
    if (!call->name.empty() && !call->arguments.empty())
      announce_calls(choice, call - choice.calls.data() + 1);
  }

  void continue_call(Choice& choice, AssembledCall& call, const CallFragment& fragment) {
    const std::int64_t position = &call - choice.calls.data();
    is_plain_ =
        is_plain_ && !call.closed && !fragment.arguments.empty() && fragment.only_continues(call, position);
    if (call.closed && !json::trim(fragment.arguments.str()).empty()) {
      return sink_.on(malformed_answer("more arguments for a call that had ended"));
    }
    if (!call.closed && !fragment.arguments.empty()) {
      call.arguments.append(fragment.arguments.escaped());
      send_delta(choice, arguments_delta(choice, call, fragment.arguments), fragment.arguments_source,
                 &call.arguments);
    }
    if (is_plain_ || !keeps_extras_ || fragment.collect_extras(call.extras).empty()) return;
    Buffer late;
    json::Writer(late)
        .array("tool_calls")
        .object()
        .field("index", position)
        .splice(call.extras.view())
        .end_object()
        .end_array();
    defer(choice, {.choice = choice.finish.choice, .extras = {.subject = late.view()}});
  }

  /// Calls are announced in order, so that each one's place in the list is also its index for the client.
  void announce_calls(Choice& choice, std::size_t count) {
    while (choice.announced_calls < count) {
      AssembledCall& call = choice.calls[choice.announced_calls];
      if (call.name.empty()) return sink_.on(malformed_answer("a tool call without a name"));
      close_prose(choice);
      if (choice.announced_calls > 0) close_if_whole(choice.calls[choice.announced_calls - 1]);
      ++choice.announced_calls;
      call.item = next_item_++;
      sink_.on(ItemStart{
          .choice = choice.finish.choice,
          .item = *call.item,
          .kind = ItemKind::call,
          .type = json::String(call.legacy ? "function_call" : ""),
          .tool = {call.custom ? Tool::Kind::custom : Tool::Kind::function, json::String(call.name)},
          .call_id = json::String(call.id),
          .extras = {.event = chunk_.extras.view(), .subject = call.extras.view()}});
      if (!call.arguments.empty())
        send_delta(choice, arguments_delta(choice, call, json::String(call.arguments.view())), {}, nullptr);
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

  void defer(Choice& choice, const Passthrough& event) {
    if (!choice.deferred) choice.deferred = std::make_unique<EventQueue>();
    if (choice.deferred->bytes() > kMaxAnswerBytes / choices_.size())
      return sink_.on(malformed_answer("endless events with no content"));
    choice.deferred->on(event);
  }

  void send_deferred(Choice& choice) {
    if (choice.deferred && choice.announced_calls == choice.calls.size()) choice.deferred->drain_to(sink_);
  }

  [[nodiscard]] Extras extras() const {
    return {chunk_.extras.view(), reader_.choice_extras(), reader_.delta_extras()};
  }

  const Target& target_;
  std::size_t asked_choices_;
  bool keeps_extras_;
  EventSink& sink_;
  bool is_body_ = false;
  bool started_ = false;
  std::uint32_t next_item_ = 0;
  std::vector<Choice> choices_;
  std::size_t unannounced_bytes_ = 0;
  Usage usage_;
  Buffer usage_text_;
  Members early_extras_;
  Members tail_extras_;
  std::string_view omitted_;

  // The chunk in hand.
  Envelope chunk_;
  ChoiceReader reader_;
  bool is_plain_ = false;  ///< it has nothing that we would have to rewrite or remember
  bool extras_sent_ = false;
  bool holds_deferred_ = false;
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

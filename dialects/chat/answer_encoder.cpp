#include "core/sse/writer.hpp"
#include "dialects/chat/chat.hpp"
#include "dialects/errors.hpp"
#include "dialects/identity.hpp"
#include "dialects/members.hpp"
#include "dialects/usage.hpp"

namespace holdfast::chat {
namespace {

using json::Raw;
using json::String;
using json::Writer;

/// Where the deltas of one item go in a Chat message.
struct Slot {
  enum class Kind : std::uint8_t { nowhere, message, reasoning, function, custom, legacy_function };

  Kind kind = Kind::nowhere;
  std::uint32_t call_index = 0;
  std::uint32_t choice = 0;
};

/// What the streamed and the whole form share: naming, and the place of each item.
class Encoder : public AnswerEncoder {
 public:
  Encoder(const Request& request, const Target& target, const Stamp& stamp, Buffer& out)
      : request_(request), target_(target), identity_("chatcmpl-", stamp), out_(out) {}

  using AnswerEncoder::on;
  void start(const Start& event) override { identity_.adopt(event); }
  void on(const PartEnd& /*event*/) final {}
  void on(const ItemEnd& event) final {
    if (event.state.empty()) return;
    Choice& choice = choice_at(slot_of(event.item).choice);
    Writer(choice.states)
        .object()
        .field("type", String("reasoning.encrypted"))
        .field("data", event.state)
        .field("index", choice.state_count++)
        .end_object();
  }

 protected:
  struct Choice {
    std::uint32_t calls = 0;
    bool has_legacy_call = false;
    bool introduced = false;
    Buffer states;
    std::uint32_t state_count = 0;
    std::string_view reasoning_key = "reasoning_content";
    /// The item and part of the last reasoning, since Chat joins them all in one text.
    std::optional<std::pair<std::uint32_t, std::uint32_t>> reasoning_part;
  };

  Choice& choice_at(std::uint32_t index) {
    if (choices_.size() <= index) choices_.resize(index + 1);
    return choices_[index];
  }

  Slot place(const ItemStart& event) {
    Choice& choice = choice_at(event.choice);
    Slot slot;
    if (event.kind == ItemKind::message) {
      // Commentary in `content` would spoil the document that the client is going to parse.
      const bool aside = event.phase == "commentary" && request_.format.kind != OutputFormat::Kind::text;
      slot.kind = aside ? Slot::Kind::reasoning : Slot::Kind::message;
    } else if (event.kind == ItemKind::reasoning) {
      slot.kind = Slot::Kind::reasoning;
      if (event.type == "reasoning") choice.reasoning_key = "reasoning";
    } else if (event.kind == ItemKind::call && event.tool.kind != Tool::Kind::built_in) {
      const bool legacy =
          event.type == "function_call" && request_.body["functions"].is_set() && choice.calls == 0;
      const bool custom = event.tool.kind == Tool::Kind::custom;
      slot = {legacy ? Slot::Kind::legacy_function : (custom ? Slot::Kind::custom : Slot::Kind::function),
              choice.calls++};
      choice.has_legacy_call |= legacy;
    }
    slot.choice = event.choice;
    return slots_.emplace_back(slot);
  }

  [[nodiscard]] Slot slot_of(std::uint32_t item) const { return slots_[item]; }

  /// What goes before a reasoning delta: a blank line if it starts another part.
  std::string_view reasoning_separator(const Delta& event) {
    const std::pair part{event.item, event.part};
    const auto previous = std::exchange(choice_at(event.choice).reasoning_part, part);
    return previous && previous != part && is_translated() ? R"(\n\n)" : "";
  }

  void write_identity(Writer& out, std::string_view object) const {
    out.field("id", text_of(identity_.id)).field("object", String(object));
    out.field("created", identity_.created).field("model", text_of(identity_.model));
  }

  void write_finish_reason(Writer& out, const Finish& finish) {
    const bool legacy = finish.ending == Ending::tool_calls && choice_at(finish.choice).has_legacy_call;
    const Ending ending = finish.ending == Ending::refusal ? Ending::stop : finish.ending;
    out.field("finish_reason", String(legacy ? "function_call" : name_of(ending)));
  }

  /// All at once, at the end: SDKs keep only the last value of a field that they do not know.
  Writer& write_states(Writer& out, std::uint32_t choice) {
    const Buffer& states = choice_at(choice).states;
    return states.empty() ? out : out.array("reasoning_details").splice(states.view()).end_array();
  }

  /// Writes a call as far as the key of its arguments, inside an object that the caller has opened.
  static void open_call(Writer& out, Slot::Kind kind, const ItemStart& call) {
    if (kind != Slot::Kind::legacy_function) {
      const std::string_view type = kind == Slot::Kind::custom ? "custom" : "function";
      out.field("id", call.call_id).field("type", String(type)).splice(call.extras.subject).object(type);
    }
    out.field("name", call.tool.name).key(kind == Slot::Kind::custom ? "input" : "arguments");
  }

  [[nodiscard]] bool is_translated() const { return target_.api != Api::chat; }
  [[nodiscard]] const Request& request() const { return request_; }
  [[nodiscard]] Buffer& out() const { return out_; }

 private:
  const Request& request_;
  const Target& target_;
  Identity identity_;
  Buffer& out_;
  std::vector<Choice> choices_;
  std::vector<Slot> slots_;
};

class StreamEncoder final : public Encoder {
 public:
  using Encoder::Encoder;
  using Encoder::on;

  void start(const Start& event) override {
    Encoder::start(event);
    opening_.clear();
    first_extras_.assign(event.extras.event);
  }

  void on(const ItemStart& event) override {
    const Slot slot = place(event);
    if (slot.kind == Slot::Kind::nowhere) return;
    if (slot.kind == Slot::Kind::message || slot.kind == Slot::Kind::reasoning) {
      if (choice_at(event.choice).introduced) return;
      return write_chunk(event.choice, opening_extras(event),
                         [](Writer& delta) { delta.field("content", String()); });
    }
    write_chunk(event.choice, opening_extras(event), [&](Writer& delta) {
      open_fragment(delta, slot);
      open_call(delta, slot.kind, event);
      close_fragment(delta.value(String()), slot);
    });
  }

  void on(const Delta& event) override {
    if (!event.verbatim.empty()) return out().append("data: ", event.verbatim, "\n\n");
    const Slot slot = slot_of(event.item);
    if (event.text.empty() || slot.kind == Slot::Kind::nowhere) return;
    if (is_translated() && event.channel == Channel::text && slot.kind == Slot::Kind::message)
      return write_text(event);
    write_chunk(event.choice, event.extras, [&](Writer& delta) {
      if (event.channel == Channel::refusal) {
        delta.field("refusal", event.text);
      } else if (slot.kind == Slot::Kind::message) {
        delta.field("content", event.text);
      } else if (slot.kind == Slot::Kind::reasoning) {
        write_reasoning(delta, event);
      } else {
        open_fragment(delta, slot);
        if (slot.kind != Slot::Kind::legacy_function)
          delta.object(slot.kind == Slot::Kind::custom ? "custom" : "function");
        close_fragment(delta.field(slot.kind == Slot::Kind::custom ? "input" : "arguments", event.text),
                       slot);
      }
    });
  }

  void on(const Passthrough& event) override {
    if (event.choice) return write_chunk(*event.choice, event.extras, [](Writer& /*delta*/) {});
    sse::EventWriter chunk(out(), "");
    open_chunk(chunk, event.extras.event).array("choices").end_array();
  }

  void finish(const End& event, std::string_view receipt, std::int64_t /*time*/) override {
    for (const Finish& finish : event.finishes) {
      const bool is_last = &finish == &event.finishes.back() && !request().stream_usage;
      sse::EventWriter chunk(out(), "");
      open_delta(chunk, finish.choice, is_last ? event.extras.event : finish.extras.event);
      write_states(chunk, finish.choice)
          .splice(finish.extras.subject)
          .end_object()
          .splice(finish.extras.choice);
      write_finish_reason(chunk, finish);
      chunk.end_object().end_array();
      if (is_last) chunk.field("holdfast", Raw{receipt});
    }
    if (request().stream_usage) {
      sse::EventWriter chunk(out(), "");
      write_usage(open_chunk(chunk, event.extras.event).array("choices").end_array(), event.usage,
                  kChatUsage);
      chunk.field("holdfast", Raw{receipt});
    }
    out().append(sse::kDone);
  }

  void fail(const Failure& failure, std::string_view receipt) override {
    {
      sse::EventWriter chunk(out(), "");
      write_error_members(chunk.object("error"), Api::chat, failure);
      chunk.end_object().field("holdfast", Raw{receipt});
    }
    out().append(sse::kDone);
  }

  void heartbeat() override { out().append(": keep-alive\n\n"); }

 private:
  /// We drop an upstream's chunk that has only the role, but not what else it said.
  Extras opening_extras(const ItemStart& event) {
    return {.event = event.item == 0 ? first_extras_.view() : event.extras.event};
  }

  /// Nearly every chunk of a translated stream is one of these.
  void write_text(const Delta& event) {
    if (text_head_.empty()) {
      text_head_.append("data: {");
      Writer head(text_head_);
      open_chunk(head, "").splice(R"("choices":[{"index":0,"delta":{"content":")");
    }
    out().append(text_head_.view(), event.text.escaped(), R"("},"finish_reason":null}]})", "\n\n");
  }

  Writer& open_chunk(Writer& chunk, std::string_view extras) {
    if (opening_.empty()) {
      Writer opening(opening_);
      write_identity(opening, "chat.completion.chunk");
    }
    return chunk.splice(opening_.view()).splice(extras);
  }

  void open_delta(Writer& chunk, std::uint32_t choice, std::string_view extras) {
    open_chunk(chunk, extras).splice(R"("choices":[{"index":)").value(choice).object("delta");
    if (!std::exchange(choice_at(choice).introduced, true)) chunk.splice(R"("role":"assistant")");
  }

  template <class WriteDelta>
  void write_chunk(std::uint32_t choice, const Extras& extras, WriteDelta write_delta) {
    sse::EventWriter chunk(out(), "");
    open_delta(chunk, choice, extras.event);
    write_delta(chunk);
    chunk.splice(extras.subject).end_object().splice(extras.choice).splice(R"("finish_reason":null}])");
  }

  void write_reasoning(Writer& delta, const Delta& event) {
    const std::string_view key = choice_at(event.choice).reasoning_key;
    delta.key(key).buffer().append('"', reasoning_separator(event), event.text.escaped(), '"');
  }

  static void open_fragment(Writer& delta, Slot slot) {
    if (slot.kind == Slot::Kind::legacy_function) {
      delta.object("function_call");
    } else {
      delta.array("tool_calls").object().field("index", slot.call_index);
    }
  }

  static void close_fragment(Writer& delta, Slot slot) {
    delta.end_object();
    if (slot.kind != Slot::Kind::legacy_function) delta.end_object().end_array();
  }

  Buffer opening_;
  Buffer text_head_;
  Buffer first_extras_;
};

class BodyEncoder final : public Encoder {
 public:
  using Encoder::Encoder;
  using Encoder::on;

  void on(const ItemStart& event) override {
    const Slot slot = place(event);
    if (event.kind != ItemKind::call || slot.kind == Slot::Kind::nowhere) return;
    Call& call =
        message_at(event.choice).calls.emplace_back(Call{.legacy = slot.kind == Slot::Kind::legacy_function});
    Writer opening(call.text);
    open_call(opening.object(), slot.kind, event);
    call.text.append('"');
  }

  void on(const Delta& event) override {
    const Slot slot = slot_of(event.item);
    if (event.text.empty() || slot.kind == Slot::Kind::nowhere) return;
    Message& message = message_at(event.choice);
    if (event.channel == Channel::refusal) {
      message.refusal.append(event.text.escaped());
    } else if (slot.kind == Slot::Kind::message) {
      message.content.append(event.text.escaped());
    } else if (slot.kind == Slot::Kind::reasoning) {
      message.reasoning.append(reasoning_separator(event), event.text.escaped());
    } else {
      message.calls[slot.call_index].text.append(event.text.escaped());
    }
  }

  void on(const Passthrough& /*event*/) override {}

  void finish(const End& event, std::string_view receipt, std::int64_t /*time*/) override {
    Writer body(out());
    write_identity(body.object(), "chat.completion");
    body.array("choices");
    for (const Finish& finish : event.finishes) {
      body.object().field("index", finish.choice);
      write_message(body, finish);
      if (!has_member(finish.extras.choice, R"("logprobs":)")) body.field("logprobs", nullptr);
      write_finish_reason(body.splice(finish.extras.choice), finish);
      body.end_object();
    }
    write_usage(body.end_array(), event.usage, kChatUsage);
    body.splice(event.extras.event).field("holdfast", Raw{receipt}).end_object();
  }

  void fail(const Failure& /*failure*/, std::string_view /*receipt*/) override {}
  void heartbeat() override {}

 private:
  struct Call {
    Buffer text;  ///< its JSON, up to the end of the arguments so far
    bool legacy = false;
  };
  struct Message {
    Buffer content;
    Buffer refusal;
    Buffer reasoning;
    std::vector<Call> calls;
  };

  Message& message_at(std::uint32_t choice) {
    if (messages_.size() <= choice) messages_.resize(choice + 1);
    return messages_[choice];
  }

  void write_message(Writer& body, const Finish& finish) {
    const Message& message = message_at(finish.choice);
    body.object("message").field("role", String("assistant"));
    const bool says_otherwise = !message.calls.empty() || !message.refusal.empty();
    message.content.empty() && says_otherwise ? body.field("content", nullptr)
                                              : body.field("content", text_of(message.content));
    message.refusal.empty() ? body.field("refusal", nullptr)
                            : body.field("refusal", text_of(message.refusal));
    body.field_if_set(choice_at(finish.choice).reasoning_key, text_of(message.reasoning));

    std::span calls(message.calls);
    if (!calls.empty() && calls.front().legacy) {
      body.key("function_call").buffer().append(calls.front().text.view(), "\"}");
      calls = calls.subspan(1);
    }
    if (!calls.empty()) {
      body.array("tool_calls");
      for (const Call& call : calls) body.splice(call.text.view()).buffer().append("\"}}");
      body.end_array();
    }
    write_states(body, finish.choice).splice(finish.extras.subject).end_object();
  }

  std::vector<Message> messages_;
};

}  // namespace

std::unique_ptr<AnswerEncoder> make_encoder(const Request& request, const Target& target, const Stamp& stamp,
                                            Buffer& out) {
  if (request.stream) return std::make_unique<StreamEncoder>(request, target, stamp, out);
  return std::make_unique<BodyEncoder>(request, target, stamp, out);
}

}  // namespace holdfast::chat

#include "core/sse/writer.hpp"
#include "dialects/errors.hpp"
#include "dialects/identity.hpp"
#include "dialects/messages/messages.hpp"
#include "dialects/messages/output_block.hpp"
#include "dialects/messages/usage.hpp"

namespace holdfast::messages {
namespace {

using json::Raw;
using json::String;
using json::Writer;

/// The upstream's own word where it says the same, as it may say more.
String stop_reason(const Finish& finish) {
  if (std::string_view own = finish.extras.choice; own.starts_with(kOwnReason)) {
    own = own.substr(kOwnReason.size(), own.size() - kOwnReason.size() - 1);
    const Ending meant = ending_of(own);
    if ((meant == Ending::unstated ? Ending::stop : meant) == finish.ending) return String(own);
  }
  switch (finish.ending) {
    case Ending::tool_calls: return String("tool_use");
    case Ending::length: return String("max_tokens");
    case Ending::refusal:
    case Ending::filtered: return String("refusal");
    default: return String("end_turn");
  }
}

void write_ending(Writer& out, const Finish& finish) {
  out.field("stop_reason", stop_reason(finish)).splice(finish.extras.subject);
  if (!has_member(finish.extras.subject, R"("stop_sequence":)")) out.field("stop_sequence", nullptr);
}

/// What the streamed and the whole form share: naming, and the block of each item.
class Encoder : public AnswerEncoder {
 public:
  Encoder(const Request& request, const Target& target, const Stamp& stamp, Buffer& out)
      : request_(request), target_(target), identity_("msg_", stamp), out_(out) {}

  using AnswerEncoder::on;
  void start(const Start& event) override { identity_.adopt(event); }
  void on(const PartEnd& /*event*/) final {}

 protected:
  OutputBlock& add_block(ItemStart event) {
    // Commentary in a text block would spoil the document that the client is going to parse.
    if (event.phase == "commentary" && request_.format.kind != OutputFormat::Kind::text)
      event.kind = ItemKind::reasoning;
    return blocks_.emplace_back(event, target_.api == Api::messages);
  }

  /// What goes before a delta: a blank line between the parts of reasoning, which one block joins.
  static std::string_view separator(OutputBlock& block, const Delta& event) {
    if (block.spelling != &kThinking) return {};
    const std::optional<std::uint32_t> previous = std::exchange(block.part, event.part);
    return previous && previous != event.part ? R"(\n\n)" : "";
  }

  static void close(OutputBlock& block, const ItemEnd& event) {
    block.is_closed = true;
    block.is_cut = event.cut;
    if (block.spelling == &kThinking) block.signature.assign(event.state.escaped());
  }

  Writer& write_identity(Writer& out) const {
    out.field("id", text_of(identity_.id)).splice(R"("type":"message","role":"assistant")");
    return out.field("model", text_of(identity_.model));
  }

  std::vector<OutputBlock>& blocks() { return blocks_; }
  [[nodiscard]] Buffer& out() const { return out_; }

 private:
  const Request& request_;
  const Target& target_;
  Identity identity_;
  Buffer& out_;
  std::vector<OutputBlock> blocks_;
};

/// One block is open at a time. Those of items that overlap it gather their text and wait their turn.
class StreamEncoder final : public Encoder {
 public:
  StreamEncoder(const Request& request, const Target& target, const Stamp& stamp, Buffer& out)
      : Encoder(request, target, stamp, out), counted_input_(stamp.input_tokens) {}
  using Encoder::on;

  /// Nothing is written yet, so that the client sees one `message_start` however many attempts there are.
  void start(const Start& event) override {
    Encoder::start(event);
    start_extras_.assign(event.extras.event);
    opening_.clear();
    Writer opening(opening_);
    for (const json::Member member : event.response.members()) {
      if (!is_any_of(member.key, {"id", "type", "role", "model", "content", "stop_reason", "stop_sequence",
                                  "usage", "holdfast"}))
        opening.splice(member.raw());
    }
    UsageReader said;
    said.read_input(event.response["usage"]);
    Usage usage = said.usage();
    usage.input = usage.input.value_or(counted_input_);
    usage.source = event.response["usage"];
    write_usage(opening, usage);
  }

  void on(const ItemStart& event) override {
    if (add_block(event).exists) enqueue(event.item, event.extras.event);
  }

  void on(const Delta& event) override {
    OutputBlock& block = blocks()[event.item];
    if (event.text.empty() || block.is_dropped || block.spelling == nullptr) return;
    if (!std::exchange(block.exists, true)) enqueue(event.item, {});
    const std::string_view before = separator(block, event);
    if (!is_current(event.item)) return block.text.append(before, event.text.escaped());
    if (event.extras.event.empty() && event.extras.subject.empty())
      return out().append(delta_head_.view(), before, event.text.escaped(), "\"}}\n\n");
    sse::EventWriter delta(out(), "content_block_delta");
    open_delta(delta, block.spelling->delta_type).field(block.spelling->text_key, event.text);
    delta.splice(event.extras.subject).end_object().splice(event.extras.event);
  }

  void on(const ItemEnd& event) override {
    OutputBlock& block = blocks()[event.item];
    close(block, event);
    if (!block.signature.empty() && !std::exchange(block.exists, true)) enqueue(event.item, {});
    while (current_ < queue_.size() && blocks()[queue_[current_]].is_closed) {
      stop_block(is_current(event.item) ? event.extras.event : "");
      if (++current_ < queue_.size()) start_block({});
    }
  }

  void on(const Passthrough& event) override {
    open_message();
    Buffer& target = !event.item || is_current(*event.item) ? out() : blocks()[*event.item].waiting_events;
    sse::EventWriter passed(target, event.type.escaped());
    passed.field("type", event.type).splice(event.extras.event);
    if (event.item) passed.field("index", index_of(*event.item));
  }

  void finish(const End& event, std::string_view receipt, std::int64_t /*time*/) override {
    open_message();
    {
      const Finish& finish = event.finishes.front();
      sse::EventWriter delta(out(), "message_delta");
      write_ending(delta.field("type", String("message_delta")).object("delta"), finish);
      write_usage(delta.end_object(), event.usage, receipt);
      delta.splice(finish.extras.event);
    }
    sse::EventWriter(out(), "message_stop")
        .field("type", String("message_stop"))
        .splice(event.extras.event)
        .field("holdfast", Raw{receipt});
  }

  /// The open block is not stopped: a client would run the call in it.
  void fail(const Failure& failure, std::string_view receipt) override {
    sse::EventWriter event(out(), "error");
    write_error_members(event.field("type", String("error")).object("error"), Api::messages, failure);
    event.end_object().field("holdfast", Raw{receipt});
  }

  /// Clients that build a message from the stream want its start before any other event.
  void heartbeat() override {
    open_message();
    out().append("event: ping\ndata: {\"type\":\"ping\"}\n\n");
  }

 private:
  void open_message() {
    if (std::exchange(is_open_, true)) return;
    if (opening_.empty()) start({});
    sse::EventWriter event(out(), "message_start");
    write_identity(event.field("type", String("message_start")).object("message"));
    event.splice(R"("content":[],"stop_reason":null,"stop_sequence":null)").splice(opening_.view());
    event.end_object().splice(start_extras_.view());
  }

  [[nodiscard]] bool is_current(std::uint32_t item) const {
    return current_ < queue_.size() && queue_[current_] == item;
  }
  [[nodiscard]] std::size_t index_of(std::uint32_t item) const {
    return current_ + (std::ranges::find(std::span(queue_).subspan(current_), item) -
                       std::span(queue_).subspan(current_).begin());
  }

  void enqueue(std::uint32_t item, std::string_view extras) {
    open_message();
    queue_.push_back(item);
    if (is_current(item)) start_block(extras);
  }

  Writer& open_delta(Writer& event, std::string_view type) const {
    event.splice(R"("type":"content_block_delta","index":)").value(current_);
    return event.object("delta").field("type", String(type));
  }

  void start_block(std::string_view extras) {
    OutputBlock& block = blocks()[queue_[current_]];
    {
      sse::EventWriter event(out(), "content_block_start");
      block.write_empty(
          event.splice(R"("type":"content_block_start","index":)").value(current_).key("content_block"));
      event.splice(extras);
    }
    if (block.spelling != nullptr) {
      // Nearly all events are deltas, and those of one block begin alike.
      delta_head_.assign("event: content_block_delta\ndata: {");
      Writer head(delta_head_);
      open_delta(head, block.spelling->delta_type).key(block.spelling->text_key).buffer().append('"');
      if (!block.text.empty()) out().append(delta_head_.view(), block.text.view(), "\"}}\n\n");
    }
    out().append(block.waiting_events.view());
  }

  void stop_block(std::string_view extras) {
    const OutputBlock& block = blocks()[queue_[current_]];
    if (!block.signature.empty()) {
      sse::EventWriter event(out(), "content_block_delta");
      open_delta(event, "signature_delta").field("signature", text_of(block.signature)).end_object();
    }
    sse::EventWriter(out(), "content_block_stop")
        .splice(R"("type":"content_block_stop","index":)")
        .value(current_)
        .splice(extras);
  }

  std::uint64_t counted_input_;
  bool is_open_ = false;
  Buffer opening_;  ///< the last members of the message in `message_start`
  Buffer start_extras_;
  std::vector<std::uint32_t> queue_;  ///< the item of each block, by the block's index
  std::size_t current_ = 0;
  Buffer delta_head_;
};

class BodyEncoder final : public Encoder {
 public:
  using Encoder::Encoder;
  using Encoder::on;

  void on(const ItemStart& event) override { add_block(event); }

  void on(const Delta& event) override {
    OutputBlock& block = blocks()[event.item];
    if (event.text.empty() || block.is_dropped) return;
    block.exists = true;
    block.text.append(separator(block, event), event.text.escaped());
  }

  void on(const ItemEnd& event) override { close(blocks()[event.item], event); }
  void on(const Passthrough& /*event*/) override {}

  void finish(const End& event, std::string_view receipt, std::int64_t /*time*/) override {
    Writer body(out());
    write_identity(body.object()).array("content");
    for (const OutputBlock& block : blocks()) {
      if (block.exists || !block.signature.empty()) block.write_whole(body);
    }
    write_ending(body.end_array(), event.finishes.front());
    write_usage(body, event.usage);
    body.field("holdfast", Raw{receipt}).end_object();
  }

  void fail(const Failure& /*failure*/, std::string_view /*receipt*/) override {}
  void heartbeat() override {}
};

}  // namespace

std::unique_ptr<AnswerEncoder> make_encoder(const Request& request, const Target& target, const Stamp& stamp,
                                            Buffer& out) {
  if (request.stream) return std::make_unique<StreamEncoder>(request, target, stamp, out);
  return std::make_unique<BodyEncoder>(request, target, stamp, out);
}

}  // namespace holdfast::messages

#include "dialects/responses/output_item.hpp"

#include <ranges>

#include "dialects/members.hpp"

namespace holdfast::responses {
namespace {

using json::String;

struct Naming {
  std::string_view type;
  std::string_view id_prefix;
};

Naming naming_of(const ItemStart& start) {
  if (start.kind == ItemKind::message) return {"message", "msg_"};
  if (start.kind == ItemKind::reasoning) return {"reasoning", kOwnReasoningPrefix};
  if (start.kind == ItemKind::other || start.tool.kind == Tool::Kind::built_in)
    return {start.type.escaped(), "item_"};
  return start.tool.kind == Tool::Kind::custom ? Naming{"custom_tool_call", "ctc_"}
                                               : Naming{"function_call", "fc_"};
}

const Spelling& spelling_of(Channel channel) {
  switch (channel) {
    case Channel::refusal: return kRefusal;
    case Channel::reasoning: return kReasoningText;
    case Channel::summary: return kSummaryText;
    default: return kOutputText;
  }
}

}  // namespace

void OutputPart::write(json::Writer& out) const {
  out.object().field("type", String(spelling->part_type)).field(spelling->text_key, String(text.view()));
  if (spelling == &kOutputText) {
    if (!has_member(extras.view(), R"("annotations":)")) out.splice(R"("annotations":[])");
    if (!has_member(extras.view(), R"("logprobs":)")) out.splice(R"("logprobs":[])");
  }
  out.splice(extras.view()).end_object();
}

OutputItem::OutputItem(const ItemStart& start, std::string_view response_token)
    : kind_(start.kind),
      is_opaque_(kind_ == ItemKind::other ||
                 (kind_ == ItemKind::call && start.tool.kind == Tool::Kind::built_in)),
      id_(start.id.escaped()),
      extras_(start.extras.subject) {
  const Naming naming = naming_of(start);
  if (id_.empty()) id_.append(naming.id_prefix, response_token, std::to_string(start.item));
  json::Writer head(head_);
  head.field("id", id()).field("type", String(naming.type));
  if (kind_ == ItemKind::message) head.field("role", String("assistant")).field_if_set("phase", start.phase);
  if (kind_ != ItemKind::call || is_opaque_) return;

  head.field("call_id", start.call_id)
      .field("name", start.tool.name)
      .field_if_set("namespace", start.tool.tool_namespace);
  name_.assign(start.tool.name.escaped());
  call_spelling_ = start.tool.kind == Tool::Kind::custom ? &kCustomInput : &kArguments;
  add_part(Channel::arguments, 0);
}

OutputPart& OutputItem::add_part(Channel channel, std::uint32_t source_index) {
  const auto contents = static_cast<std::uint32_t>(parts_.size()) - summaries_;
  part_is_open_ = true;
  return parts_.emplace_back(
      OutputPart{.spelling = call_spelling_ != nullptr ? call_spelling_ : &spelling_of(channel),
                 .source_index = source_index,
                 .index = channel == Channel::summary ? summaries_++ : contents});
}

OutputPart* OutputItem::find_part(Channel channel, std::uint32_t source_index) {
  for (OutputPart& part : std::views::reverse(parts_)) {
    if (part.spelling->channel == channel && part.source_index == source_index) return &part;
  }
  return nullptr;
}

void OutputItem::adopt_state(json::Value item) {
  if (kind_ != ItemKind::reasoning || item["id"].string() != id() ||
      has_member(extras_.view(), R"("encrypted_content":)"))
    return;
  json::Writer(extras_).field_if_set("encrypted_content", item["encrypted_content"].string());
}

void OutputItem::close(const ItemEnd& event) {
  status_ = event.cut ? "incomplete" : "completed";
  if (!event.extras.subject.empty()) extras_.assign(event.extras.subject);
  unknown_parts_.assign(event.extras.choice);
  json::Writer(extras_).field_if_set("encrypted_content", event.state);
}

void OutputItem::write(json::Writer& out) const {
  out.object().splice(head_.view());
  // A hosted call has statuses of its own.
  if (!is_opaque_ || !has_member(extras_.view(), R"("status":)")) out.field("status", String(status_));
  if (call_spelling_ != nullptr) {
    out.field(call_spelling_->text_key, String(parts_.front().text.view()));
  } else if (!is_opaque_) {
    if (kind_ == ItemKind::reasoning) write_parts(out, "summary", true);
    // Clients replay what they get, and OpenAI refuses a reasoning item that has content.
    if (kind_ == ItemKind::message || parts_.size() > summaries_ || is_open())
      write_parts(out, "content", false);
  }
  out.splice(extras_.view()).end_object();
}

void OutputItem::write_parts(json::Writer& out, std::string_view key, bool summaries) const {
  out.array(key);
  for (const OutputPart& part : parts_) {
    if ((part.spelling == &kSummaryText) == summaries) part.write(out);
  }
  if (!summaries) out.splice(unknown_parts_.view());
  out.end_array();
}

}  // namespace holdfast::responses

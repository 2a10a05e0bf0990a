#include "dialects/messages/output_block.hpp"

#include "core/json/document.hpp"

namespace holdfast::messages {
namespace {

using json::String;

/// `input` is always an object, whatever the model wrote.
void write_input(json::Writer& out, String arguments, bool is_cut) {
  thread_local json::Document document;
  Buffer text;
  arguments.decode_to(text);
  const json::Value input = document.parse(text.padded()).value_or(json::Value());
  if (input.is_object()) return void(out.field("input", input));
  out.object("input");
  // Anthropic's own advice for such text. With `{}` the client would run the tool as if nothing were wrong.
  if (!is_cut && !arguments.empty() && !input.is_null()) out.field("INVALID_JSON", arguments);
  out.end_object();
}

}  // namespace

OutputBlock::OutputBlock(const ItemStart& start, bool is_native) : exists(is_native) {
  json::Writer out(head);
  if (start.kind == ItemKind::message || start.kind == ItemKind::reasoning) {
    spelling = start.kind == ItemKind::message ? &kText : &kThinking;
    out.field("type", String(spelling->text_key));
  } else if (start.kind == ItemKind::call && start.tool.kind != Tool::Kind::built_in) {
    spelling = &kInput;
    exists = true;
    out.field("type", String("tool_use")).field("id", start.call_id).field("name", start.tool.name);
  } else {
    is_dropped = !is_native;
    out.field("type", start.type).field_if_set("id", start.call_id);
    if (start.kind == ItemKind::call) spelling = &kInput;
  }
  out.splice(start.extras.subject);
}

void OutputBlock::write_empty(json::Writer& out) const {
  out.object().splice(head.view());
  if (spelling == &kText) out.splice(R"("text":"")");
  if (spelling == &kThinking) out.splice(R"("thinking":"","signature":"")");
  if (spelling == &kInput) out.splice(R"("input":{})");
  out.end_object();
}

void OutputBlock::write_whole(json::Writer& out) const {
  out.object().splice(head.view());
  if (spelling == &kInput) {
    write_input(out, String(text.view()), is_cut);
  } else if (spelling != nullptr) {
    out.field(spelling->text_key, String(text.view()));
  }
  if (spelling == &kThinking) out.field("signature", String(signature.view()));
  out.end_object();
}

}  // namespace holdfast::messages

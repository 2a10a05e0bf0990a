#include "dialects/responses/item_reader.hpp"

#include <ranges>

#include "core/json/writer.hpp"
#include "dialects/errors.hpp"

namespace holdfast::responses {
namespace {

using json::String;
using json::Value;

constexpr std::size_t kMaxItems = 4096;

ItemKind kind_of(Value item) {
  const std::string_view type = item["type"].string().escaped();
  if (type == "message" || type.empty()) return ItemKind::message;
  if (type == "reasoning") return ItemKind::reasoning;
  return type.ends_with("_call") || type == "mcp_approval_request" ? ItemKind::call : ItemKind::other;
}

ItemKind kind_for(Channel channel) {
  if (channel == Channel::arguments) return ItemKind::call;
  return channel == Channel::text || channel == Channel::refusal ? ItemKind::message : ItemKind::reasoning;
}

/// Fills in what a call item says about its tool.
void describe_call(ItemStart& start, Value item) {
  const std::string_view type = start.type.escaped();
  start.call_id = item["call_id"].string();
  if (type == "function_call" || type == "custom_tool_call") {
    start.tool = {type == "function_call" ? Tool::Kind::function : Tool::Kind::custom, item["name"].string(),
                  item["namespace"].string()};
    return;
  }
  const bool is_approval = type == "mcp_approval_request";
  const std::string_view tool = is_approval ? "mcp" : type.substr(0, type.rfind('_'));
  start.tool = {Tool::Kind::built_in, String(tool), {}, item["server_label"].string(), item["name"].string()};
  const bool in_container = item["environment"]["type"] == "container_reference";
  // A call that has an id of its own waits for the client's result.
  const bool awaits_result =
      !start.call_id.empty() || (item["name"].is_set() && item["arguments"].is_set() && tool != "mcp");
  const bool on_client = is_approval || (awaits_result && !in_container && item["execution"] != "server");
  start.hosted = !on_client;
}

const Spelling* spelling_of_part(const TrackedItem& item, Value part) {
  const Value type = part["type"];
  if (item.kind == ItemKind::reasoning) return type == "summary_text" ? &kSummaryText : &kReasoningText;
  if (item.kind != ItemKind::message) return nullptr;
  if (type == "refusal") return &kRefusal;
  return type == "output_text" || type == "text" ? &kOutputText : nullptr;
}

}  // namespace

TrackedItem* ItemReader::track(ItemKind kind, Value event, Value item) {
  if (items_.size() == kMaxItems) {
    sink_.on(malformed_answer("more than 4096 output items"));
    return nullptr;
  }
  const String id = json::either(item["id"], event["item_id"]).string();
  items_.push_back(std::make_unique<TrackedItem>(TrackedItem{
      .kind = kind, .output_index = event["output_index"].integer(), .id = std::string(id.escaped())}));
  return items_.back().get();
}

void ItemReader::announce(TrackedItem& tracked, Value item) {
  ItemStart start{.item = next_number_,
                  .kind = tracked.kind,
                  .id = keeps_extras_ ? String(tracked.id) : String(),
                  .type = tracked.kind == ItemKind::reasoning ? String() : item["type"].string(),
                  .phase = item["phase"].string()};
  if (tracked.kind == ItemKind::call) {
    describe_call(start, item);
    if (start.tool.name.empty()) return;
    tracked.name = start.tool.name.escaped();
    tracked.first_text = json::either(item["arguments"], item["input"]).string().escaped();
    tracked.call_id = start.call_id.escaped();
    tracked.built_in = start.tool.kind == Tool::Kind::built_in;
    has_client_call_ |= !start.hosted;
  }
  tracked.has_phase = !start.phase.empty();
  start.extras.subject = extras_of(tracked, item);
  tracked.number = next_number_++;
  sink_.on(start);
}

std::string_view ItemReader::extras_of(const TrackedItem& tracked, Value item) {
  if (!keeps_extras_) return {};
  if (tracked.kind == ItemKind::other || tracked.built_in) return extras_.collect(item, {"id", "type"});
  if (tracked.kind == ItemKind::call) {
    return extras_.collect(item,
                           {"id", "type", "status", "call_id", "name", "namespace", "arguments", "input"});
  }
  // The specification lets `encrypted_content` be absent, but not null.
  const std::string_view unset = seals_ || item["encrypted_content"].is_null() ? "encrypted_content" : "id";
  return extras_.collect(item, {"id", "type", "status", "role", "content", "summary",
                                tracked.has_phase || !item["phase"].is_string() ? "phase" : "id", unset});
}

std::string ItemReader::sealed_state_of(const TrackedItem& tracked, Value item) const {
  if (!seals_ || tracked.kind != ItemKind::reasoning || item["encrypted_content"].is_blank()) return {};
  // Without its id, or OpenAI would ask for the ids of the items after it, which other APIs do not keep.
  Buffer own;
  json::Writer out(own);
  out.object()
      .field("type", String("reasoning"))
      .field("summary", json::Raw{item["summary"].is_array() ? item["summary"].raw() : "[]"});
  out.field("encrypted_content", item["encrypted_content"]).end_object();
  return seal_state(own.view(), target_);
}

void ItemReader::read_added(Value event) {
  const Value item = event["item"];
  const TrackedItem* known = find_by_id(item);
  if (!item.is_object() ||
      (known != nullptr && !known->closed && known->output_index == event["output_index"].integer())) {
    return;
  }
  if (TrackedItem* tracked = track(kind_of(item), event, item)) announce(*tracked, item);
}

void ItemReader::read_done(Value event) {
  const Value item = event["item"];
  if (!item.is_object()) return;
  TrackedItem* tracked = find_by_id(item);
  if (tracked == nullptr) {
    tracked = find(event, kind_of(item));
    const bool is_another =
        tracked != nullptr && (tracked->closed || (!tracked->built_in && !tracked->name.empty() &&
                                                   item["name"].string() != String(tracked->name)));
    if (tracked == nullptr || is_another) tracked = track(kind_of(item), event, item);
  }
  if (tracked != nullptr) complete(*tracked, item);
}

void ItemReader::read_final(Value output) {
  const auto match = [this](Value item) -> TrackedItem* {
    if (TrackedItem* same = find_by_id(item); same != nullptr && !same->in_final_output) return same;
    // Some servers make up new ids for the final object.
    const auto alike = std::ranges::find_if(items_, [&](const auto& tracked) {
      return !tracked->in_final_output && tracked->kind == kind_of(item) &&
             (tracked->built_in || tracked->name.empty() || item["name"].string() == String(tracked->name));
    });
    return alike != items_.end() ? alike->get() : track(kind_of(item), {}, item);
  };
  for (const Value item : output.elements()) {
    TrackedItem* tracked = item.is_object() && !sink_.ended() ? match(item) : nullptr;
    if (tracked == nullptr) continue;
    tracked->in_final_output = true;
    complete(*tracked, item);
  }
}

void ItemReader::complete(TrackedItem& tracked, Value item) {
  if (tracked.closed) return;
  if (!tracked.number) announce(tracked, item);
  if (!tracked.number) return;
  if (tracked.kind == ItemKind::call && !tracked.built_in) complete_call(tracked, item);
  const Buffer unknown_parts = complete_parts(tracked, item);
  tracked.closed = true;
  tracked.parts.clear();
  sink_.on(ItemEnd{*tracked.number,
                   item["status"] == "incomplete",
                   String(sealed_state_of(tracked, item)),
                   {.choice = unknown_parts.view(), .subject = extras_of(tracked, item)}});
}

void ItemReader::complete_call(TrackedItem& call, Value item) {
  if (!item["name"].is_blank() && item["name"].string() != String(call.name))
    return sink_.on(malformed_answer("a call that changes its name"));
  const Value text = json::either(item["arguments"], item["input"]);
  TrackedPart& part = part_of(call, Channel::arguments, 0);
  Buffer whole(text.string().escaped());
  if (text.is_set() && !text.is_string()) json::escape_to(whole, text.raw());
  if (whole.empty() && part.text.empty()) whole.assign(call.first_text);
  settle(call, part, String(whole.view()));
}

Buffer ItemReader::complete_parts(TrackedItem& tracked, Value item) {
  Buffer unknown;
  const bool is_message = tracked.kind == ItemKind::message;
  if (is_message && item["content"].is_string())
    settle(tracked, part_of(tracked, Channel::text, 0), item["content"].string());
  for (const std::string_view list : {"summary", "content"}) {
    std::uint32_t index = 0;
    for (const Value part : item[list].elements()) {
      if (sink_.ended()) break;
      if (is_message && part["type"].is_string() && spelling_of_part(tracked, part) == nullptr)
        json::Writer(unknown).value(part);
      read_part(tracked, part, index++, true);
    }
  }
  if (!unknown.empty() && !keeps_extras_) sink_.on(untranslatable_answer("content that is not text"));
  return unknown;
}

void ItemReader::read_part(TrackedItem& item, Value part, std::uint32_t index, bool is_done) {
  const Spelling* spelling = spelling_of_part(item, part);
  if (spelling == nullptr) return;
  const String whole = part[spelling->text_key].string();
  // The final object may list a part under another index, or another type, than its deltas had.
  const auto is_same = [&](const TrackedPart& known) {
    return known.channel == spelling->channel && known.index == index;
  };
  const auto has_text = [&](const TrackedPart& known) {
    return !whole.empty() && known.text.view() == whole.escaped();
  };
  const bool is_new = std::ranges::none_of(item.parts, is_same);
  if (is_new && is_done && item.streamed && std::ranges::any_of(item.parts, has_text)) return;

  TrackedPart& tracked = part_of(item, spelling->channel, index);
  if (is_new && (!is_done || whole.empty()))
    sink_.on(Delta{.item = *item.number, .channel = tracked.channel, .part = index});
  if (!is_done) return;
  if (!std::exchange(tracked.ended, true)) settle(item, tracked, whole);
  if (!keeps_extras_ && !part["annotations"].is_blank()) omitted_ = "annotations";
  const std::string_view extras = keeps_extras_ ? extras_.collect(part, {"type", spelling->text_key}) : "";
  sink_.on(PartEnd{*item.number, tracked.channel, index, {.subject = extras}});
}

void ItemReader::settle(TrackedItem& item, TrackedPart& part, String whole) {
  if (whole.escaped() == part.text.view()) return;
  Buffer rest;
  if (!part.text.empty()) {
    const std::string sent = String(part.text.view()).str();
    const std::string all = whole.str();
    // If they disagree, what was checked stands.
    if (!all.starts_with(sent) || all.size() == sent.size()) return;
    json::escape_to(rest, std::string_view(all).substr(sent.size()));
  }
  const String text = part.text.empty() ? whole : String(rest.view());
  part.text.append(text.escaped());
  sink_.on(Delta{.item = *item.number, .channel = part.channel, .part = part.index, .text = text});
}

TrackedItem* ItemReader::find_by_id(Value item) {
  const std::string_view id = item["id"].string().escaped();
  const std::string_view call_id = item["call_id"].string().escaped();
  const ItemKind kind = kind_of(item);
  for (const auto& tracked : std::views::reverse(items_)) {
    const bool same_call = !call_id.empty() && tracked->call_id == call_id;
    const bool other_call = !call_id.empty() && !tracked->call_id.empty() && !same_call;
    if (tracked->kind == kind && !other_call && (id.empty() ? same_call : tracked->id == id))
      return tracked.get();
  }
  return nullptr;
}

TrackedItem* ItemReader::find(Value event, std::optional<ItemKind> kind) {
  const std::string_view id = event["item_id"].string().escaped();
  const std::optional<std::int64_t> index = event["output_index"].integer();
  TrackedItem* by_place = nullptr;
  for (const auto& tracked : std::views::reverse(items_)) {
    if (kind && tracked->kind != kind) continue;
    if (!id.empty() && tracked->id == id) return tracked.get();
    if (by_place == nullptr && (index ? tracked->output_index == index : !tracked->closed))
      by_place = tracked.get();
  }
  return by_place;
}

TrackedItem* ItemReader::item_for(Value event, Channel channel) {
  const ItemKind kind = kind_for(channel);
  TrackedItem* item = find(event, kind);
  if (item == nullptr) {
    item = track(kind, event, {});
    if (item != nullptr && kind != ItemKind::call) announce(*item, {});
  }
  if (item == nullptr || !item->number || item->closed || item->built_in) return nullptr;
  item->streamed = true;
  return item;
}

TrackedPart& ItemReader::part_of(TrackedItem& item, Channel channel, std::uint32_t index) {
  for (TrackedPart& part : std::views::reverse(item.parts)) {
    if (part.channel == channel && part.index == index) return part;
  }
  if (item.parts.size() == kMaxItems) sink_.on(malformed_answer("more than 4096 parts in one item"));
  return item.parts.emplace_back(TrackedPart{.channel = channel, .index = index});
}

bool ItemReader::has_nameless_call() const {
  return std::ranges::any_of(items_, [](const auto& item) { return !item->number; });
}

bool ItemReader::has_open_item() const {
  return std::ranges::any_of(items_, [](const auto& item) { return !item->closed; });
}

}  // namespace holdfast::responses

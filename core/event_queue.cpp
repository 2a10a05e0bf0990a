#include "core/event_queue.hpp"

namespace holdfast {

template <class Kind>
Kind& EventQueue::push(const Kind& event) {
  auto& kept = std::get<Kind>(events_.emplace_back(event));
  bytes_ += sizeof(Event);
  for (std::string_view* members : {&kept.extras.event, &kept.extras.choice, &kept.extras.subject})
    own(*members);
  return kept;
}

void EventQueue::on(const ItemStart& event) {
  ItemStart& kept = push(event);
  for (json::String* text : {&kept.id, &kept.type, &kept.phase, &kept.tool.name, &kept.tool.tool_namespace,
                             &kept.tool.server, &kept.tool.server_tool, &kept.call_id}) {
    own(*text);
  }
}

void EventQueue::on(const Delta& event) {
  Delta& kept = push(event);
  own(kept.text);
  own(kept.verbatim);
}

void EventQueue::on(const PartEnd& event) {
  push(event);
}

void EventQueue::on(const ItemEnd& event) {
  own(push(event).state);
}

void EventQueue::on(const Passthrough& event) {
  own(push(event).type);
}

void EventQueue::drain_to(ContentSink& sink) {
  if (events_.empty()) return;
  for (const Event& event : events_) {
    std::visit([&sink](const auto& kept) { sink.on(kept); }, event);
  }
  events_.clear();
  arena_.release();
  bytes_ = 0;
}

void EventQueue::own(std::string_view& bytes) {
  if (bytes.empty()) return;
  auto* copy = static_cast<char*>(arena_.allocate(bytes.size(), 1));
  bytes = {copy, bytes.copy(copy, bytes.size())};
  bytes_ += bytes.size();
}

void EventQueue::own(json::String& text) {
  std::string_view bytes = text.escaped();
  own(bytes);
  text = json::String(bytes);
}

}  // namespace holdfast

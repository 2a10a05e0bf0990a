#include "dialects/chat/reasoning_details.hpp"

#include <algorithm>

#include "core/json/writer.hpp"

namespace holdfast::chat {

void ReasoningDetails::add(json::Value pieces) {
  constexpr std::size_t kMostMembers = 32;
  for (const json::Value piece : pieces.elements()) {
    const std::string identity = std::string(piece["type"].raw()).append(piece["index"].raw());
    const bool has_state = !state_of_detail(piece).empty();
    if (entries_.empty() || entries_.back().identity != identity ||
        (has_state && entries_.back().has_state)) {
      entries_.push_back({.identity = identity});
    }
    Entry& entry = entries_.back();
    for (const json::Member member : piece.members()) {
      if (member.key == "text" || member.key == "summary") {
        entry.text_key = member.key == "text" ? "text" : "summary";
        entry.text += member.value.string().escaped();
        continue;
      }
      const auto known =
          std::ranges::find(entry.members, member.key, &std::pair<std::string, std::string>::first);
      if (known == entry.members.end() && entry.members.size() < kMostMembers) {
        entry.members.emplace_back(member.key, member.value.raw());
      } else if (known != entry.members.end() && !member.value.is_blank()) {
        known->second = member.value.raw();
      }
    }
    entry.has_state |= has_state;
    has_state_ |= has_state;
    bytes_ += piece.raw().size();
  }
}

std::string ReasoningDetails::take() {
  Buffer text;
  json::Writer out(text);
  out.object().array("reasoning_details");
  for (const Entry& entry : entries_) {
    out.object();
    for (const auto& [key, value] : entry.members) out.text_key(key).value(json::Raw{value});
    if (!entry.text_key.empty()) out.field(entry.text_key, json::String(entry.text));
    out.end_object();
  }
  out.end_array().end_object();
  *this = {};
  return std::string(text.view());
}

}  // namespace holdfast::chat

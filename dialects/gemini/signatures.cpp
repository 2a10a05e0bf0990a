#include "dialects/gemini/signatures.hpp"

#include "dialects/reasoning_state.hpp"

namespace holdfast::gemini {

std::string seal_signature(json::Value part, Position position, const Target& target) {
  Buffer record;
  json::Writer out(record);
  out.object().field("texts", position.texts).field("calls", position.calls);
  if (part["functionCall"].is_set()) {
    out.field("call", part["functionCall"]["name"]);
  } else if (part["thought"].is_true()) {
    out.field("thought", true).field("text", part["text"].string());
  } else if (part["text"].is_blank()) {
    out.field("text", "");
  }
  out.field("signature", part["thoughtSignature"]).end_object();
  return seal_state(record.view(), target);
}

void TurnSignatures::add(json::Value record) {
  ++unwritten_;
  const json::Value signature = record["signature"];
  if (!signature.is_string()) return;
  const Position position{static_cast<std::uint32_t>(record["texts"].integer().value_or(0)),
                          static_cast<std::uint32_t>(record["calls"].integer().value_or(0))};
  if (record["call"].is_set()) {
    calls_.emplace(position.calls, SignedCall{record["call"].string().str(), std::string(signature.raw())});
  } else if (record["text"].is_set()) {
    Buffer part;
    json::Writer out(part);
    out.object().field("text", record["text"].string());
    if (record["thought"].is_true()) out.field("thought", true);
    out.field("thoughtSignature", signature).end_object();
    own_parts_.push_back({position, std::string(part.view())});
  } else {
    texts_.emplace(position.texts, signature.raw());
  }
}

void TurnSignatures::clear() {
  if (unwritten_ != 0 || !own_parts_.empty()) *this = {};
}

void TurnSignatures::sign_text(Position position, json::Writer& out) {
  const auto found = texts_.find(position.texts);
  if (found == texts_.end()) return;
  out.field("thoughtSignature", json::Raw{found->second});
  texts_.erase(found);
  --unwritten_;
}

bool TurnSignatures::sign_call(Position position, json::String name, json::Writer& out) {
  const auto found = calls_.find(position.calls);
  if (found == calls_.end()) return false;
  const bool is_same_call = name == found->second.name;
  if (is_same_call) {
    out.field("thoughtSignature", json::Raw{found->second.signature});
    --unwritten_;
  }
  calls_.erase(found);
  return is_same_call;
}

void TurnSignatures::write_own_parts(Position position, json::Writer& out) {
  for (; next_own_part_ < own_parts_.size(); ++next_own_part_, --unwritten_) {
    const OwnPart& part = own_parts_[next_own_part_];
    if (part.position.texts > position.texts || part.position.calls > position.calls) return;
    out.splice(part.json);
  }
}

}  // namespace holdfast::gemini

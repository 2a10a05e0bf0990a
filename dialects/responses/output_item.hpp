#pragma once

#include <cstdint>
#include <vector>

#include "core/event.hpp"
#include "core/json/writer.hpp"
#include "dialects/responses/vocabulary.hpp"

namespace holdfast::responses {

struct OutputPart {
  const Spelling* spelling;
  std::uint32_t source_index = 0;  ///< the `part` of its deltas
  std::uint32_t index = 0;         ///< in its item's list
  Buffer text;                     ///< escaped
  Buffer extras;

  void write(json::Writer& out) const;
};

/// An item of the response that we are writing, built only from checked events.
class OutputItem {
 public:
  OutputItem(const ItemStart& start, std::string_view response_token);

  [[nodiscard]] json::String id() const { return json::String(id_.view()); }
  [[nodiscard]] json::String tool_name() const { return json::String(name_.view()); }
  [[nodiscard]] bool is_open() const { return status_ == "in_progress"; }

  /// The part that deltas go to, if there is one.
  [[nodiscard]] OutputPart* open_part() { return part_is_open_ ? &parts_.back() : nullptr; }
  OutputPart& add_part(Channel channel, std::uint32_t source_index);
  [[nodiscard]] OutputPart* find_part(Channel channel, std::uint32_t source_index);
  /// Takes the state from the upstream's final `output`, if it came no earlier.
  void adopt_state(json::Value item);
  void close_part() { part_is_open_ = false; }
  void close(const ItemEnd& event);

  void write(json::Writer& out) const;

 private:
  void write_parts(json::Writer& out, std::string_view key, bool summaries) const;

  ItemKind kind_;
  bool is_opaque_;  ///< all that it says is in its extras
  const Spelling* call_spelling_ = nullptr;
  Buffer id_;
  Buffer name_;
  Buffer head_;  ///< the members that never change
  Buffer extras_;
  Buffer unknown_parts_;
  std::string_view status_ = "in_progress";
  std::vector<OutputPart> parts_;
  std::uint32_t summaries_ = 0;
  bool part_is_open_ = false;
};

}  // namespace holdfast::responses

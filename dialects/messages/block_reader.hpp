#pragma once

#include <optional>
#include <vector>

#include "dialects/dialect.hpp"
#include "dialects/members.hpp"
#include "dialects/messages/vocabulary.hpp"

namespace holdfast::messages {

/// A content block that has started and not stopped.
struct OpenBlock {
  std::optional<std::int64_t> index;   ///< the upstream's
  std::optional<std::uint32_t> item;   ///< nothing if the client's API has no place for it
  const Spelling* spelling = nullptr;  ///< null if it has no text that we know
  bool is_sealed = false;
  /// Thinking: its text, if it is to be sealed. Call: the input that it started with, until deltas replace
  /// it.
  Buffer text;
  Buffer state;  ///< thinking: its signature. Redacted thinking: the whole block
};

/// Turns content blocks, whole or streamed, into items.
class BlockReader {
 public:
  BlockReader(const Request& request, const Target& target, EventSink& sink)
      : request_(request), target_(target), sink_(sink) {}

  /// `is_cut`: the answer was cut in the last block.
  void read_whole(json::Value content, bool is_cut);

  void start(std::optional<std::int64_t> index, json::Value block, std::string_view event_extras);
  /// Valid until a block starts or stops.
  OpenBlock* find(std::optional<std::int64_t> index);
  void add_text(OpenBlock& block, const Delta& delta) {
    if (block.is_sealed) block.text.append(delta.text.escaped());
    if (block.spelling == &kInput) block.text.clear();
    sink_.on(delta);
  }
  void stop(OpenBlock& block, std::string_view event_extras);
  void stop_all();

  [[nodiscard]] bool is_between_blocks() const { return next_item_ != 0 && open_.empty(); }

 private:
  [[nodiscard]] bool keeps_extras() const { return request_.api == Api::messages; }
  /// These fill in `start`, and say whether the block is for the client.
  bool describe(OpenBlock& open, json::Value block, ItemStart& start);
  bool describe_call(OpenBlock& open, json::Value block, ItemStart& start);
  void keep_extras(ItemStart& start, json::Value block, std::initializer_list<std::string_view> known);
  [[nodiscard]] std::string sealed(const OpenBlock& block) const;

  const Request& request_;
  const Target& target_;
  EventSink& sink_;
  std::vector<OpenBlock> open_;
  std::uint32_t next_item_ = 0;
  Members extras_;
};

}  // namespace holdfast::messages

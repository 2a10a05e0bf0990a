#pragma once

#include "core/json/writer.hpp"
#include "dialects/messages/vocabulary.hpp"

namespace holdfast::messages {

/// The content block that an item becomes.
struct OutputBlock {
  /// `is_native`: the upstream's API is Messages too.
  OutputBlock(const ItemStart& start, bool is_native);

  /// As `content_block_start` has it, with no text yet.
  void write_empty(json::Writer& out) const;
  void write_whole(json::Writer& out) const;

  const Spelling* spelling = nullptr;  ///< null for a block that is only passed on
  bool is_dropped = false;             ///< only another API could show it
  /// Clients send blocks back, and Anthropic refuses empty ones. So ours exist only once they have content.
  bool exists = false;
  bool is_closed = false;
  bool is_cut = false;
  std::optional<std::uint32_t> part;  ///< of the last text
  Buffer head;                        ///< its members, but for the text and the signature
  Buffer text;                        ///< what has not been sent
  Buffer signature;
  Buffer waiting_events;  ///< those that are passed on, while an earlier block is open
};

}  // namespace holdfast::messages

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/json/string.hpp"

namespace holdfast::messages {

/// Anthropic refuses a conversation in which two calls share an id, and some servers number their calls anew
/// on every turn. This gives each repeat an id of its own, which depends only on what came before it.
class CallIds {
 public:
  explicit CallIds(std::size_t most_calls);

  /// What these return is valid until the next call.
  json::String of_call(json::String id);
  json::String of_result(json::String id);

 private:
  struct Repeats {
    std::uint32_t calls = 0;
    std::uint32_t answered = 0;
  };
  struct Slot {
    std::uint64_t hash = 0;
    Repeats repeats;
  };

  Repeats& repeats_of(json::String id);
  json::String numbered(json::String id, std::uint32_t number);

  std::vector<Slot> slots_;  ///< open addressing, at most half full
  std::string renamed_;
};

}  // namespace holdfast::messages

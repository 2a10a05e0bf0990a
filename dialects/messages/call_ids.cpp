#include "dialects/messages/call_ids.hpp"

#include <algorithm>
#include <bit>

#include "core/hash.hpp"

namespace holdfast::messages {

CallIds::CallIds(std::size_t most_calls) : slots_(std::bit_ceil((2 * most_calls) + 1)) {}

json::String CallIds::of_call(json::String id) {
  return numbered(id, ++repeats_of(id).calls);
}

/// The n-th result with an id answers the n-th call with it.
json::String CallIds::of_result(json::String id) {
  Repeats& repeats = repeats_of(id);
  repeats.answered = std::min(repeats.answered + 1, repeats.calls);
  return numbered(id, repeats.answered);
}

CallIds::Repeats& CallIds::repeats_of(json::String id) {
  const std::uint64_t hash = keyed_hash(id.escaped(), 0).low | 1U;
  const std::size_t mask = slots_.size() - 1;
  std::size_t at = (hash >> 1U) & mask;
  while (slots_[at].hash != 0 && slots_[at].hash != hash) at = (at + 1) & mask;
  slots_[at].hash = hash;
  return slots_[at].repeats;
}

json::String CallIds::numbered(json::String id, std::uint32_t number) {
  if (number <= 1) return id;
  // Messages takes no such character, so the id will be replaced by its hash.
  renamed_ = std::string(id.escaped()) + '#' + std::to_string(number);
  return json::String(renamed_);
}

}  // namespace holdfast::messages

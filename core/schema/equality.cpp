#include "core/schema/equality.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <tuple>
#include <utility>

#include "core/schema/decimal.hpp"
#include "core/schema/text.hpp"

namespace holdfast::schema {
namespace {

bool digest_less(const Digest& one, const Digest& other) {
  return std::tie(one.low, one.high) < std::tie(other.low, other.high);
}

Digest combine(Digest one, Digest other, json::Type type) {
  const auto bytes = std::bit_cast<std::array<char, 2 * sizeof(Digest)>>(std::array{one, other});
  return keyed_hash({bytes.data(), bytes.size()}, std::to_underlying(type));
}

Digest digest_of(json::Value value) {
  const json::Type type = value.type();
  Digest digest;
  switch (type) {
    case json::Type::number: return Decimal(value.raw()).digest();
    case json::Type::string: return keyed_hash(decoded(value), std::to_underlying(type));
    case json::Type::array:
      for (const json::Value element : value.elements()) digest = combine(digest, digest_of(element), type);
      return digest;
    case json::Type::object:
      for (const json::Member member : value.members()) {
        const Digest pair = combine(keyed_hash(member.key), digest_of(member.value), type);
        digest = {.low = digest.low + pair.low, .high = digest.high + pair.high};
      }
      return combine(digest, {}, type);
    default: return keyed_hash(value.raw(), std::to_underlying(type));
  }
}

unsigned bit_of(json::Value value) {
  return 1U << std::to_underlying(value.type());
}

}  // namespace

ValueSet::ValueSet(const std::vector<json::Value>& values) {
  for (const json::Value value : values) {
    if (value.is_string()) {
      strings_.push_back(value.string().str());
    } else {
      others_.push_back(digest_of(value));
      other_types_ |= bit_of(value);
    }
  }
  std::ranges::sort(strings_, shorter_or_less);
  std::ranges::sort(others_, digest_less);
}

bool ValueSet::contains(json::Value value) const {
  if (!value.is_string()) {
    return (other_types_ & bit_of(value)) != 0 &&
           std::ranges::binary_search(others_, digest_of(value), digest_less);
  }
  constexpr std::size_t kFewStrings = 8;
  const std::string_view text = decoded(value);
  if (strings_.size() <= kFewStrings) return std::ranges::find(strings_, text) != strings_.end();
  return std::ranges::binary_search(strings_, text, shorter_or_less);
}

json::Value first_duplicate(json::Value array) {
  std::vector<std::tuple<std::uint64_t, std::uint64_t, const json::Node*>> items;
  items.reserve(array.count());
  for (const json::Value element : array.elements()) {
    const Digest digest = digest_of(element);
    items.emplace_back(digest.low, digest.high, element.node());
  }
  std::ranges::sort(items);
  const json::Node* first = nullptr;
  for (std::size_t i = 1; i < items.size(); ++i) {
    const auto [low, high, node] = items[i];
    const bool repeats = low == std::get<0>(items[i - 1]) && high == std::get<1>(items[i - 1]);
    if (repeats && (first == nullptr || node < first)) first = node;
  }
  return first == nullptr ? json::Value() : json::Value(first);
}

}  // namespace holdfast::schema

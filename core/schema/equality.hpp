#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/hash.hpp"
#include "core/json/value.hpp"

/// JSON Schema's equality: numbers by value, strings by their decoded text, members in any order.
/// Values are compared by 128-bit keyed digests, so no pair is ever walked side by side.
namespace holdfast::schema {

/// An order of strings in which most comparisons need only the lengths.
inline bool shorter_or_less(std::string_view one, std::string_view other) {
  return one.size() != other.size() ? one.size() < other.size() : one < other;
}

/// The values of an `enum` or a `const`.
class ValueSet {
 public:
  explicit ValueSet(const std::vector<json::Value>& values);

  [[nodiscard]] bool contains(json::Value value) const;
  [[nodiscard]] std::size_t size() const { return strings_.size() + others_.size(); }

 private:
  std::vector<std::string> strings_;  ///< sorted
  std::vector<Digest> others_;        ///< sorted
  unsigned other_types_ = 0;
};

/// The first element that equals an earlier one, or a missing value.
json::Value first_duplicate(json::Value array);

}  // namespace holdfast::schema

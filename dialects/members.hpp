#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "core/buffer.hpp"
#include "core/json/value.hpp"

namespace holdfast {

inline bool is_any_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

/// Whether a list made by `Members` has the member whose key, with its quotes and colon, is given.
/// A nested member of that name counts too.
inline bool has_member(std::string_view list, std::string_view quoted_key) {
  return list.contains(quoted_key);
}

/// Collects the members that a decoder does not know, in the form that `Extras` has.
class Members {
 public:
  void add(const json::Member& member) {
    if (!list_.empty()) list_.append(',');
    list_.append(member.key_node->text(), ':', member.value.raw());
  }
  void add_unless_present(const json::Member& member) {
    if (!has_member(view(), std::string(member.key_node->text()) + ':')) add(member);
  }
  /// Replaces the list with the members of `object` that are not `known`.
  std::string_view collect(json::Value object, std::initializer_list<std::string_view> known) {
    clear();
    for (const json::Member member : object.members()) {
      if (!is_any_of(member.key, known)) add(member);
    }
    return view();
  }
  /// Adds the text of a member.
  void splice(std::string_view member) { list_.empty() ? list_.append(member) : list_.append(',', member); }
  void assign(std::string_view list) { list_.assign(list); }
  void clear() { list_.clear(); }

  [[nodiscard]] std::string_view view() const { return list_.view(); }

 private:
  Buffer list_;
};

}  // namespace holdfast

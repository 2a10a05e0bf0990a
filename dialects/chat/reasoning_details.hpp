#pragma once

#include <string>
#include <vector>

#include "core/json/value.hpp"

namespace holdfast::chat {

/// The opaque part of an entry of `reasoning_details`, which is how Chat servers hand out reasoning state.
inline json::String state_of_detail(json::Value detail) {
  return detail[detail["data"].is_blank() ? "signature" : "data"].string();
}

/// Puts together the entries that a stream sends in pieces.
class ReasoningDetails {
 public:
  void add(json::Value pieces);
  /// Whether any entry holds more than text that the client has anyway.
  [[nodiscard]] bool has_state() const { return has_state_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  /// Gives up the entries, as `{"reasoning_details":[...]}`.
  std::string take();

 private:
  struct Entry {
    std::string identity;  ///< its type and index
    std::string_view text_key;
    std::string text;  ///< escaped
    std::vector<std::pair<std::string, std::string>> members;
    bool has_state = false;
  };

  std::vector<Entry> entries_;
  std::size_t bytes_ = 0;
  bool has_state_ = false;
};

}  // namespace holdfast::chat

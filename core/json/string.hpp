#pragma once

#include <string>
#include <string_view>

#include "core/buffer.hpp"

namespace holdfast::json {

/// A view of the bytes between the quotes of a valid JSON string. Text stays in this form from one wire to
/// the other, and is decoded only where its characters matter.
class String {
 public:
  constexpr String() = default;
  /// `escaped` must already be valid inside JSON quotes.
  constexpr explicit String(std::string_view escaped) : escaped_(escaped) {}

  [[nodiscard]] constexpr std::string_view escaped() const { return escaped_; }
  [[nodiscard]] constexpr bool empty() const { return escaped_.empty(); }
  [[nodiscard]] bool has_escapes() const { return escaped_.contains('\\'); }

  /// Appends the UTF-8 text. A lone surrogate becomes U+FFFD.
  void decode_to(Buffer& out) const;
  /// The UTF-8 text: the source bytes when nothing is escaped, else the new contents of `scratch`.
  [[nodiscard]] std::string_view decode(Buffer& scratch) const;
  [[nodiscard]] std::string str() const;

  /// Compares the decoded text.
  bool operator==(std::string_view text) const {
    if (escaped_.size() == text.size()) return escaped_ == text && !has_escapes();
    return escaped_.size() > text.size() && has_escapes() && str() == text;
  }
  bool operator==(const String& other) const;

 private:
  std::string_view escaped_;
};

/// Decodes a string that arrives in pieces, which may cut a surrogate pair in two.
class PieceDecoder {
 public:
  /// The UTF-8 text that `piece` adds: its source bytes, or the new contents of `scratch`.
  std::string_view decode(String piece, Buffer& scratch);

 private:
  char32_t open_surrogate_ = 0;
};

}  // namespace holdfast::json

#pragma once

#include <cstddef>
#include <cstdint>
#include <expected>
#include <forward_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/buffer.hpp"
#include "core/json/value.hpp"

namespace holdfast::json {

inline constexpr std::size_t kMaxDepth = 256;
inline constexpr std::size_t kMaxNodes = std::size_t{1} << 23U;

struct ParseError {
  enum class Kind : std::uint8_t { syntax, duplicate_key, too_deep, too_many_values };

  Kind kind = Kind::syntax;
  std::string message;  ///< names the cause and the byte offset
  std::string key;      ///< the duplicate
};

/// A fully checked index of a JSON text. Nothing is copied or converted: every value views its source.
/// It takes numbers of any size and lone surrogates, and refuses duplicate keys, on which parsers disagree.
class Document {
 public:
  /// `input` must outlive the values. Those of the previous parse become invalid.
  std::expected<Value, ParseError> parse(PaddedView input);
  /// Parses a copy of `text` that the document keeps.
  std::expected<Value, ParseError> parse_copy(std::string_view text);

  /// Missing unless the last parse succeeded.
  [[nodiscard]] Value root() const { return nodes_.empty() ? Value() : Value(nodes_.data()); }
  /// Where each `\uXXXX` that is half of a surrogate pair starts.
  [[nodiscard]] std::span<const std::uint32_t> lone_surrogates() const { return lone_surrogates_; }
  /// Turns each of those into U+FFFD, which is as long. `text` is the parsed text.
  void mend_surrogates(char* text) const;
  /// The keys that were written with escapes, as written.
  [[nodiscard]] std::span<const String> escaped_keys() const { return escaped_keys_; }

 private:
  class Indexer;

  std::vector<Node> nodes_;
  std::vector<std::uint32_t> lone_surrogates_;
  std::vector<String> escaped_keys_;
  std::forward_list<std::string> decoded_keys_;
  Buffer copy_;
};

}  // namespace holdfast::json

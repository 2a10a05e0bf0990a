#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "core/buffer.hpp"
#include "core/schema/scanner.hpp"
#include "core/schema/schema.hpp"
#include "core/schema/violation.hpp"

namespace holdfast::schema {

/// A longer document is a violation.
inline constexpr std::size_t kMaxDocumentBytes = std::size_t{64} << 20U;

/// Follows model output that arrives in pieces. The verdict never depends on where the pieces end, and once
/// there is a violation every call returns it.
class Follower {
 public:
  /// `schema` must outlive the follower.
  explicit Follower(const Schema& schema) : schema_(&schema) {}

  /// Takes decoded UTF-8. Reports bad syntax at its first byte, and validates the document before
  /// returning from the piece that closes it, so a caller that sends only pieces that passed never
  /// completes an invalid document.
  std::optional<Violation> feed(std::string_view piece);
  /// The text has ended. Judges a root number, and an empty or unfinished document.
  std::optional<Violation> finish();

  /// Whether the root value has closed and passed.
  [[nodiscard]] bool complete() const { return closed_ && !violation_; }

 private:
  bool judge_if_whole(std::string_view piece);
  void stop(std::string_view rest);
  std::optional<json::ParseError> judge();
  void close();
  void check_trailer(std::string_view text);
  void reject(std::string message);

  const Schema* schema_;
  Scanner scanner_;
  Buffer text_;  ///< the document so far
  bool closed_ = false;
  std::optional<Violation> violation_;
};

}  // namespace holdfast::schema

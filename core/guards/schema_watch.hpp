#pragma once

#include <cstdint>
#include <optional>

#include "core/guards/contract.hpp"
#include "core/json/string.hpp"
#include "core/schema/follower.hpp"

namespace holdfast {

/// Follows one document, an answer or a call's arguments, through its deltas.
class SchemaWatch {
 public:
  explicit SchemaWatch(Promise promise) : promise_(std::move(promise)), follower_(*promise_.schema) {}

  void feed(json::String piece);
  /// Judges the text as all that there will be.
  void finish();

  [[nodiscard]] bool binding() const { return promise_.binding; }
  [[nodiscard]] bool complete() const { return follower_.complete(); }
  /// Nothing but white space has come.
  [[nodiscard]] bool blank() const { return opening_ == Opening::blank; }
  /// The text began with `{` or `[`. Any other may be talk that comes before a call.
  [[nodiscard]] bool opens_as_json() const { return opening_ == Opening::bracket; }
  [[nodiscard]] const std::optional<schema::Violation>& violation() const { return violation_; }

 private:
  enum class Opening : std::uint8_t { blank, bracket, other };

  Promise promise_;
  schema::Follower follower_;
  json::PieceDecoder decoder_;
  Opening opening_ = Opening::blank;
  std::optional<schema::Violation> violation_;
};

}  // namespace holdfast

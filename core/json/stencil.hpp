#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "core/buffer.hpp"
#include "core/json/value.hpp"

namespace holdfast::json {

/// Recognises a text that equals an earlier, parsed one except in a few strings and numbers. That is how
/// consecutive deltas differ, and comparing is several times cheaper than parsing. A match proves the text
/// to be valid JSON of the same shape.
class Stencil {
 public:
  /// Takes `root` as the model. `subject` is the string in it that matches report. Of the top-level members
  /// in `free`, whose values do not matter, those that changed since the last model may change again.
  void learn(Value root, Value subject, std::span<const Member> free);
  /// Stops matching until the next `learn`.
  void disarm() { armed_ = false; }

  /// On a match, `subject` and `locate` view `text`.
  [[nodiscard]] bool match(std::string_view text);
  [[nodiscard]] String subject() const { return subject_; }

  /// A run of the model's bytes that starts and ends outside any string or number.
  struct Place {
    std::uint32_t begin;
    std::uint32_t end;
  };
  static Place place_in(Value root, std::string_view bytes);
  /// What stands in that place in the last match.
  [[nodiscard]] std::string_view locate(Place place) const;

 private:
  struct Hole {
    Place place;
    bool is_string;
    bool is_subject;
    std::ptrdiff_t shift;  ///< in the last match, of the bytes after this hole
  };
  static constexpr std::size_t kMaxHoles = 6;

  [[nodiscard]] const char* shifted(std::uint32_t offset) const;

  Buffer model_;
  std::array<Hole, kMaxHoles> holes_{};
  std::size_t hole_count_ = 0;
  const char* matched_ = nullptr;
  String subject_;
  bool armed_ = false;
};

}  // namespace holdfast::json

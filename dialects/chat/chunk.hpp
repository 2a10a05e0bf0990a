#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "core/event.hpp"
#include "dialects/members.hpp"

/// The fields of one chunk, sorted but not yet acted on. A whole completion reads as one chunk whose
/// `message` is its delta.
namespace holdfast::chat {

/// Reused from chunk to chunk, for the sake of its buffers.
struct Envelope {
  void read(json::Value chunk, bool keeps_extras);
  /// The top-level members that mean nothing to us.
  [[nodiscard]] std::span<const json::Member> free_members() const {
    return std::span(free).first(free_count);
  }

  json::Value root;
  json::Value choices;
  json::Value usage;
  bool has_names = false;    ///< id, object, created and model, which typed clients insist on
  bool has_receipt = false;  ///< that of another Holdfast
  Members extras;
  std::array<json::Member, 16> free;
  std::size_t free_count = 0;
};

struct ChoiceDelta {
  json::Value index;
  json::Value reason;
  json::Value text;
  json::Value refusal;
  json::Value reasoning;
  std::string_view reasoning_key;
  json::Value details;  ///< `reasoning_details`, if they are to be sealed
  json::Value calls;
  json::Value legacy_call;
  bool has_message = false;  ///< beside a delta, it repeats what came before and has not been checked
  bool has_images = false;
  bool has_audio = false;
  bool has_annotations = false;
  bool has_extras = false;  ///< any that are not blank

  /// Whether all that it says is one piece of text, or of one call's arguments.
  [[nodiscard]] bool is_one_piece() const;
};

/// Reads the choices of a chunk, one at a time.
class ChoiceReader {
 public:
  ChoiceReader(bool keeps_extras, bool seals) : keeps_extras_(keeps_extras), seals_(seals) {}

  ChoiceDelta read(json::Value choice, bool is_body);
  /// The unknown members of the last choice, and of its delta.
  [[nodiscard]] std::string_view choice_extras() const { return choice_extras_.view(); }
  [[nodiscard]] std::string_view delta_extras() const { return delta_extras_.view(); }

 private:
  void read_delta(json::Value delta, ChoiceDelta& read);

  bool keeps_extras_;
  bool seals_;
  Members choice_extras_;
  Members delta_extras_;
};

/// Nothing if the reason says that the upstream failed.
std::optional<Ending> ending_of(std::string_view finish_reason);

}  // namespace holdfast::chat

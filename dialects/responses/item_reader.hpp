#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/event.hpp"
#include "dialects/members.hpp"
#include "dialects/reasoning_state.hpp"
#include "dialects/responses/vocabulary.hpp"

namespace holdfast::responses {

struct TrackedPart {
  Channel channel;
  std::uint32_t index = 0;
  Buffer text;  ///< escaped
  bool ended = false;
};

/// An output item as far as the upstream has shown it. Texts are escaped.
struct TrackedItem {
  ItemKind kind = ItemKind::message;
  std::optional<std::int64_t> output_index;
  std::string id;
  std::string call_id;
  std::string name;
  std::string first_text;  ///< a call's arguments as they stood when it was added
  bool has_phase = false;
  std::optional<std::uint32_t> number;  ///< once it has been announced
  bool built_in = false;
  bool streamed = false;
  bool closed = false;
  bool in_final_output = false;
  std::vector<TrackedPart> parts;
};

/// Follows the output items of one response and makes their events. Upstreams say the same thing up to four
/// times, in deltas, done events and the final object, and may leave out any of them; whatever is new goes
/// out once, as a delta, so that nothing reaches the client unchecked.
class ItemReader {
 public:
  ItemReader(const Request& request, const Target& target, EventSink& sink)
      : target_(target),
        keeps_extras_(request.api == Api::responses),
        seals_(must_seal(request, target)),
        sink_(sink) {}

  void read_added(json::Value event);
  void read_done(json::Value event);
  /// Reads `output` of the final response object.
  void read_final(json::Value output);

  /// The item that an event refers to; of the given kind, if there is one.
  TrackedItem* find(json::Value event, std::optional<ItemKind> kind);
  /// The open item that an event with this text is for, opened now if the upstream never did. Null if it
  /// has ended, or is a call whose name is not yet known.
  TrackedItem* item_for(json::Value event, Channel channel);
  TrackedPart& part_of(TrackedItem& item, Channel channel, std::uint32_t index);

  /// Sends what `whole`, the finished text of a part, adds to what has been sent.
  void settle(TrackedItem& item, TrackedPart& part, json::String whole);
  void read_part(TrackedItem& item, json::Value part, std::uint32_t index, bool is_done);

  /// Whether a call was begun that never got a name.
  [[nodiscard]] bool has_nameless_call() const;
  [[nodiscard]] bool has_open_item() const;
  [[nodiscard]] bool has_client_call() const { return has_client_call_; }
  [[nodiscard]] bool empty() const { return items_.empty(); }
  /// As in `End`.
  [[nodiscard]] std::string_view omitted() const { return omitted_; }

 private:
  TrackedItem* track(ItemKind kind, json::Value event, json::Value item);
  TrackedItem* find_by_id(json::Value item);
  void announce(TrackedItem& tracked, json::Value item);
  void complete(TrackedItem& tracked, json::Value item);
  void complete_call(TrackedItem& call, json::Value item);
  /// Returns the parts that we do not know.
  Buffer complete_parts(TrackedItem& tracked, json::Value item);
  [[nodiscard]] std::string sealed_state_of(const TrackedItem& tracked, json::Value item) const;
  std::string_view extras_of(const TrackedItem& tracked, json::Value item);

  const Target& target_;
  bool keeps_extras_;
  bool seals_;
  EventSink& sink_;
  std::vector<std::unique_ptr<TrackedItem>> items_;
  std::uint32_t next_number_ = 0;
  bool has_client_call_ = false;
  std::string_view omitted_;
  Members extras_;
};

}  // namespace holdfast::responses

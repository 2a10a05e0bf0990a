#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/event.hpp"
#include "dialects/members.hpp"

namespace holdfast::chat {

struct AssembledCall;

/// One entry of `tool_calls`: a whole call, or a fragment of one.
struct CallFragment {
  /// `entry` is an element of `tool_calls`, or with `legacy` the object under `function_call`.
  static CallFragment read(json::Value entry, bool legacy, Buffer& scratch);

  /// Whether it says only that `call`, the client's call number `position`, has more arguments.
  [[nodiscard]] bool only_continues(const AssembledCall& call, std::int64_t position) const;
  /// Puts its unknown members in `extras`, and returns them.
  std::string_view collect_extras(Members& extras) const;

  std::optional<std::int64_t> index;
  json::String id;
  json::String name;
  json::String arguments;
  json::Value arguments_source;
  json::Value source;
  bool custom = false;
  bool legacy = false;
};

/// A call as far as it has come. Texts are escaped.
struct AssembledCall {
  std::optional<std::int64_t> index;
  std::string id;
  std::string name;
  Buffer arguments;
  Members extras;
  bool custom = false;
  bool legacy = false;
  std::optional<std::uint32_t> item;  ///< once it has been announced
  bool closed = false;

  /// For a call that has not been announced.
  void add(const CallFragment& fragment, bool keeps_extras);
  /// Whether the arguments so far are a whole JSON object.
  [[nodiscard]] bool has_whole_arguments() const;
  /// Whether `fragment`, which has this call's index, belongs to it. Some servers give every call index 0.
  [[nodiscard]] bool is_continued_by(const CallFragment& fragment) const;
};

/// The call that `fragment` continues, or null if it starts one.
AssembledCall* find_call(std::vector<AssembledCall>& calls, const CallFragment& fragment);

}  // namespace holdfast::chat

#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <expected>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "core/failure.hpp"
#include "core/request.hpp"
#include "dialects/members.hpp"

namespace holdfast {

/// A spot in a request body, such as `messages[3].content[0]`. It is spelled out only for an error.
struct Place {
  std::string_view scope;  ///< with `[]` where each index goes
  std::array<std::uint32_t, 3> indexes{};
  std::size_t depth = 0;

  /// An element of a list that lies here.
  [[nodiscard]] Place element(std::string_view inner_scope, std::uint32_t index) const {
    Place inner{inner_scope, indexes, depth + 1};
    inner.indexes.at(depth) = index;
    return inner;
  }
  /// An object that lies here.
  [[nodiscard]] Place inside(std::string_view inner_scope) const { return {inner_scope, indexes, depth}; }
  [[nodiscard]] std::string param(std::string_view key) const;
};

/// What the request decoders share. It remembers the first fault and lets decoding run on harmlessly, so
/// no caller has to pass errors up.
class RequestBuilder {
 public:
  RequestBuilder(Api api, json::Value body) : request_{.api = api, .body = body} {}

 protected:
  Request& request() { return request_; }
  /// Checks what involves several fields, and gives up the request.
  std::expected<Request, Failure> finish();

  void refuse(const Place& place, std::string_view key, std::string_view problem,
              Code code = Code::invalid_request);
  /// `value`, if it is of the type or is not set. Otherwise refuses, and returns a missing value.
  json::Value optional(const Place& place, std::string_view key, json::Value value, json::Type type) {
    return !value.is_set() || value.type() == type ? value : wrong_type(place, key, type);
  }
  json::Value required(const Place& place, std::string_view key, json::Value value, json::Type type) {
    return value.type() == type ? value : wrong_type(place, key, type);
  }
  json::String required_text(const Place& place, json::Value object, std::string_view key) {
    return required(place, key, object[key], json::Type::string).string();
  }

  /// Calls `read(object, its place)` for each element of `list`, which must be objects.
  template <class Read>
  void each_object(const Place& place, std::string_view scope, json::Value list, Read read) {
    std::uint32_t index = 0;
    for (const json::Value element : list.elements()) {
      const Place here = place.element(scope, index++);
      if (required(here, "", element, json::Type::object).exists()) read(element, here);
    }
  }

  /// Notes a member that the neutral form does not hold and that another API can do without.
  void hint(const Place& place, const json::Member& member) {
    if (!member.value.is_blank()) hint({place.scope, member.key});
  }
  void hint(Hint noted);
  void hint_others(const Place& place, json::Value object, std::initializer_list<std::string_view> known);
  /// Notes one that another API cannot do without.
  void untranslatable(const Place& place, std::string_view key);

  /// Reads a top-level member that OpenAI's two APIs spell alike. False if it is not one.
  bool read_shared_field(const json::Member& member);
  /// Whether an unknown top-level member is one of those, on any server, that an answer depends on.
  static bool changes_meaning(const json::Member& member);
  bool read_model_field(const json::Member& member);
  void read_token_limit(const json::Member& member);
  std::optional<Role> read_role(const Place& place, json::Value role);
  /// `details` holds the name and schema: the format itself, or an object inside it.
  void read_format(const Place& place, json::Value format, const Place& details_place, json::Value details);
  /// Reads a function or custom tool from the object that holds its name.
  Tool& read_tool(const Place& place, Tool::Kind kind, json::Value definition);
  void read_tool_mode(const Place& place, std::string_view key, json::Value mode);

  Item& add_item(const Item& item) {
    Item& added = request_.items.emplace_back(item);
    added.first_part = static_cast<std::uint32_t>(request_.parts.size());
    return added;
  }
  /// Adds to the last item.
  void add_part(const Part& part) {
    request_.parts.push_back(part);
    ++request_.items.back().part_count;
  }

 private:
  json::Value wrong_type(const Place& place, std::string_view key, json::Type type);
  void resolve_bare_names();
  void check_tool_choice();

  Request request_;
  std::optional<Failure> failure_;
};

}  // namespace holdfast

#include "dialects/messages/schema_allowance.hpp"

#include "dialects/members.hpp"

namespace holdfast::messages {
namespace {

using json::Member;
using json::Value;

/// References are followed wherever they occur, so these also end recursion and runaway reuse.
constexpr int kDeepest = 32;
constexpr int kMostSteps = 4096;

bool is_primitive(Value value) {
  return !value.is_array() && !value.is_object();
}

/// No look-around, back-reference or word boundary.
bool is_plain_pattern(std::string_view escaped) {
  for (std::size_t at = 0; (at = escaped.find(R"(\\)", at)) != std::string_view::npos; at += 2) {
    if (escaped.substr(at + 2, 1).find_first_of("bBk123456789") == 0) return false;
  }
  return !escaped.contains("(?=") && !escaped.contains("(?!") && !escaped.contains("(?<");
}

class Walk {
 public:
  Walk(Value root, SchemaAllowance::Left& left) : root_(root), left_(left) {}

  bool fits(Value schema, int depth) {
    if (depth > kDeepest || ++steps_ > kMostSteps) return false;
    Value type;
    bool has_shape = false;
    for (const Member member : schema.members()) {
      if (member.key == "type") {
        type = member.value;
      } else if (member.key != "description" && !fits_keyword(schema, member, depth + 1, has_shape)) {
        return false;
      }
    }
    if (type.is_array()) {
      const auto is_container = [](Value one) { return one == "object" || one == "array"; };
      return --left_.unions >= 0 && !has_shape && std::ranges::none_of(type.elements(), is_container);
    }
    if (type == "object") return schema["additionalProperties"].is_false();
    return type.is_string() || has_shape;
  }

 private:
  bool fits_keyword(Value schema, const Member& member, int depth, bool& has_shape) {
    const auto [key, value, key_node] = member;
    const auto fits_inner = [&](Value inner) { return fits(inner, depth); };
    const auto all_members_fit = [&] {
      return std::ranges::all_of(member.value.members(), fits_inner, &Member::value);
    };
    if (key == "properties") {
      left_.optional_properties -= std::max(0, static_cast<int>(value.count() - schema["required"].count()));
      return left_.optional_properties >= 0 && all_members_fit();
    }
    if (is_any_of(key, {"required", "additionalProperties", "title", "default", "$schema"})) return true;
    if (key == "items") return fits_inner(value);
    if (key == "$defs" || key == "definitions") return definitions_fit(value, depth);
    if (key == "minItems") return value.integer() <= 1;
    if (key == "pattern") return is_plain_pattern(value.string().escaped());
    if (key == "format") {
      return is_any_of(value.string().escaped(), {"date-time", "time", "date", "duration", "email",
                                                  "hostname", "uri", "ipv4", "ipv6", "uuid"});
    }
    has_shape = true;
    if (key == "enum") return std::ranges::all_of(value.elements(), is_primitive);
    if (key == "const") return is_primitive(value);
    if (key == "$ref") return fits_inner(resolve(value.string().escaped()));
    if (key == "anyOf") return --left_.unions >= 0 && std::ranges::all_of(value.elements(), fits_inner);
    return key == "allOf" && !value.raw().contains("\"$ref\"") &&
           std::ranges::all_of(value.elements(), fits_inner);
  }

  /// A definition is charged for where it is used, but must fit even if it never is.
  bool definitions_fit(Value definitions, int depth) {
    const SchemaAllowance::Left before = left_;
    return std::ranges::all_of(definitions.members(), [&](const Member& definition) {
      const bool fit = fits(definition.value, depth);
      left_ = before;
      return fit;
    });
  }

  [[nodiscard]] Value resolve(std::string_view reference) const {
    const std::size_t slash = reference.rfind('/');
    const std::string_view home = reference.substr(0, slash);
    if (slash == std::string_view::npos || (home != "#/$defs" && home != "#/definitions")) return {};
    return root_[home.substr(2)][reference.substr(slash + 1)];
  }

  Value root_;
  SchemaAllowance::Left& left_;
  int steps_ = 0;
};

}  // namespace

bool SchemaAllowance::admit_format(Value schema) {
  Left after = left_;
  if (!Walk(schema, after).fits(schema, 0)) return false;
  left_ = after;
  return true;
}

bool SchemaAllowance::admit_tool(Value schema) {
  if (left_.tools == 0 || (schema.exists() && !admit_format(schema))) return false;
  --left_.tools;
  return true;
}

}  // namespace holdfast::messages

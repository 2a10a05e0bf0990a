#pragma once

#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "dialects/dialect.hpp"

namespace holdfast {

/// The plain function that stands, on one link, for each tool that it cannot take as declared: a custom
/// tool, one in a namespace, or one whose name it would refuse. The same tools always get the same names.
class ToolAliases {
 public:
  ToolAliases(const Request& request, const Target& target);

  /// Whether the link takes Codex's tool forms as they are.
  [[nodiscard]] bool keeps_forms() const { return keeps_forms_; }
  [[nodiscard]] bool empty() const { return originals_.empty(); }
  [[nodiscard]] bool wraps(Tool::Kind kind) const { return kind == Tool::Kind::custom && !keeps_custom_; }

  /// The link's name for a tool, declared or not. Valid as long as this object.
  json::String name_of(json::String tool_namespace, json::String name);
  /// The tool that the link calls `name`; null if that is its own name and form.
  [[nodiscard]] const ToolRef* original(json::String name) const;

 private:
  [[nodiscard]] bool is_acceptable(std::string_view name) const;

  Api api_;
  bool translating_;
  bool keeps_forms_;
  bool keeps_custom_;
  std::map<std::pair<std::string_view, std::string_view>, std::string> names_;
  std::unordered_map<std::string_view, ToolRef> originals_;
  std::unordered_set<std::string_view> taken_;
};

}  // namespace holdfast

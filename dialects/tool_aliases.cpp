#include "dialects/tool_aliases.hpp"

#include <algorithm>
#include <functional>

#include <fmt/core.h>

#include "core/hash.hpp"

namespace holdfast {
namespace {

constexpr std::size_t kLongestName = 64;

bool is_name_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '-';
}

}  // namespace

ToolAliases::ToolAliases(const Request& request, const Target& target)
    : api_(target.api),
      translating_(request.api != target.api),
      keeps_forms_(target.api == Api::responses && target.kind->kind == Kind::openai),
      keeps_custom_(keeps_forms_ ||
                    (target.api == Api::chat && (!translating_ || target.kind->kind == Kind::openai))) {
  const auto needs_alias = [this](const Tool& tool) {
    return tool.kind != Tool::Kind::built_in &&
           (wraps(tool.kind) || (!tool.tool_namespace.empty() && !keeps_forms_) ||
            (translating_ && !is_acceptable(tool.name.escaped())));
  };
  if (std::ranges::none_of(request.tools, needs_alias)) return;

  for (const Tool& tool : request.tools) {
    if (tool.tool_namespace.empty()) taken_.insert(tool.name.escaped());
  }
  std::unordered_map<std::string_view, const Tool*> bare_names;
  for (const Tool& tool : request.tools) {
    if (!needs_alias(tool)) continue;
    originals_[name_of(tool.tool_namespace, tool.name).escaped()] = {tool.kind, tool.name,
                                                                     tool.tool_namespace};
    const auto [bare, is_first] = bare_names.emplace(tool.name.escaped(), &tool);
    if (!is_first && bare->second != nullptr && bare->second->tool_namespace != tool.tool_namespace)
      bare->second = nullptr;
  }
  // Prompts speak of a tool by its bare name, and models then call it so.
  for (const auto& [name, tool] : bare_names) {
    if (tool != nullptr && !taken_.contains(name))
      originals_[name] = {tool->kind, tool->name, tool->tool_namespace};
  }
}

bool ToolAliases::is_acceptable(std::string_view name) const {
  const bool starts_well = api_ != Api::gemini || (!name.empty() && name.front() >= 'A');
  return name.size() <= kLongestName && starts_well && std::ranges::all_of(name, is_name_character);
}

json::String ToolAliases::name_of(json::String tool_namespace, json::String name) {
  if (tool_namespace.empty() ? !translating_ || is_acceptable(name.escaped()) : keeps_forms_) return name;
  const auto [entry, is_new] = names_.try_emplace({tool_namespace.escaped(), name.escaped()});
  std::string& alias = entry->second;
  if (!is_new) return json::String(alias);

  const std::string prefix = tool_namespace.str();
  alias = prefix + (prefix.empty() || prefix.ends_with("__") ? "" : "__") + name.str();
  if (!is_acceptable(alias) || taken_.contains(alias)) {
    const auto hash = static_cast<std::uint32_t>(stable_hash(prefix + '\n' + name.str()));
    std::ranges::replace_if(alias, std::not_fn(is_name_character), '_');
    // The end of a name says most about the tool.
    constexpr std::size_t kKept = kLongestName - 10;
    alias = fmt::format("_{}_{:08x}", alias.substr(alias.size() - std::min(alias.size(), kKept)), hash);
  }
  taken_.insert(alias);
  return json::String(alias);
}

const ToolRef* ToolAliases::original(json::String name) const {
  const auto found = originals_.find(name.escaped());
  return found == originals_.end() ? nullptr : &found->second;
}

}  // namespace holdfast

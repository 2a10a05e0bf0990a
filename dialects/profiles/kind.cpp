#include "dialects/profiles/kind.hpp"

#include <algorithm>

namespace holdfast {

static_assert(std::ranges::all_of(kKindProfiles, [](const KindProfile& profile) {
  return profile_of(profile.kind).name == profile.name;
}));

std::optional<Kind> kind_named(std::string_view name) {
  const auto* found = std::ranges::find(kKindProfiles, name, &KindProfile::name);
  if (found == kKindProfiles.end()) return std::nullopt;
  return found->kind;
}

std::string_view name_of(SchemaMode mode) {
  constexpr std::array<std::string_view, 3> kNames{"enforced", "translated", "validated-only"};
  return kNames.at(static_cast<std::size_t>(mode));
}

SchemaMode schema_mode(const KindProfile& kind, std::span<const std::string_view> keywords, bool strict) {
  if (kind.enforced_keywords.empty() || (kind.enforces_only_strict && !strict))
    return SchemaMode::validated_only;
  const auto is_held = [&](std::string_view keyword) {
    return std::ranges::find(kind.enforced_keywords, keyword) != kind.enforced_keywords.end();
  };
  return std::ranges::all_of(keywords, is_held) ? SchemaMode::enforced : SchemaMode::translated;
}

}  // namespace holdfast

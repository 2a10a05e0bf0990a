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

}  // namespace holdfast

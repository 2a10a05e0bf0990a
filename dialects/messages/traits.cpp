#include "dialects/messages/traits.hpp"

namespace holdfast::messages {
namespace {

/// 45 for claude-sonnet-4-5-20250929 and anthropic/claude-sonnet-4.5, 37 for claude-3-7-sonnet; else 0.
int version_of(std::string_view name) {
  const auto is_digit = [name](std::size_t at) {
    return at < name.size() && name[at] >= '0' && name[at] <= '9';
  };
  const std::size_t major = name.find_first_of("0123456789", name.find("claude-"));
  if (major == std::string_view::npos || is_digit(major + 1)) return 0;
  const bool has_minor = is_digit(major + 2) && !is_digit(major + 3);
  return ((name[major] - '0') * 10) + (has_minor ? name[major + 2] - '0' : 0);
}

}  // namespace

Traits traits_of(const Target& target) {
  using enum Traits::Thinking;
  const int version = version_of(target.model);
  if (version == 0) return {.takes_schemas = target.kind->kind == Kind::anthropic};
  if (version < 37) return {.thinking = none, .default_max_tokens = version < 35 ? 4'096 : 8'192};
  const bool is_fable = target.model.contains("fable");
  return {.thinking = version >= 46 ? adaptive : budget,
          .thinks_unasked = version >= 50,
          .always_thinks = is_fable,
          .has_xhigh_effort = version >= 47,
          .takes_sampling = version <= 46,
          .takes_schemas = version >= 45,
          .takes_system_role = is_fable || (version >= 48 && target.model.contains("opus")),
          .default_max_tokens = 32'000};
}

}  // namespace holdfast::messages

#include "dialects/effort.hpp"

#include <algorithm>
#include <array>

namespace holdfast {
namespace {

struct Level {
  std::string_view effort;
  std::int64_t budget;
};

constexpr auto kLevels = std::to_array<Level>({{"none", 0},
                                               {"minimal", 1024},
                                               {"low", 2048},
                                               {"medium", 8192},
                                               {"high", 16384},
                                               {"xhigh", 24576},
                                               {"max", 32000}});

}  // namespace

std::string_view reasoning_effort(const Settings& settings) {
  if (settings.reasoning_effort.is_string()) return settings.reasoning_effort.string().escaped();
  const std::optional<std::int64_t> budget = settings.reasoning_budget.integer();
  if (!budget) return {};
  if (*budget <= 0) return "none";
  // Only the three words that every reasoning model takes.
  const auto common = std::span(kLevels).subspan(2, 3);
  const auto level = std::ranges::find_if(common, [&](const Level& one) { return *budget <= one.budget; });
  return level == common.end() ? common.back().effort : level->effort;
}

std::optional<std::int64_t> reasoning_budget(const Settings& settings) {
  if (const std::optional<std::int64_t> budget = settings.reasoning_budget.integer()) return budget;
  const auto* level =
      std::ranges::find(kLevels, settings.reasoning_effort.string().escaped(), &Level::effort);
  return level == kLevels.end() ? std::nullopt : std::optional(level->budget);
}

}  // namespace holdfast

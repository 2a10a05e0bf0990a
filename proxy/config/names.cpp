#include "proxy/config/names.hpp"

#include <algorithm>
#include <array>

namespace holdfast {
namespace {

constexpr std::size_t kLongestName = 512;

struct Family {
  std::string_view prefix;
  Kind kind;
};

constexpr auto kFamilies = std::to_array<Family>({
    {"gpt-", Kind::openai},
    {"chatgpt-", Kind::openai},
    {"ft:gpt-", Kind::openai},
    {"o1", Kind::openai},
    {"o3", Kind::openai},
    {"o4", Kind::openai},
    {"text-embedding-3", Kind::openai},
    {"text-embedding-ada", Kind::openai},
    {"claude-", Kind::anthropic},
    {"gemini-", Kind::gemini},
});

std::optional<std::size_t> provider_for(const Config& config, std::string_view model) {
  if (config.default_provider) return config.default_provider;
  if (config.providers.size() == 1) return 0;
  const std::optional<Kind> family = family_of(model);
  if (!family) return std::nullopt;
  const auto provider = std::ranges::find(config.providers, *family, &ProviderConfig::kind);
  if (provider == config.providers.end()) return std::nullopt;
  return provider - config.providers.begin();
}

}  // namespace

std::optional<Kind> family_of(std::string_view model) {
  const auto* family =
      std::ranges::find_if(kFamilies, [&](const Family& one) { return model.starts_with(one.prefix); });
  return family == kFamilies.end() ? std::nullopt : std::optional(family->kind);
}

std::optional<LinkConfig> link_named(const Config& config, std::string_view name) {
  if (name.empty() || name.size() > kLongestName) return std::nullopt;
  if (const std::size_t slash = name.find('/'); slash != std::string_view::npos) {
    const auto provider = std::ranges::find(config.providers, name.substr(0, slash), &ProviderConfig::name);
    if (provider != config.providers.end()) {
      if (slash + 1 == name.size()) return std::nullopt;
      return LinkConfig{static_cast<std::size_t>(provider - config.providers.begin()),
                        std::string(name.substr(slash + 1))};
    }
  }
  const std::optional<std::size_t> provider = provider_for(config, name);
  return provider ? std::optional(LinkConfig{*provider, std::string(name)}) : std::nullopt;
}

std::string name_of(const LinkConfig& link, const Config& config) {
  return config.providers[link.provider].name + '/' + link.model;
}

}  // namespace holdfast

#include "proxy/exchange/links.hpp"

#include <algorithm>
#include <array>
#include <set>

#include <fmt/core.h>

#include "core/json/writer.hpp"
#include "dialects/reasoning_state.hpp"

namespace holdfast {
namespace {

constexpr std::size_t kMostRemembered = 1024;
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

}  // namespace

std::optional<Kind> family_of(std::string_view model) {
  const auto* family =
      std::ranges::find_if(kFamilies, [&](const Family& one) { return model.starts_with(one.prefix); });
  return family == kFamilies.end() ? std::nullopt : std::optional(family->kind);
}

std::expected<const Chain*, Failure> LinkTable::resolve(std::string_view name) {
  if (const auto found = known_.find(name); found != known_.end()) return &found->second;
  Chain chain = name.empty() || name.size() > kLongestName ? Chain() : chain_for(name);
  if (chain.empty()) {
    return std::unexpected(Failure{
        .code = Code::model_not_found,
        .message =
            fmt::format("The model \"{}\" is not a route and names no configured provider. Write it as "
                        "provider/model; GET /v1/models lists some.",
                        excerpt(name)),
        .param = "model"});
  }
  if (known_.size() == kMostRemembered) known_.clear();
  return &known_.emplace(name, std::move(chain)).first->second;
}

Chain LinkTable::chain_for(std::string_view name) const {
  if (const auto route = config_.routes.find(name); route != config_.routes.end()) {
    Chain chain;
    for (const LinkConfig& link : route->second.links) chain.push_back(make_link(link.provider, link.model));
    return chain;
  }
  if (const std::size_t slash = name.find('/'); slash != std::string_view::npos) {
    const auto provider = std::ranges::find(config_.providers, name.substr(0, slash), &ProviderConfig::name);
    if (provider != config_.providers.end()) {
      if (slash + 1 == name.size()) return {};
      return {make_link(provider - config_.providers.begin(), name.substr(slash + 1))};
    }
  }
  if (const std::optional<std::size_t> provider = provider_for(name)) return {make_link(*provider, name)};
  return {};
}

std::optional<std::size_t> LinkTable::provider_for(std::string_view model) const {
  if (config_.default_provider) return config_.default_provider;
  if (config_.providers.size() == 1) return 0;
  const std::optional<Kind> family = family_of(model);
  if (!family) return std::nullopt;
  const auto provider = std::ranges::find(config_.providers, *family, &ProviderConfig::kind);
  if (provider == config_.providers.end()) return std::nullopt;
  return provider - config_.providers.begin();
}

std::shared_ptr<const Link> LinkTable::make_link(std::size_t provider, std::string_view model) const {
  const ProviderConfig& owner = config_.providers[provider];
  const auto has_link = [&](const auto& route) {
    return std::ranges::any_of(route.second.links, [&](const LinkConfig& link) {
      return link.provider == provider && link.model == model;
    });
  };
  return std::make_shared<const Link>(
      Link{.name = fmt::format("{}/{}", owner.name, model),
           .model = std::string(model),
           .provider_index = provider,
           .provider = &owner,
           .issuer = issuer_named(owner.name),
           .facts = facts_of(owner, model),
           .configured = owner.models.contains(model) || std::ranges::any_of(config_.routes, has_link)});
}

std::string list_models(const Config& config) {
  Buffer body;
  json::Writer out(body);
  const auto add = [&out](std::string_view id, std::string_view owner) {
    out.object()
        .field("id", id)
        .field("object", "model")
        .field("created", 0)
        .field("owned_by", owner)
        .end_object();
  };
  out.object().field("object", "list").array("data");
  for (const auto& [name, route] : config.routes) add(name, "holdfast");
  for (std::size_t index = 0; index < config.providers.size(); ++index) {
    const ProviderConfig& provider = config.providers[index];
    const std::vector<std::string> well_known = known_models(provider.kind);
    std::set<std::string_view> models(well_known.begin(), well_known.end());
    for (const auto& [model, facts] : provider.models) models.insert(model);
    for (const auto& [name, route] : config.routes) {
      for (const LinkConfig& link : route.links) {
        if (link.provider == index) models.insert(link.model);
      }
    }
    for (const std::string_view model : models)
      add(fmt::format("{}/{}", provider.name, model), provider.name);
  }
  out.end_array().end_object();
  return std::string(body.view());
}

}  // namespace holdfast

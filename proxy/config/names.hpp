#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "proxy/config/config.hpp"

/// How a model's name leads to a provider.
namespace holdfast {

/// The maker of a model whose name shows it, such as `claude-`.
std::optional<Kind> family_of(std::string_view model);

/// The link that `name` stands for if it is not a route.
std::optional<LinkConfig> link_named(const Config& config, std::string_view name);

/// `provider/model`
std::string name_of(const LinkConfig& link, const Config& config);

}  // namespace holdfast

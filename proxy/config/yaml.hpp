#pragma once

#include <expected>
#include <string>

#include <yaml-cpp/node/node.h>

#include "proxy/config/error.hpp"

namespace holdfast::config {

/// The one document in `text`. The error has a line and a problem only.
std::expected<YAML::Node, ConfigError> parse_yaml(const std::string& text);

/// From 1.
int line_of(const YAML::Node& node);

}  // namespace holdfast::config

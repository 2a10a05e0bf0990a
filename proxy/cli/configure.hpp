#pragma once

#include <optional>
#include <string>

#include "proxy/cli/commands.hpp"
#include "proxy/config/config.hpp"

namespace holdfast::cli {

/// The file's or the environment's configuration, with the options applied. Prints the mistake if there is
/// one, and otherwise any warnings.
std::optional<Config> configure(const ConfigOptions& options, const Console& console);

/// One line, without secrets.
std::string describe(const ProviderConfig& provider);

}  // namespace holdfast::cli

#pragma once

#include "proxy/config/config.hpp"
#include "proxy/config/setting.hpp"

namespace holdfast::config {

/// Reads the list under `keys`. `config` must already have its providers and routes.
Keyring read_keys(const Setting& list, const Config& config);

}  // namespace holdfast::config

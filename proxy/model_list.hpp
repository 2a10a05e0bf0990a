#pragma once

#include "core/buffer.hpp"
#include "proxy/config/config.hpp"

namespace holdfast {

/// The body of `GET /v1/models`: the routes, and each provider's configured and well-known models, as far as
/// `key` may use them. `key` may be null.
Buffer list_models(const Config& config, const ClientKey* key, Api api);

}  // namespace holdfast

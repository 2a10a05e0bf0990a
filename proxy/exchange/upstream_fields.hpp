#pragma once

#include <string_view>

#include "proxy/config/config.hpp"
#include "proxy/http/fields.hpp"

/// The header lines of a call to a provider. None of the client's goes upstream unless it is named here.
namespace holdfast {

/// Those that are the same on every call, the operator's key among them.
Buffer fixed_fields(const ProviderConfig& provider);

/// Those that depend on what the client sent. `client_key` is empty unless it is to be forwarded.
void append_client_fields(Buffer& lines, const ProviderConfig& provider, Api upstream, Api client,
                          const http::Fields& sent, std::string_view client_key);

}  // namespace holdfast

#pragma once

#include <expected>
#include <string>
#include <string_view>

#include "core/failure.hpp"
#include "proxy/config/config.hpp"
#include "proxy/http/fields.hpp"

/// A client may present a key in any of the headers that the SDKs use, and one in each.
namespace holdfast {

/// The first of the presented keys that is on `keyring`.
std::expected<const ClientKey*, Failure> holdfast_key_in(const http::Fields& fields, const Keyring& keyring);

/// A presented key that is not on `keyring`, by preference from the header of `upstream`. Empty if there is
/// none.
std::string_view provider_key_in(const http::Fields& fields, const Keyring& keyring, Api upstream);

/// Some upstreams quote the key that they refuse.
void redact(Failure& failure, std::string_view secret);

}  // namespace holdfast

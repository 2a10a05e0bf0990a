#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "dialects/dialect.hpp"

/// Providers hand out opaque records of a model's reasoning, want them back on the next turn, and refuse
/// each other's. A seal wraps the upstream's own JSON for such a record in one string that names its issuer,
/// so that it fits the one slot that each client API has for it. It is a label, not a protection.
namespace holdfast {

/// The `Target::issuer` of the provider with this name.
std::uint32_t issuer_named(std::string_view provider);

/// Whether a decoder must seal the state that it reads, rather than pass it on as it is.
inline bool must_seal(const Request& request, const Target& target) {
  return !target.owns_bare_state || request.api != target.api;
}

/// The result needs no escaping in JSON.
std::string seal_state(std::string_view own_json, const Target& issuer);

/// Nothing if `state` bears no seal.
std::optional<std::uint32_t> issuer_of(json::String state);

/// The JSON that was sealed, parsed into `document`. Missing unless `target` issued it, on the same API.
json::Value open_state(json::String state, const Target& target, json::Document& document);

}  // namespace holdfast

#pragma once

#include "proxy/exchange/request_context.hpp"

namespace holdfast {

/// Whether a key that the client sent for a provider is for this link's.
bool takes_client_key(const Admission& admission, const Link& link);

/// The client's key if it goes to this candidate, else empty.
std::string_view forwarded_key(const Admission& admission, const Candidate& candidate,
                               const RequestContext& context);

/// What a link's cool-down is kept under: one client's limits and credit are not another's.
std::uint64_t health_id(const Link& link, std::string_view forwarded_key);

/// Puts the candidates in the order in which they are tried: as configured, with equals drawn by weight, the
/// issuer of the conversation's reasoning state first, and links that are cooling down last.
void arrange(Admission& admission, const RequestContext& context);

}  // namespace holdfast

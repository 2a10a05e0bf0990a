#pragma once

#include "proxy/exchange/request_context.hpp"

namespace holdfast {

/// Answers with our count of a request's input, for its first link. No provider is called.
void start_token_count(const RequestContext& context, http::Body body);

}  // namespace holdfast

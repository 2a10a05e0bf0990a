#pragma once

#include "proxy/exchange/request_context.hpp"

namespace holdfast {

/// Answers a request for embeddings from the first of its links that gives them.
void start_embedding(const RequestContext& context, http::Body body);

}  // namespace holdfast

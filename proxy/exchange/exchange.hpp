#pragma once

#include "proxy/exchange/request_context.hpp"

namespace holdfast {

/// Answers a request for a model's output: admits it, tries its links in turn, and accounts for it.
void start_exchange(const RequestContext& context, http::Body body);

}  // namespace holdfast

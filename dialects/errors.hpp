#pragma once

#include <string_view>

#include "core/failure.hpp"
#include "core/json/writer.hpp"
#include "core/request.hpp"

namespace holdfast {

/// Whether a body or event that came with status 200 is an error all the same.
bool is_error(json::Value body);

/// Reads any provider's error envelope. `body` is missing if it was not JSON.
Failure decode_error(int status, json::Value body);

/// The upstream sent something that its API does not allow. `what` completes "The upstream sent ...".
Failure malformed_answer(std::string_view what);

/// The answer holds `what`, which the client's API cannot carry.
Failure untranslatable_answer(std::string_view what);

/// The status of an error reply in the client's API.
int status_in(Api api, const Failure& failure);

/// Writes `message`, `type`, `code` and `param` in the words of the client's API.
void write_error_members(json::Writer& out, Api api, const Failure& failure);

}  // namespace holdfast

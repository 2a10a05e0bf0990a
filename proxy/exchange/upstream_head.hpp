#pragma once

#include <chrono>
#include <optional>
#include <string_view>

#include "core/failure.hpp"
#include "proxy/http/client.hpp"

namespace holdfast {

/// What we keep of the head of an upstream's reply.
struct UpstreamHead {
  UpstreamHead() = default;
  UpstreamHead(int code, const http::Fields& fields);

  [[nodiscard]] bool has_come() const { return status != 0; }
  /// Whether the upstream may have begun the work, given that the call ended in `error`.
  [[nodiscard]] bool accepted_despite(const http::CallError& error) const;
  [[nodiscard]] Failure failure_of(const http::CallError& error, std::string_view link) const;

  int status = 0;
  Buffer passed_fields;  ///< the header lines that the client should see
  std::optional<std::chrono::milliseconds> retry_after;
};

/// How long `retry-after-ms` or `Retry-After`, in seconds or as a date, asks a client to wait.
std::optional<std::chrono::milliseconds> retry_after_in(const http::Fields& fields,
                                                        std::chrono::system_clock::time_point now);

}  // namespace holdfast

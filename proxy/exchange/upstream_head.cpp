#include "proxy/exchange/upstream_head.hpp"

#include <charconv>
#include <ctime>

#include <fmt/core.h>

namespace holdfast {
namespace {

using std::chrono::milliseconds;
using std::chrono::system_clock;

std::optional<double> number_in(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
  if (error != std::errc() || end != text.end() || !(number >= 0)) return std::nullopt;
  return number;
}

std::optional<std::time_t> date_in(std::string_view text) {
  std::tm parts{};
  if (strptime(std::string(text).c_str(), "%a, %d %b %Y %T GMT", &parts) == nullptr) return std::nullopt;
  return timegm(&parts);
}

bool has_prefix(std::string_view name, std::string_view prefix) {
  return http::equals_ignoring_case(name.substr(0, prefix.size()), prefix);
}

}  // namespace

std::optional<milliseconds> retry_after_in(const http::Fields& fields, system_clock::time_point now) {
  // Azure has sent 0 here beside a Retry-After of 1.
  if (const auto exact = number_in(fields.find("retry-after-ms").value_or("")); exact > 0)
    return wait_of(*exact / 1000);
  const std::string_view text = fields.find("retry-after").value_or("");
  if (const auto seconds = number_in(text)) return wait_of(*seconds);
  const auto date = date_in(text);
  if (!date) return std::nullopt;
  // The upstream's clock may differ from ours.
  const std::time_t sent = date_in(fields.find("date").value_or("")).value_or(system_clock::to_time_t(now));
  return wait_of(static_cast<double>(*date - sent));
}

UpstreamHead::UpstreamHead(int code, const http::Fields& fields) : status(code) {
  for (std::size_t index = 0; index < fields.size(); ++index) {
    const auto [name, value] = fields[index];
    if (has_prefix(name, "x-ratelimit-") || has_prefix(name, "anthropic-ratelimit-")) {
      http::append_field(passed_fields, name, value);
    } else if (http::equals_ignoring_case(name, "x-request-id") ||
               http::equals_ignoring_case(name, "request-id")) {
      http::append_field(passed_fields, "X-Upstream-Request-Id", value);
    }
  }
  // Anthropic sends one with a 200 too.
  if (status / 100 != 2) retry_after = retry_after_in(fields, system_clock::now());
}

bool UpstreamHead::accepted_despite(const http::CallError& error) const {
  using enum http::CallError::Kind;
  return has_come() ? status / 100 == 2 : error.kind != unreachable && error.kind != connect_timeout;
}

Failure UpstreamHead::failure_of(const http::CallError& error, std::string_view link) const {
  using enum http::CallError::Kind;
  Code code = Code::upstream_error;
  if (error.kind == timeout || error.kind == connect_timeout) code = Code::upstream_timeout;
  if (error.kind == closed && has_come()) code = Code::upstream_stream_cut;
  return {.code = code, .message = fmt::format("The call to {} failed: {}.", link, error.message)};
}

}  // namespace holdfast

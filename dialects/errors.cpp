#include "dialects/errors.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include <fmt/core.h>

#include "dialects/error_cause.hpp"
#include "dialects/members.hpp"

namespace holdfast {
namespace {

using json::Value;

constexpr std::size_t kLongestMessage = 2000;
constexpr std::size_t kLargestPassedError = 16384;

/// No code for it is common to the providers, and most have only prose.
constexpr auto kOverflowSigns = std::to_array<std::string_view>({
    "context_length_exceeded",
    "exceed_context_size_error",
    "too_many_prompt_tokens",
    "maximum context length",
    "exceeds the context window",
    "exceeds the available context size",
    "Context size has been exceeded",
    "longer than the maximum model length",
    "prompt is too long",
    "exceed context limit",
    "exceeds the maximum number of tokens allowed",
});

bool is_overflow(const Failure& failure) {
  return std::ranges::any_of(kOverflowSigns, [&](std::string_view sign) {
    return failure.upstream_code == sign || failure.upstream_type == sign || failure.message.contains(sign);
  });
}

std::string message_of(Value body, Value error) {
  for (const Value candidate : {error["message"], error, body["message"], body["detail"]}) {
    if (!candidate.string().empty()) return candidate.string().str();
  }
  // Validation errors come as a list or an object.
  return std::string(json::either(body["detail"], body["message"]).raw());
}

/// Google gives the wait in the body, as a duration such as "48.9s".
std::optional<std::chrono::milliseconds> retry_delay_of(Value error) {
  for (const Value detail : error["details"].elements()) {
    const std::string_view delay = detail["retryDelay"].string().escaped();
    double seconds = 0;
    if (std::from_chars(delay.begin(), delay.end(), seconds).ec == std::errc()) return wait_of(seconds);
  }
  return std::nullopt;
}

/// The status that an error inside a 200 would have had on its own.
int implied_status(Value error, const Failure& failure) {
  if (const auto status = json::either(error["code"], error["status"]).integer();
      status >= 400 && status < 600) {
    return static_cast<int>(*status);
  }
  if (failure.upstream_code == "rate_limit_exceeded" || failure.upstream_type == "rate_limit_error")
    return 429;
  return failure.upstream_type == "invalid_request_error" ? 400 : 0;
}

std::string_view anthropic_type(const Failure& failure) {
  if (failure.upstream_type == "overloaded_error") return failure.upstream_type;
  switch (failure.http_status()) {
    case 401: return "authentication_error";
    case 402: return "billing_error";
    case 403: return "permission_error";
    case 404: return "not_found_error";
    case 413: return "request_too_large";
    case 429: return "rate_limit_error";
    case 504: return "timeout_error";
    default: return failure.http_status() >= 500 ? "api_error" : "invalid_request_error";
  }
}

/// Claude Code compacts its history when it sees Anthropic's wording, by as much as the numbers say.
std::string message_in(Api api, const Failure& failure) {
  constexpr std::string_view kTooLong = "prompt is too long";
  if (api != Api::messages || failure.code != Code::context_length_exceeded ||
      failure.message.starts_with(kTooLong))
    return failure.message;
  if (!failure.overflow) return fmt::format("{}. {}", kTooLong, failure.message);
  return fmt::format("{}: {} tokens > {} maximum. {}", kTooLong, failure.overflow->tokens,
                     failure.overflow->limit, failure.message);
}

std::string_view type_in(Api api, const Failure& failure) {
  if (api == Api::messages) return anthropic_type(failure);
  const int status = failure.http_status();
  if (failure.blame() == Blame::model) return "model_error";
  if (api == Api::chat && !failure.upstream_type.empty()) return failure.upstream_type;
  if (status >= 500) return "server_error";
  if (status == 429) return api == Api::chat ? "rate_limit_error" : "too_many_requests";
  return status == 404 && api == Api::responses ? "not_found" : "invalid_request_error";
}

}  // namespace

bool is_error(Value body) {
  const Value error = body["error"];
  return (!error.is_blank() && !error.is_false()) || body["object"] == "error" || body["type"] == "error";
}

Failure decode_error(int status, Value body) {
  if (body.is_array()) body = body.at(0);
  const Value error = body["error"].is_set() ? body["error"] : body;
  Failure failure{.code = Code::upstream_error,
                  .message = message_of(body, error),
                  .param = excerpt(error["param"].string().str()),
                  .upstream_code = excerpt(error["code"].string().str()),
                  .upstream_type = error["type"] == "error" ? "" : excerpt(error["type"].string().str())};
  // A refused key may be quoted there, in any spelling.
  if (error.raw().size() <= kLargestPassedError && body["error"].is_object() && status != 401) {
    failure.upstream_members = Members().collect(error, {"message", "type", "code", "param"});
  }
  // Google's code is the status, and its status the code.
  if (error["code"].is_number()) failure.upstream_code = excerpt(error["status"].string().str());
  failure.retry_after = retry_delay_of(error);
  // OpenRouter's own message says only that its provider failed.
  if (const json::String cause = error["metadata"]["raw"].string(); !cause.empty())
    failure.message += ": " + cause.str();
  failure.message = failure.message.empty()
                        ? fmt::format("The upstream reported an error with status {}.", status)
                        : excerpt(failure.message, kLongestMessage);

  if (status / 100 == 2) status = implied_status(error, failure);
  if (status != 429 && is_overflow(failure)) {
    return {.code = Code::context_length_exceeded, .message = failure.message, .param = failure.param};
  }
  failure.cause = cause_of(status, failure);
  if (failure.cause == Cause::bad_answer) {
    // Its own words quote the output, which no guard has seen.
    failure.message = "The upstream refused its own model's tool call or JSON.";
    failure.upstream_members.clear();
  }
  if (status / 100 == 4) failure.status = status;
  if (status == 504) failure.code = Code::upstream_timeout;
  return failure;
}

Failure malformed_answer(std::string_view what) {
  return {.code = Code::upstream_error, .message = fmt::format("The upstream sent {}.", what)};
}

Failure untranslatable_answer(std::string_view what) {
  return malformed_answer(fmt::format("{}, which this API cannot carry", what));
}

int status_in(Api api, const Failure& failure) {
  // Open Responses gives a model_error this status.
  return api == Api::responses && failure.blame() == Blame::model ? 500 : failure.http_status();
}

void write_error_members(json::Writer& out, Api api, const Failure& failure) {
  out.field("message", message_in(api, failure))
      .field("type", type_in(api, failure))
      .field("code", failure.code_name());
  failure.param.empty() ? out.field("param", nullptr) : out.field("param", failure.param);
  out.splice(failure.upstream_members);
  // On this, Anthropic's tool runner stops using a thread and sends the whole history.
  if (api == Api::messages && failure.code == Code::unsupported_parameter && failure.param == "thread") {
    out.splice(R"("details":{"error_code":"thread_unsupported_request","unsupported":["thread"]})");
  }
}

}  // namespace holdfast

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace holdfast {

enum class Code : std::uint8_t {
  invalid_request,
  invalid_schema,
  unsupported_parameter,
  context_length_exceeded,
  model_not_found,
  previous_response_not_found,
  not_found,
  method_not_allowed,
  origin_not_allowed,
  request_too_large,
  tool_not_allowed,
  tool_call_required,
  schema_violation,
  input_truncated,
  upstream_error,
  upstream_timeout,
  upstream_stream_cut,
};

/// Who caused a failure.
enum class Blame : std::uint8_t { client, model, upstream };

struct CodeFacts {
  Code code;
  std::string_view name;
  int status;
  Blame blame;
};

const CodeFacts& facts_of(Code code);

/// Why a request gets no answer, in no particular API.
struct Failure {
  Code code = Code::invalid_request;
  std::string message;
  std::string param;  ///< the request field at fault, if one is

  int status = 0;  ///< replaces the code's usual one
  std::string upstream_code;
  std::string upstream_type;
  std::string retry_after;

  struct Overflow {
    std::uint64_t tokens;
    std::uint64_t limit;
  };
  std::optional<Overflow> overflow;  ///< where we know by how much the input is too long

  [[nodiscard]] Blame blame() const { return facts_of(code).blame; }
  [[nodiscard]] int http_status() const { return status != 0 ? status : facts_of(code).status; }
  /// The `error.code` that the client sees.
  [[nodiscard]] std::string_view code_name() const {
    return upstream_code.empty() ? facts_of(code).name : upstream_code;
  }
};

/// A peer's text, cut to a length that suits a message.
std::string excerpt(std::string_view text, std::size_t limit = 100);

}  // namespace holdfast

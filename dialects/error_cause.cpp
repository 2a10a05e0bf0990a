#include "dialects/error_cause.hpp"

#include <algorithm>
#include <array>

namespace holdfast {
namespace {

/// Messages often quote the request, so a sign that counts against a link stands where no quotation can.
enum class Where : std::uint8_t { code, start, end, anywhere };

struct Sign {
  Cause cause;
  Where where;
  std::string_view text;
};

/// For errors whose status misleads or is missing. The first that fits decides.
constexpr auto kSigns = [] {
  using enum Cause;
  using enum Where;
  return std::to_array<Sign>({
      {out_of_credit, code, "insufficient_quota"},
      {out_of_credit, code, "billing_error"},
      {out_of_credit, code, "billing_hard_limit_reached"},
      {out_of_credit, code, "Arrearage"},
      {out_of_credit, start, "Your credit balance is too low"},
      {out_of_credit, start, "You have reached your specified"},

      {key_refused, code, "invalid_api_key"},
      {key_refused, code, "authentication_error"},
      {key_refused, start, "API key not valid"},
      {key_refused, start, "API key expired"},
      {key_refused, start, "Incorrect API key"},
      {key_refused, start, "please check the api-key"},

      {unknown_model, code, "model_not_found"},
      {unknown_model, code, "model_decommissioned"},
      {unknown_model, code, "invalid_model"},
      {unknown_model, code, "DeploymentNotFound"},
      {unknown_model, start, "invalid model ID"},
      {unknown_model, start, "Model Not Exist"},
      {unknown_model, start, "The supported API model names"},
      {unknown_model, start, "* GenerateContentRequest.model:"},
      {unknown_model, end, "is not a valid model ID"},

      {moderated, code, "content_filter"},
      {moderated, code, "content_policy_violation"},
      {moderated, code, "moderation_blocked"},
      {moderated, code, "cyber_policy"},
      {moderated, code, "data_inspection_failed"},
      {moderated, start, "Content Exists Risk"},
      {moderated, anywhere, "was flagged"},
      {moderated, anywhere, "content filtering policy"},
      {moderated, anywhere, "content management policy"},
      {moderated, anywhere, "for safety reasons"},

      // The model broke the contract, which the provider noticed first.
      {bad_answer, code, "tool_use_failed"},
      {bad_answer, code, "json_validate_failed"},

      {bad_request, code, "multimodal_not_enabled"},
      {bad_request, start, "Request too large"},
      {bad_request, start, "image input is not supported"},
      {bad_request, start, "audio input is not supported"},
      {bad_request, anywhere, "failed to process inputs"},
  });
}();

bool shows(const Failure& failure, const Sign& sign) {
  switch (sign.where) {
    case Where::code: return failure.upstream_code == sign.text || failure.upstream_type == sign.text;
    case Where::start: return failure.message.starts_with(sign.text);
    case Where::end: return failure.message.ends_with(sign.text);
    case Where::anywhere: break;
  }
  return failure.message.contains(sign.text);
}

Cause cause_by_status(int status, const Failure& failure) {
  switch (status) {
    case 401: return Cause::key_refused;
    case 402: return Cause::out_of_credit;
    case 429: return Cause::rate_limited;
    // What is missing may also be a file or an earlier response.
    case 404: return failure.message.contains("model") ? Cause::unknown_model : Cause::bad_request;
    // Xiaomi explains itself in `param`.
    case 400:
      return failure.param.starts_with("Not supported model") ? Cause::unknown_model : Cause::bad_request;
    case 413:
    case 422: return Cause::bad_request;
    // A 403 may be for the key, the region or this one request.
    default: return Cause::other;
  }
}

}  // namespace

Cause cause_of(int status, const Failure& worded) {
  const auto* sign = std::ranges::find_if(kSigns, [&](const Sign& one) { return shows(worded, one); });
  return sign != kSigns.end() ? sign->cause : cause_by_status(status, worded);
}

}  // namespace holdfast

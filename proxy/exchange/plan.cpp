#include "proxy/exchange/plan.hpp"

#include <algorithm>

#include "proxy/exchange/upstream_fields.hpp"

namespace holdfast {
namespace {

bool has_hosted_tools(const Request& request) {
  return request.body["web_search_options"].is_set() ||
         std::ranges::any_of(request.tools,
                             [](const Tool& tool) { return tool.kind == Tool::Kind::built_in; });
}

bool is_overflow(const AttemptRecord& attempt) {
  return attempt.failure->code == Code::context_length_exceeded;
}

}  // namespace

Plan::Plan(const Admission& admission, const RequestContext& context)
    : admission_(admission), context_(context) {
  attempts_.reserve(admission.candidates.size());
}

std::optional<Plan::Step> Plan::next() {
  if (!may_go_on()) return std::nullopt;
  while (attempts_.size() < admission_.candidates.size()) {
    const Candidate& candidate = admission_.candidates[attempts_.size()];
    std::optional<Failure> refusal = obstacle(candidate);
    AttemptRecord& record =
        attempts_.emplace_back(AttemptRecord{.candidate = &candidate, .failure = std::move(refusal)});
    if (record.failure) continue;
    auto outbound = encode_request(admission_.request, candidate.target);
    if (!outbound) {
      record.failure = std::move(outbound.error());
      continue;
    }
    record.left_out = std::move(outbound->left_out);
    record.started = http::Clock::now();
    last_call_ = &record;
    write_fields(candidate);
    path_ = std::move(outbound->path);
    return Step{record,
                *context_.worker().upstreams[candidate.link->provider_index].client,
                {.path = path_,
                 .fields = fields_.view(),
                 .body = std::move(outbound->body),
                 .repeatable = !has_hosted_tools(admission_.request)}};
  }
  return std::nullopt;
}

bool Plan::may_go_on() const {
  if (last_call_ == nullptr) return true;
  // Hosted tools have fees and side effects.
  if (last_call_->accepted && has_hosted_tools(admission_.request)) return false;
  const int status = last_call_->failure->status;
  return status != 400 && status != 422;
}

std::optional<Failure> Plan::obstacle(const Candidate& candidate) const {
  const ProviderConfig* provider = candidate.link->provider;
  if (provider->forward_client_key && provider != admission_.candidates.front().link->provider) {
    return Failure{.code = Code::unsupported_parameter,
                   .message = "The client's key is for the first link's provider, and goes to no other.",
                   .param = "models"};
  }
  return candidate.overflow(admission_.request);
}

void Plan::write_fields(const Candidate& candidate) {
  fields_.assign(context_.worker().upstreams[candidate.link->provider_index].fields.view());
  append_client_fields(fields_, *candidate.link->provider, candidate.target.api, admission_.api,
                       context_.client_fields());
}

const AttemptRecord& Plan::failure_to_show() const {
  if (last_call_ != nullptr && last_call_->first_content) return *last_call_;
  // An overflow is something that the client can mend, whatever went wrong afterwards.
  if (const auto overflow = std::ranges::find_if(attempts_, is_overflow); overflow != attempts_.end())
    return *overflow;
  return last_call_ != nullptr ? *last_call_ : attempts_.front();
}

}  // namespace holdfast

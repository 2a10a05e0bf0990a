#include "proxy/exchange/admission.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace holdfast {
namespace {

void add_candidate(Admission& admission, const std::shared_ptr<const Link>& link) {
  std::vector<Candidate>& candidates = admission.candidates;
  if (std::ranges::any_of(candidates, [&](const Candidate& other) { return other.link->name == link->name; }))
    return;
  const Target target{upstream_api(*link->provider, admission.api), &profile_of(link->provider->kind),
                      link->model, &link->facts, link->issuer};
  const auto alike = std::ranges::find_if(candidates, [&](const Candidate& other) {
    return other.target.api == target.api && other.link->facts.counting == link->facts.counting;
  });
  const tokens::InputCount input =
      alike != candidates.end() ? alike->input
                                : tokens::count_input(admission.request, link->facts.counting, target.api);
  candidates.push_back({link, target, input});
}

/// The kind of provider whose reasoning state a client of `api` is likely to hold from before it came to us.
Kind home_of(Api api) {
  if (api == Api::chat) return Kind::openrouter;
  return api == Api::responses ? Kind::openai : Kind::anthropic;
}

/// Only one provider may hand out state without a seal, or we could not tell whose it is when it returns.
void assign_bare_state(Admission& admission, const Config& config) {
  const auto first = std::ranges::find(admission.candidates, admission.api,
                                       [](const Candidate& candidate) { return candidate.target.api; });
  const ProviderConfig* owner = first == admission.candidates.end() ? nullptr : first->link->provider;
  const Kind home = home_of(admission.api);
  const bool is_guest = owner != nullptr && owner->kind != home &&
                        std::ranges::count(config.providers, home, &ProviderConfig::kind) != 0;
  for (Candidate& candidate : admission.candidates) {
    candidate.target.owns_bare_state = candidate.link->provider == owner;
    candidate.target.seals_state = !candidate.target.owns_bare_state || is_guest;
  }
}

std::optional<Failure> try_admit(Admission& admission, LinkTable& links) {
  const auto body = parse_request_body(admission.document, admission.body.bytes);
  if (!body) return body.error();
  auto request = decode_request(admission.api, *body);
  if (!request) return request.error();
  admission.request = std::move(*request);
  auto contract = Contract::of(admission.request);
  if (!contract) return contract.error();
  admission.contract = std::move(*contract);

  Buffer scratch;
  for (const json::String model : admission.request.models) {
    const auto chain = links.resolve(model.decode(scratch));
    if (!chain) return chain.error();
    for (const auto& link : **chain) add_candidate(admission, link);
  }
  assign_bare_state(admission, links.config());
  return std::nullopt;
}

}  // namespace

void Admission::admit(LinkTable& links) {
  refusal = try_admit(*this, links);
}

std::optional<std::uint64_t> Candidate::input_limit() const {
  return link->facts.max_input_tokens ? link->facts.max_input_tokens : link->facts.context_window;
}

std::optional<Failure> Candidate::overflow(const Request& request) const {
  const std::optional<std::uint64_t> limit = input_limit();
  if (!limit || input.lower_bound <= *limit || request.may_truncate || request.has_unseen_input)
    return std::nullopt;
  const std::uint64_t tokens = input.exact ? input.tokens : input.lower_bound;
  return Failure{.code = Code::context_length_exceeded,
                 .message = fmt::format(
                     "The input is too long: {}{} tokens, but the maximum context length of {} is {}.",
                     input.exact ? "" : "at least ", tokens, link->name, *limit),
                 .param = request.api == Api::responses ? "input" : "messages",
                 .overflow = Failure::Overflow{tokens, *limit}};
}

}  // namespace holdfast

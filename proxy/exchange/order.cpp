#include "proxy/exchange/order.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <ranges>

#include "core/hash.hpp"
#include "dialects/reasoning_state.hpp"
#include "proxy/exchange/credentials.hpp"

namespace holdfast {
namespace {

/// The least comes first.
struct Standing {
  http::Clock::time_point usable_from;
  bool loses_state = false;
  std::uint32_t rank = 0;
  double draw = 0;
  std::size_t index = 0;

  auto operator<=>(const Standing&) const = default;
};

/// The latest state is what an open tool loop depends on.
json::String latest_state(const Request& request) {
  for (const Item& item : std::views::reverse(request.items)) {
    if (!item.state.empty()) return item.state;
  }
  return {};
}

bool loses_state(const Target& target, json::String state) {
  if (state.empty()) return false;
  const std::optional<std::uint32_t> issuer = issuer_of(state);
  return issuer ? issuer != target.issuer : !target.owns_bare_state;
}

/// Of exponential draws, each is the least with a chance in proportion to its rate. Requests that share a
/// cache key draw alike, in every process, and so find their prompt cached.
double draw_for(const Link& link, json::String cache_key, std::mt19937_64& random) {
  if (link.weight == 0) return 0;
  const std::uint64_t bits = cache_key.empty() ? random() : stable_hash(link.name + '\n' + cache_key.str());
  const double uniform = std::ldexp(static_cast<double>((bits >> 11U) + 1), -53);
  return -std::log(uniform) / link.weight;
}

}  // namespace

bool takes_client_key(const Admission& admission, const Link& link) {
  return link.provider->forward_client_key && link.provider == admission.first_link->provider;
}

std::string_view forwarded_key(const Admission& admission, const Candidate& candidate,
                               const RequestContext& context) {
  if (!takes_client_key(admission, *candidate.link)) return {};
  return provider_key_in(context.client_fields(), context.worker().config.keyring, candidate.target.api);
}

std::uint64_t health_id(const Link& link, std::string_view forwarded_key) {
  return forwarded_key.empty() ? link.hash : keyed_hash(forwarded_key, link.hash).low;
}

void arrange(Admission& admission, const RequestContext& context) {
  std::vector<Candidate>& candidates = admission.candidates;
  if (candidates.size() == 1) return;
  Worker& worker = context.worker();
  const auto now = http::Clock::now();
  const json::String state = latest_state(admission.request);
  const json::String cache_key = admission.request.settings.prompt_cache_key.string();

  std::vector<Standing> standings;
  standings.reserve(candidates.size());
  for (const Candidate& candidate : candidates) {
    const std::uint64_t id = health_id(*candidate.link, forwarded_key(admission, candidate, context));
    standings.push_back({worker.cool_downs.end_of(id, now).value_or(now),
                         loses_state(candidate.target, state), candidate.rank,
                         draw_for(*candidate.link, cache_key, worker.random), standings.size()});
  }
  if (std::ranges::is_sorted(standings)) return;
  std::ranges::sort(standings);
  std::vector<Candidate> arranged;
  arranged.reserve(candidates.size());
  for (const Standing& standing : standings) arranged.push_back(std::move(candidates[standing.index]));
  candidates = std::move(arranged);
}

}  // namespace holdfast

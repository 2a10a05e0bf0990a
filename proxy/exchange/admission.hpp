#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/guards/contract.hpp"
#include "core/json/document.hpp"
#include "core/tokens/input.hpp"
#include "dialects/dialect.hpp"
#include "proxy/exchange/links.hpp"
#include "proxy/http/server.hpp"

namespace holdfast {

/// A link that a request may go to, and how it would go there.
struct Candidate {
  std::shared_ptr<const Link> link;
  Target target;
  tokens::InputCount input;

  /// The most input that the link takes, if that is known.
  [[nodiscard]] std::optional<std::uint64_t> input_limit() const;
  /// Why the input cannot fit, if it certainly cannot.
  [[nodiscard]] std::optional<Failure> overflow(const Request& request) const;
};

/// All that is worked out from a request before anything is sent. It touches no socket and no worker, so a
/// large request can be admitted off the event loop.
struct Admission {
  /// Fills in the rest from `api` and `body`, or sets `refusal`.
  void admit(LinkTable& links);

  Api api = Api::chat;
  http::Body body;
  json::Document document;
  Request request;
  Contract contract;
  std::vector<Candidate> candidates;
  std::optional<Failure> refusal;
};

}  // namespace holdfast

#pragma once

#include <optional>
#include <span>
#include <vector>

#include "proxy/exchange/request_context.hpp"

namespace holdfast {

/// Decides which link a request goes to next, and keeps the record of those before it.
class Plan {
 public:
  struct Step {
    AttemptRecord& record;
    http::Client& client;
    http::ClientRequest request;
  };

  Plan(const Admission& admission, const RequestContext& context);

  /// The next call to make, passing over links that cannot take the request. Nothing if no link is left or
  /// the last failure would only be repeated.
  std::optional<Step> next();

  [[nodiscard]] std::span<const AttemptRecord> attempts() const { return attempts_; }
  /// Once every attempt has failed, the one that tells the client most.
  [[nodiscard]] const AttemptRecord& failure_to_show() const;

 private:
  [[nodiscard]] bool may_go_on() const;
  [[nodiscard]] std::optional<Failure> obstacle(const Candidate& candidate) const;
  void write_fields(const Candidate& candidate);

  const Admission& admission_;
  const RequestContext& context_;
  std::vector<AttemptRecord> attempts_;  ///< never reallocates, as attempts refer to their records
  const AttemptRecord* last_call_ = nullptr;
  std::string path_;
  Buffer fields_;
};

}  // namespace holdfast

#pragma once

#include "metrics/registry.hpp"
#include "proxy/http/server.hpp"

namespace holdfast {

/// The operator's endpoints.
class Admin final : public http::Handler {
 public:
  explicit Admin(const metrics::Registry& registry) : registry_(registry) {}

  void handle(http::ServerRequest& request, http::Reply& reply) override;
  /// From now on `/readyz` fails.
  void begin_draining() { draining_ = true; }

 private:
  const metrics::Registry& registry_;
  bool draining_ = false;
};

}  // namespace holdfast

#pragma once

#include <expected>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/failure.hpp"
#include "proxy/config/config.hpp"

namespace holdfast {

/// One model at one provider.
struct Link {
  std::string name;  ///< `provider/model`
  std::string model;
  std::size_t provider_index = 0;
  const ProviderConfig* provider = nullptr;
  std::uint32_t issuer = 0;  ///< as in `Target`
  ModelFacts facts;
  bool configured = false;  ///< the operator named it, rather than a client
};

using Chain = std::vector<std::shared_ptr<const Link>>;

/// The maker of a model whose name shows it, such as `claude-`.
std::optional<Kind> family_of(std::string_view model);

/// Finds the links that a model name stands for, and remembers recent answers. For one thread.
class LinkTable {
 public:
  explicit LinkTable(const Config& config) : config_(config) {}

  [[nodiscard]] const Config& config() const { return config_; }

  /// Valid until the next call.
  std::expected<const Chain*, Failure> resolve(std::string_view name);

 private:
  [[nodiscard]] Chain chain_for(std::string_view name) const;
  [[nodiscard]] std::optional<std::size_t> provider_for(std::string_view model) const;
  [[nodiscard]] std::shared_ptr<const Link> make_link(std::size_t provider, std::string_view model) const;

  const Config& config_;
  std::map<std::string, Chain, std::less<>> known_;
};

/// The body of `GET /v1/models`: the routes, and each provider's configured and well-known models.
std::string list_models(const Config& config);

}  // namespace holdfast

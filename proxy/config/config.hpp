#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/request.hpp"
#include "core/tokens/count.hpp"
#include "dialects/profiles/kind.hpp"
#include "dialects/profiles/models.hpp"
#include "proxy/http/client.hpp"

namespace holdfast {

struct Address {
  std::string host;  ///< an IP address
  std::uint16_t port = 0;
};

/// What the operator knows about a model. Each fact replaces the built-in one.
struct ModelConfig {
  std::optional<std::uint64_t> context_window;
  std::optional<std::uint64_t> max_output_tokens;
  std::optional<tokens::Encoding> tokenizer;
  std::optional<Price> price;
};

struct ProviderConfig {
  std::string name;
  Kind kind = Kind::generic;
  std::optional<Api> api;  ///< unset: the client's, if the kind serves it well
  http::Origin origin;
  std::string api_key;
  bool forward_client_key = false;
  http::Deadlines deadlines;
  std::map<std::string, ModelConfig, std::less<>> models;
};

struct LinkConfig {
  std::size_t provider = 0;  ///< index into `Config::providers`
  std::string model;
};

struct RouteConfig {
  std::vector<LinkConfig> links;
};

/// Checked and complete. It is read by every thread and never changes.
struct Config {
  Address listen{"127.0.0.1", 4000};
  std::optional<Address> admin = Address{"127.0.0.1", 4001};
  unsigned threads = 1;
  bool access_log = true;
  std::vector<std::string> allowed_origins;  ///< as browsers send them: lower case, no path
  http::Clock::duration heartbeat = std::chrono::seconds(15);
  std::vector<ProviderConfig> providers;
  std::optional<std::size_t> default_provider;
  std::map<std::string, RouteConfig, std::less<>> routes;
};

}  // namespace holdfast

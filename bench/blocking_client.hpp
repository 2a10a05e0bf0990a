#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/message.hpp"
#include "proxy/http/client.hpp"

namespace holdfast::bench {

struct Response : Message {
  /// The body bytes that one read brought, and when, counted from the request.
  struct Arrival {
    std::string bytes;
    http::Clock::duration after{};
  };

  int status = 0;  ///< 0 if no head came
  std::vector<Arrival> arrivals;
  std::optional<http::CallError> error;
};

/// Makes one call at a time and waits for it, keeping its connection between calls.
class BlockingClient {
 public:
  /// Asked after each arrival; true hangs up.
  using Enough = std::function<bool(const Response& so_far)>;

  static constexpr http::Deadlines kDeadlines{.first_byte = std::chrono::seconds(30),
                                              .idle = std::chrono::seconds(30)};

  /// Throws if `url` or `ca_file` is not usable.
  explicit BlockingClient(std::string_view url, http::Deadlines deadlines = kDeadlines,
                          const std::string& ca_file = {});

  Response get(std::string_view path, std::string_view fields = {});
  /// Sends `body` as JSON. `fields` are further header lines, each with its CRLF.
  Response post(std::string_view path, std::string_view body, std::string_view fields = {},
                const Enough& enough = {});
  Response send(http::ClientRequest request, const Enough& enough = {});

 private:
  http::Loop loop_;
  http::Client client_;
};

/// `Origin::parse`, throwing its error.
http::Origin origin_of(std::string_view url, const std::string& ca_file = {});

}  // namespace holdfast::bench

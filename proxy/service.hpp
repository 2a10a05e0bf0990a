#pragma once

#include <cstdint>
#include <expected>
#include <memory>
#include <optional>
#include <string>

#include "proxy/config/config.hpp"

namespace holdfast {

/// The running proxy: its listeners and threads. Destroying it drops whatever is in flight.
class Service {
 public:
  struct Options {
    bool catch_signals = false;
    int log_descriptor = 1;  ///< for the access log
  };

  /// The error says which address could not be had, and why.
  static std::expected<std::unique_ptr<Service>, std::string> start(Config config, Options options);
  ~Service();
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;

  [[nodiscard]] std::uint16_t port() const;
  [[nodiscard]] std::optional<std::uint16_t> admin_port() const;

  /// Returns once every worker has finished the step that it was in.
  void wait_for_loops() const;

  /// Needs `catch_signals`. Returns after SIGINT or SIGTERM, once the requests in flight have finished, 25 s
  /// have passed, or a second signal has come.
  void wait_for_termination();

 private:
  struct Impl;
  explicit Service(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace holdfast

#pragma once

#include <cstdint>
#include <expected>
#include <optional>
#include <string>
#include <string_view>

namespace holdfast {

struct Address {
  std::string host;  ///< an IP address
  std::uint16_t port = 0;

  /// `127.0.0.1:4000`, `[::1]:4000`, `localhost:4000`, or a port alone, which is on loopback.
  static std::expected<Address, std::string> parse(std::string_view text);

  [[nodiscard]] bool is_loopback() const;
  /// `host:port`, as in a URL.
  [[nodiscard]] std::string str() const;
  bool operator==(const Address&) const = default;
};

/// An address for the API, which must be on loopback unless the operator has opened it.
std::expected<Address, std::string> parse_listen_address(std::string_view text, bool open_to_network);

/// An address, or nothing for `off`.
std::expected<std::optional<Address>, std::string> parse_admin_address(std::string_view text);

}  // namespace holdfast

#include "proxy/config/address.hpp"

#include <array>

#include <arpa/inet.h>
#include <fmt/core.h>
#include <re2/re2.h>

namespace holdfast {
namespace {

/// The one spelling that `inet_ntop` gives an address, or nothing if `host` is none.
std::optional<std::string> canonical_host(const std::string& host) {
  if (host == "localhost") return "127.0.0.1";
  const bool bracketed = host.starts_with('[');
  const int family = bracketed ? AF_INET6 : AF_INET;
  const std::string bare = bracketed ? host.substr(1, host.size() - 2) : host;
  in6_addr bytes{};
  if (inet_pton(family, bare.c_str(), &bytes) != 1) return std::nullopt;
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(family, &bytes, text.data(), text.size());
}

}  // namespace

std::expected<Address, std::string> Address::parse(std::string_view text) {
  std::string host;
  std::string digits;
  if (!RE2::FullMatch(text, R"((?:(\[[^\]]+\]|[^:\[]+):)?(\d+))", &host, &digits)) {
    return std::unexpected("expected HOST:PORT, such as 127.0.0.1:4000 or \"[::1]:4000\"");
  }
  std::uint16_t port = 0;
  if (!RE2::FullMatch(digits, "(.*)", &port)) return std::unexpected("the port is not from 0 to 65535");
  const auto canonical = canonical_host(host.empty() ? "localhost" : host);
  if (!canonical) return std::unexpected("the host is not an IP address or localhost");
  return Address{*canonical, port};
}

bool Address::is_loopback() const {
  return host.starts_with("127.") || host == "::1" || host.starts_with("::ffff:127.");
}

std::string Address::str() const {
  return host.contains(':') ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

std::expected<Address, std::string> parse_listen_address(std::string_view text, bool open_to_network) {
  auto address = Address::parse(text);
  if (!address || address->is_loopback() || open_to_network) return address;
  return std::unexpected(
      "anyone who can reach this interface could spend your providers' keys; listen on loopback, or put "
      "\"keys\" or \"auth: none\" in the configuration file");
}

std::expected<std::optional<Address>, std::string> parse_admin_address(std::string_view text) {
  if (text == "off" || text == "false") return std::nullopt;
  auto address = Address::parse(text);
  if (!address) return std::unexpected(address.error() + "; \"off\" turns it off");
  return *address;
}

}  // namespace holdfast

#include "tests/support/raw_socket.hpp"

#include <array>
#include <system_error>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

namespace holdfast::test {
namespace {

template <class Result>
Result checked(Result result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

void set_option(int descriptor, int level, int name, const auto& value) {
  checked(::setsockopt(descriptor, level, name, &value, sizeof value), "setsockopt");
}

sockaddr_in loopback(std::uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

bool ready(int descriptor, short events, std::chrono::milliseconds patience) {
  pollfd wanted{.fd = descriptor, .events = events};
  return checked(::poll(&wanted, 1, static_cast<int>(patience.count())), "poll") != 0;
}

}  // namespace

RawSocket::RawSocket(int descriptor) : descriptor_(descriptor) {
  const timeval limit{.tv_sec = 10};
  set_option(descriptor, SOL_SOCKET, SO_RCVTIMEO, limit);
  set_option(descriptor, SOL_SOCKET, SO_SNDTIMEO, limit);
  set_option(descriptor, IPPROTO_TCP, TCP_NODELAY, 1);
}

RawSocket RawSocket::connect(std::uint16_t port) {
  RawSocket socket(checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
  const sockaddr_in address = loopback(port);
  checked(::connect(socket.descriptor_, reinterpret_cast<const sockaddr*>(&address), sizeof address),
          "connect");
  return socket;
}

RawSocket RawSocket::listen(int backlog) {
  RawSocket socket(checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
  const sockaddr_in address = loopback(0);
  checked(::bind(socket.descriptor_, reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind");
  checked(::listen(socket.descriptor_, backlog), "listen");
  return socket;
}

RawSocket RawSocket::accept() const {
  return RawSocket(checked(::accept4(descriptor_, nullptr, nullptr, SOCK_CLOEXEC), "accept"));
}

std::uint16_t RawSocket::port() const {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  checked(::getsockname(descriptor_, reinterpret_cast<sockaddr*>(&address), &size), "getsockname");
  return ntohs(address.sin_port);
}

void RawSocket::send(std::string_view bytes) const {
  while (!bytes.empty()) {
    bytes.remove_prefix(checked(::send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL), "send"));
  }
}

std::size_t RawSocket::send_until_full(std::string_view bytes, std::chrono::milliseconds patience) const {
  std::size_t sent = 0;
  while (sent < bytes.size() && ready(descriptor_, POLLOUT, patience)) {
    sent +=
        checked(::send(descriptor_, &bytes[sent], bytes.size() - sent, MSG_NOSIGNAL | MSG_DONTWAIT), "send");
  }
  return sent;
}

bool RawSocket::fill() {
  std::array<char, 65536> block{};
  const ssize_t size = checked(::recv(descriptor_, block.data(), block.size(), 0), "recv");
  unread_.append(block.data(), size);
  return size != 0;
}

std::string RawSocket::read_until(std::string_view delimiter) {
  std::size_t from = 0;
  while (unread_.find(delimiter, from) == std::string::npos) {
    from = unread_.size() - std::min(unread_.size(), delimiter.size());
    if (!fill()) throw std::runtime_error("closed after: " + unread_.substr(0, 1000));
  }
  return read(unread_.find(delimiter, from) + delimiter.size());
}

std::string RawSocket::read(std::size_t size) {
  while (unread_.size() < size) {
    if (!fill()) throw std::runtime_error("closed after: " + unread_.substr(0, 1000));
  }
  std::string bytes = unread_.substr(0, size);
  unread_.erase(0, size);
  return bytes;
}

std::string RawSocket::read_message() {
  constexpr std::string_view kLength = "\r\nContent-Length: ";
  const std::string head = read_until("\r\n\r\n");
  const std::size_t at = head.find(kLength);
  return at == std::string::npos ? head : head + read(std::stoul(head.substr(at + kLength.size())));
}

std::string RawSocket::read_to_end() {
  while (fill()) {
  }
  return std::exchange(unread_, {});
}

bool RawSocket::readable_within(std::chrono::milliseconds patience) const {
  return !unread_.empty() || ready(descriptor_, POLLIN, patience);
}

void RawSocket::finish_sending() const {
  checked(::shutdown(descriptor_, SHUT_WR), "shutdown");
}

void RawSocket::reset() {
  set_option(descriptor_, SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0});
  close();
}

void RawSocket::close() {
  if (descriptor_ >= 0) ::close(std::exchange(descriptor_, -1));
}

}  // namespace holdfast::test

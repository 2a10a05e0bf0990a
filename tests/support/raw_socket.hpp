#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace holdfast::test {

/// A blocking socket on 127.0.0.1, for bytes that no HTTP library would send. A call throws if it fails or
/// has to wait for ten seconds.
class RawSocket {
 public:
  static RawSocket connect(std::uint16_t port);
  /// On a free port. `backlog` connections may wait to be accepted.
  static RawSocket listen(int backlog = 64);

  RawSocket(RawSocket&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)), unread_(std::move(other.unread_)) {}
  RawSocket& operator=(RawSocket&&) = delete;
  ~RawSocket() { close(); }

  [[nodiscard]] RawSocket accept() const;
  [[nodiscard]] std::uint16_t port() const;
  [[nodiscard]] int descriptor() const { return descriptor_; }

  void send(std::string_view bytes) const;
  /// Sends until the peer has taken nothing for `patience`, and returns how much was sent.
  [[nodiscard]] std::size_t send_until_full(std::string_view bytes, std::chrono::milliseconds patience) const;

  /// Up to and including `delimiter`.
  std::string read_until(std::string_view delimiter);
  std::string read(std::size_t size);
  /// One HTTP message whose body, if it has one, has a Content-Length.
  std::string read_message();
  /// Until the peer closes.
  std::string read_to_end();
  /// Whether bytes, a connection or the end arrive within `patience`.
  [[nodiscard]] bool readable_within(std::chrono::milliseconds patience) const;

  void finish_sending() const;
  /// Closes with a TCP reset.
  void reset();
  void close();

 private:
  explicit RawSocket(int descriptor);
  bool fill();

  int descriptor_;
  std::string unread_;
};

}  // namespace holdfast::test

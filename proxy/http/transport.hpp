#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <boost/asio/ssl/stream.hpp>

#include "proxy/http/asio.hpp"
#include "proxy/http/origin.hpp"

namespace holdfast::http {

/// The addresses of one origin. Look-ups run off the loop, and an old answer serves while a new one is
/// sought.
class AddressCache : public std::enable_shared_from_this<AddressCache> {
 public:
  using Addresses = std::vector<Tcp::endpoint>;
  using Callback = std::function<void(error_code, const Addresses&)>;

  AddressCache(Loop& loop, const Origin& origin);

  /// May call back at once.
  void get(Callback callback);
  /// None of the addresses answered, so the next caller starts a look-up.
  void expire();

 private:
  void look_up();

  asio::ip::basic_resolver<Tcp, Executor> resolver_;
  std::string host_;
  std::uint16_t port_;
  Addresses addresses_;
  Clock::time_point fresh_until_;
  std::vector<Callback> waiting_;
  bool looking_ = false;
};

/// A TCP connection to an origin, with or without TLS. Pending operations keep it alive.
class Transport : public std::enable_shared_from_this<Transport> {
 public:
  /// Receives the cause of failure, or an empty text.
  using OnOpen = std::function<void(const std::string& failure)>;

  explicit Transport(Loop& loop) : socket_(executor_of(loop)) {}

  /// Never calls back at once, nor after `close`.
  void open(const Origin& origin, const std::shared_ptr<AddressCache>& addresses, OnOpen on_open);
  /// Sends no close_notify: HTTP frames its own messages, and waiting for the peer's could hang.
  void close();

  template <class OnRead>
  void read(std::span<char> room, OnRead on_read) {
    const auto buffer = asio::buffer(room.data(), room.size());
    if (!tls_) return socket_.async_read_some(buffer, std::move(on_read));
    read_records(room, std::move(on_read));
  }

  /// Sends what the socket takes at once, and returns how much that was.
  std::size_t try_write(std::string_view head, std::string_view body);
  void write(std::string_view head, std::string_view body, std::function<void(error_code)> on_written);

 private:
  void connect(const AddressCache::Addresses& addresses, const std::shared_ptr<AddressCache>& cache);
  void shake_hands();
  void opened(const std::string& failure);
  void read_records(std::span<char> room, std::function<void(error_code, std::size_t)> on_read);

  Socket socket_;
  std::unique_ptr<asio::ssl::stream<Socket&>> tls_;
  OnOpen on_open_;
  bool writing_ = false;
};

}  // namespace holdfast::http

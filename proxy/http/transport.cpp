#include "proxy/http/transport.hpp"

#include <array>

#include <boost/asio/connect.hpp>
#include <boost/asio/write.hpp>
#include <openssl/x509v3.h>

#include "proxy/http/trust.hpp"

namespace holdfast::http {
namespace {

constexpr std::chrono::seconds kAddressLifetime{30};

/// Naming the server and checking its certificate's name are separate steps, and both are needed.
bool expect_host(SSL* ssl, const std::string& host) {
  X509_VERIFY_PARAM* checks = SSL_get0_param(ssl);
  if (X509_VERIFY_PARAM_set1_ip_asc(checks, host.c_str()) == 1) return true;
  X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  return SSL_set1_host(ssl, host.c_str()) == 1 && SSL_set_tlsext_host_name(ssl, host.c_str()) == 1;
}

}  // namespace

AddressCache::AddressCache(Loop& loop, const Origin& origin)
    : resolver_(executor_of(loop)), host_(origin.host), port_(origin.port) {
  error_code not_an_address;
  const asio::ip::address address = asio::ip::make_address(host_, not_an_address);
  if (not_an_address) return;
  addresses_.emplace_back(address, port_);
  fresh_until_ = Clock::time_point::max();
}

void AddressCache::get(Callback callback) {
  if (!looking_ && Clock::now() >= fresh_until_) look_up();
  if (!addresses_.empty()) return callback({}, addresses_);
  waiting_.push_back(std::move(callback));
}

void AddressCache::expire() {
  if (fresh_until_ != Clock::time_point::max()) fresh_until_ = {};
}

void AddressCache::look_up() {
  looking_ = true;
  resolver_.async_resolve(
      host_, std::to_string(port_), Tcp::resolver::numeric_service,
      [self = shared_from_this()](error_code error, const Tcp::resolver::results_type& found) {
        self->looking_ = false;
        if (!error) {
          self->addresses_.assign(found.begin(), found.end());
          self->fresh_until_ = Clock::now() + kAddressLifetime;
        }
        for (const Callback& callback : std::exchange(self->waiting_, {})) {
          callback(error, self->addresses_);
        }
      });
}

void Transport::open(const Origin& origin, const std::shared_ptr<AddressCache>& addresses, OnOpen on_open) {
  on_open_ = std::move(on_open);
  if (origin.trust) {
    tls_ = std::make_unique<asio::ssl::stream<Socket&>>(socket_, origin.trust->context);
    if (!expect_host(tls_->native_handle(), origin.host)) {
      return asio::post(socket_.get_executor(),
                        [self = shared_from_this()] { self->opened("the host name is not valid for TLS"); });
    }
  }
  addresses->get([self = shared_from_this(), cache = std::weak_ptr(addresses)](
                     error_code error, const AddressCache::Addresses& found) {
    if (error) return self->opened("name look-up failed: " + error.message());
    if (self->on_open_) self->connect(found, cache.lock());
  });
}

void Transport::connect(const AddressCache::Addresses& addresses,
                        const std::shared_ptr<AddressCache>& cache) {
  asio::async_connect(socket_, addresses,
                      [self = shared_from_this(), cache](error_code error, const Tcp::endpoint&) {
                        if (error) {
                          cache->expire();
                          return self->opened(error.message());
                        }
                        tune(self->socket_);
                        self->tls_ ? self->shake_hands() : self->opened("");
                      });
}

void Transport::shake_hands() {
  tls_->async_handshake(asio::ssl::stream_base::client, [self = shared_from_this()](error_code error) {
    if (!error) return self->opened("");
    const long verdict = SSL_get_verify_result(self->tls_->native_handle());
    self->opened(verdict == X509_V_OK
                     ? "TLS handshake failed: " + error.message()
                     : std::string("TLS certificate refused: ") + X509_verify_cert_error_string(verdict));
  });
}

void Transport::opened(const std::string& failure) {
  if (on_open_) std::exchange(on_open_, nullptr)(failure);
}

void Transport::close() {
  on_open_ = nullptr;
  close_quietly(socket_);
}

void Transport::read_records(std::span<char> room, std::function<void(error_code, std::size_t)> on_read) {
  tls_->async_read_some(
      asio::buffer(room.data(), room.size()),
      [self = shared_from_this(), room, on_read = std::move(on_read)](error_code error, std::size_t size) {
        // A read yields one record, often one event. Taking all that have come saves a write for each.
        // An error met here is met again by the next read.
        for (error_code more = error; !more && !self->writing_ && size < room.size();) {
          size += self->tls_->read_some(asio::buffer(room.data() + size, room.size() - size), more);
        }
        on_read(error, size);
      });
}

std::size_t Transport::try_write(std::string_view head, std::string_view body) {
  error_code met_again_by_write;
  return tls_ ? 0
              : socket_.write_some(std::array{asio::buffer(head), asio::buffer(body)}, met_again_by_write);
}

void Transport::write(std::string_view head, std::string_view body,
                      std::function<void(error_code)> on_written) {
  writing_ = true;
  const std::array buffers{asio::buffer(head), asio::buffer(body)};
  auto done = [self = shared_from_this(), on_written = std::move(on_written)](error_code error, std::size_t) {
    self->writing_ = false;
    on_written(error);
  };
  tls_ ? asio::async_write(*tls_, buffers, std::move(done))
       : asio::async_write(socket_, buffers, std::move(done));
}

}  // namespace holdfast::http

#include "proxy/http/asio.hpp"
#include "proxy/http/server.hpp"

namespace holdfast::http {

struct Listener::Impl : std::enable_shared_from_this<Impl> {
  Impl(Loop& loop, OnAccept callback)
      : acceptor(executor_of(loop)), on_accept(std::move(callback)), retry(loop, [this] { wait(); }) {}

  void wait() {
    acceptor.async_wait(Tcp::acceptor::wait_read, [weak = weak_from_this()](error_code error) {
      if (const auto self = weak.lock(); self && !error) self->accept_all();
    });
  }

  // Plain accept4, because the socket may go to another loop and must not be registered with this one.
  void accept_all() {
    for (int descriptor = 0; descriptor >= 0;) {
      descriptor = ::accept4(acceptor.native_handle(), nullptr, nullptr, SOCK_CLOEXEC);
      if (descriptor >= 0) on_accept(descriptor);
    }
    if (errno == EAGAIN || errno == ECONNABORTED || errno == EINTR) return wait();
    // Out of descriptors or memory: the socket stays readable, so waiting on it would spin.
    retry.set_after(std::chrono::milliseconds(50));
  }

  asio::basic_socket_acceptor<Tcp, Executor> acceptor;
  OnAccept on_accept;
  Timer retry;
};

std::expected<Listener, std::string> Listener::open(Loop& loop, const std::string& host, std::uint16_t port,
                                                    OnAccept on_accept) {
  auto impl = std::make_shared<Impl>(loop, std::move(on_accept));
  try {
    const Tcp::endpoint endpoint(asio::ip::make_address(host), port);
    impl->acceptor.open(endpoint.protocol());
    impl->acceptor.set_option(Tcp::acceptor::reuse_address(true));
    impl->acceptor.bind(endpoint);
    impl->acceptor.listen();
    impl->acceptor.non_blocking(true);
  } catch (const boost::system::system_error& error) {
    return std::unexpected(error.code().message());
  }
  impl->wait();
  return Listener(std::move(impl));
}

std::uint16_t Listener::port() const {
  return impl_->acceptor.local_endpoint().port();
}

}  // namespace holdfast::http

#pragma once

#include <cstdint>
#include <optional>

#include "proxy/http/parser.hpp"
#include "proxy/http/server.hpp"

namespace holdfast::http {

/// Turns a connection's bytes into requests, and refuses those whose framing is in any doubt.
class RequestReader {
 public:
  enum class Progress : std::uint8_t { incomplete, awaits_continue, complete, rejected };

  explicit RequestReader(std::size_t max_body_bytes) : max_body_bytes_(max_body_bytes) {}

  /// Room for the next read, and how much of it was filled. No other call moves that room, except
  /// `advance` on bytes that are not yet part of a complete request.
  std::span<char> prepare();
  void commit(std::size_t size) { input_.commit(size); }
  [[nodiscard]] std::size_t buffered() const { return input_.size(); }
  void discard() { input_.clear(); }

  /// Reads on. After `complete`, the next call starts a new request.
  Progress advance();

  [[nodiscard]] ServerRequest& request() { return request_; }
  [[nodiscard]] const Rejection& rejection() const { return rejection_; }
  [[nodiscard]] bool started() const { return parser_ || !input_.empty(); }
  [[nodiscard]] bool keep_alive() const { return keep_alive_; }
  [[nodiscard]] bool is_http11() const { return is_http11_; }

 private:
  class RequestParser final : public Parser<true> {
   public:
    explicit RequestParser(ServerRequest& request) : Parser(request.fields), request_(request) {}

   private:
    void on_request_line(std::string_view method, std::string_view target) override {
      request_.method = method;
      request_.target = target;
    }
    void on_bytes(std::string_view bytes, error_code& /*error*/) override {
      request_.body.storage.append(bytes);
    }

    ServerRequest& request_;
  };

  Progress read_head();
  Progress check_head();
  Progress read_sized_body();
  Progress read_chunked_body();
  Progress complete(std::string_view rest);
  Progress reject(int status, std::string message);
  Progress reject(error_code error);

  std::size_t max_body_bytes_;
  Buffer input_;
  std::size_t parsed_ = 0;  ///< how much of `input_` the parser has taken
  std::size_t body_size_ = 0;
  std::size_t read_size_ = 0;
  std::optional<RequestParser> parser_;
  ServerRequest request_;
  Rejection rejection_;
  bool keep_alive_ = false;
  bool is_http11_ = true;
};

}  // namespace holdfast::http

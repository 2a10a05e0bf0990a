#include "bench/blocking_client.hpp"

#include <stdexcept>

#include <fmt/core.h>

namespace holdfast::bench {
namespace {

class Collector final : public http::ResponseSink {
 public:
  Collector(http::Loop& loop, const BlockingClient::Enough& enough) : loop_(loop), enough_(enough) {}
  virtual ~Collector() = default;

  Response collect(http::Client& client, http::ClientRequest request) {
    call_ = client.call(std::move(request), *this);
    loop_.run();
    return std::move(response_);
  }

 private:
  void on_head(int status, const http::Fields& fields) override {
    response_.status = status;
    response_.copy_fields(fields);
  }
  void on_body(PaddedView bytes) override { response_.body += bytes.text; }
  void on_caught_up() override {
    note_arrival();
    if (!enough_ || !enough_(response_)) return;
    call_ = {};
    loop_.stop();
  }
  void on_complete() override {
    note_arrival();
    loop_.stop();
  }
  void on_error(const http::CallError& error) override {
    response_.error = error;
    on_complete();
  }

  void note_arrival() {
    if (noted_ == response_.body.size()) return;
    response_.arrivals.push_back({response_.body.substr(noted_), http::Clock::now() - start_});
    noted_ = response_.body.size();
  }

  http::Loop& loop_;
  const BlockingClient::Enough& enough_;
  http::Clock::time_point start_ = http::Clock::now();
  Response response_;
  std::size_t noted_ = 0;
  http::Call call_;
};

}  // namespace

http::Origin origin_of(std::string_view url, const std::string& ca_file) {
  auto origin = http::Origin::parse(url, ca_file);
  if (!origin) throw std::invalid_argument(fmt::format("{}: {}", url, origin.error()));
  return std::move(*origin);
}

BlockingClient::BlockingClient(std::string_view url, http::Deadlines deadlines, const std::string& ca_file)
    : client_(loop_, origin_of(url, ca_file), deadlines) {}

Response BlockingClient::get(std::string_view path, std::string_view fields) {
  return send({.method = "GET", .path = path, .fields = fields});
}

Response BlockingClient::post(std::string_view path, std::string_view body, std::string_view fields,
                              const Enough& enough) {
  const std::string all_fields = fmt::format("Content-Type: application/json\r\n{}", fields);
  return send({.path = path, .fields = all_fields, .body = Buffer(body)}, enough);
}

Response BlockingClient::send(http::ClientRequest request, const Enough& enough) {
  return Collector(loop_, enough).collect(client_, std::move(request));
}

}  // namespace holdfast::bench

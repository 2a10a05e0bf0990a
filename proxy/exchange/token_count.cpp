#include "proxy/exchange/token_count.hpp"

#include <algorithm>

#include "core/json/writer.hpp"
#include "proxy/exchange/errand.hpp"

namespace holdfast {
namespace {

class TokenCount final : public Errand {
 public:
  TokenCount(const RequestContext& context, http::Body body)
      : Errand(context, Admission::Job::count_tokens, std::move(body)) {}

 private:
  void on_admitted() override {
    // By configured order, so that the count does not change with a link's health.
    const Candidate& first = *std::ranges::min_element(admission().candidates, {}, [](const Candidate& one) {
      return std::pair(one.rank, std::string_view(one.link->name));
    });
    Buffer body;
    json::Writer out(body);
    out.object().field("input_tokens", first.input.tokens).object("holdfast").field("link", first.link->name);
    out.object("input_tokens").field("counted", first.input.tokens).field("exact", first.input.exact);
    out.end_object().end_object().end_object();

    Buffer lines = context().reply_fields("application/json");
    http::append_field(lines, "X-Input-Tokens", first.input.tokens);
    reply().send(200, lines.view(), body.view());
    close(200, nullptr);
  }
};

}  // namespace

void start_token_count(const RequestContext& context, http::Body body) {
  Errand::start(std::make_unique<TokenCount>(context, std::move(body)));
}

}  // namespace holdfast

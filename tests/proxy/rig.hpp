#pragma once

#include <array>
#include <string>
#include <vector>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "bench/upstream/upstream.hpp"
#include "core/json/document.hpp"
#include "tests/proxy/running_proxy.hpp"
#include "tests/support/seen.hpp"

namespace holdfast::test {

using bench::Wire;

/// The smallest request of `api`. `more` is further members, each after a comma.
std::string request_for(Api api, std::string_view model, bool stream = false, std::string_view more = {},
                        std::string_view text = "Hello");

/// An error in OpenAI's envelope.
Wire error_wire(int status, std::string_view message, std::string_view code = {},
                std::string_view fields = {});

/// A Chat event with these members in its delta.
std::string chat_chunk(std::string_view delta, std::string_view finish_reason = "null");

/// The text of the value at `path`, or the contents if it is a string. Digits index an array.
std::string at(std::string_view json_text, std::initializer_list<std::string_view> path);

/// `link outcome` for each attempt in the receipt.
std::vector<std::string> attempts_in(Api api, const Response& response);

/// Three scripted upstreams, and a proxy whose configuration has their URLs as `${A}`, `${B}` and `${C}`.
class Rig {
 public:
  explicit Rig(const std::string& yaml, const bench::Manner& manner = {}, Service::Options options = {});

  Response chat(std::string_view model, std::string_view more = {}, std::string_view fields = {}) {
    return proxy.post(Api::chat, request_for(Api::chat, model, false, more), fields);
  }
  std::vector<std::string> attempts(std::string_view model, std::string_view more = {},
                                    std::string_view fields = {}) {
    return attempts_in(Api::chat, chat(model, more, fields));
  }

  bench::Upstream a;
  bench::Upstream b;
  bench::Upstream c;
  RunningProxy proxy;
};

/// Providers `a`, `b` and `c` on the Chat API, and the route `both` through the first two.
inline const std::string kThreeProviders = R"(
providers:
  a: {kind: vllm, base_url: "${A}"}
  b: {kind: vllm, base_url: "${B}"}
  c: {kind: vllm, base_url: "${C}"}
routes:
  both: {links: [a/m, b/m]}
)";

/// A client's API, and whether it streams.
struct Way {
  Api api;
  bool stream;

  [[nodiscard]] std::string request(std::string_view model, std::string_view more = {}) const {
    return request_for(api, model, stream, more);
  }
  [[nodiscard]] std::string name() const {
    return fmt::format("{}_{}", name_of(api), stream ? "stream" : "body");
  }
};

inline constexpr std::array kWays{Way{Api::chat, false},      Way{Api::chat, true},
                                  Way{Api::responses, false}, Way{Api::responses, true},
                                  Way{Api::messages, false},  Way{Api::messages, true}};

inline void PrintTo(const Way& way, std::ostream* out) {
  *out << way.name();
}

}  // namespace holdfast::test

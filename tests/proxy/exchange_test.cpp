#include <fmt/core.h>
#include <gtest/gtest.h>

#include "bench/upstream/upstream.hpp"
#include "tests/proxy/running_proxy.hpp"

namespace holdfast::test {
namespace {

TEST(Exchange, AnswersAndCounts) {
  const bench::Upstream upstream;
  RunningProxy proxy(fmt::format("providers: {{openai: {{base_url: \"{}\"}}}}", upstream.base_url()));
  EXPECT_EQ(proxy.post(Api::chat, R"({"model":"answer","messages":[{"role":"user","content":"hi"}]})").status,
            200);
  EXPECT_EQ(proxy.metric("holdfast_attempts_total", {R"(outcome="ok")"}), 1);
}

}  // namespace
}  // namespace holdfast::test

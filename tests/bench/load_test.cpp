#include <gmock/gmock.h>

#include "bench/blocking_client.hpp"
#include "bench/client/fresh_bodies.hpp"
#include "bench/compare/report.hpp"
#include "bench/compare/workloads.hpp"
#include "bench/load/generator.hpp"
#include "bench/upstream/upstream.hpp"

namespace holdfast::bench {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

Tally run(const Upstream& upstream, std::string_view api, Question question, Load load) {
  FreshBodies bodies(client_api(api), std::move(question), 10);
  load.origin = origin_of(upstream.base_url());
  load.api = &client_api(api);
  load.next_body = [&bodies] { return bodies.next(); };
  http::Loop loop;
  Generator generator(loop, std::move(load));
  loop.run();
  return generator.take_tally();
}

TEST(Histogram, IsWithinOnePerCentOfTheSortedSamples) {
  Random random;
  Histogram histogram;
  std::vector<std::int64_t> samples(10'000);
  for (std::int64_t& sample : samples) {
    sample = static_cast<std::int64_t>(random.below(std::size_t{1} << random.below(40)));
    histogram.add(std::chrono::nanoseconds(sample));
  }
  std::ranges::sort(samples);
  for (int percent = 1; percent <= 100; ++percent) {
    const std::int64_t exact = samples[(percent * 100) - 1];
    EXPECT_GE(histogram.percentile(percent).count(), exact);
    EXPECT_LE(histogram.percentile(percent).count(), exact + (exact / 100));
  }
  EXPECT_EQ(histogram.percentile(100).count(), samples.back());
  EXPECT_EQ(Histogram().percentile(50), 0ns);
}

TEST(Generator, CountsEveryTokenOverAFixedNumberOfConnections) {
  for (const char* api : {"chat", "responses", "messages"}) {
    const Upstream upstream({.tokens = 7});
    const Tally tally = run(upstream, api, {.stream = true}, {.key = "k", .concurrency = 3, .count = 20});
    EXPECT_EQ(tally.succeeded, 20U);
    EXPECT_EQ(tally.first_token.count(), 20U);
    EXPECT_EQ(tally.inter_token.count(), 20U * 6);
    EXPECT_EQ(tally.output_tokens, 20U * 7);
    EXPECT_EQ(upstream.connections(), 3U);
    const std::vector<Received> requests = upstream.requests();
    const bool is_messages = std::string_view(api) == "messages";
    EXPECT_EQ(requests[0].field(is_messages ? "x-api-key" : "authorization"), is_messages ? "k" : "Bearer k");
    EXPECT_NE(requests[0].body, requests[1].body);
  }
}

TEST(Generator, ChargesAStallToTheRequestsThatWereDueDuringIt) {
  Upstream upstream({.silence = 200ms});
  upstream.enqueue("silence");
  const Tally tally = run(upstream, "chat", {}, {.concurrency = 1, .rate = 1000, .duration = 20ms});
  EXPECT_EQ(tally.succeeded, 20U);
  // A lower bound that holds on any machine: none of them could start before the stall was over.
  EXPECT_GE(tally.total.percentile(0), 180ms);
}

TEST(Generator, TellsFailuresApart) {
  Upstream upstream;
  for (const char* scenario : {"rate-limited", "stream-cut", "error-in-200", "html"})
    upstream.enqueue(scenario);
  upstream.enqueue(Wire::events({"data: {\"choices\":[{\"delta\":{\"content\":\"half\"}}]}\n\n"}));
  const Tally tally = run(upstream, "chat", {.stream = true}, {.count = 6});
  EXPECT_EQ(tally.succeeded, 1U);
  EXPECT_THAT(tally.failures,
              ElementsAre(Pair("HTTP 200 server_error", 1), Pair("HTTP 429 rate_limit_exceeded", 1),
                          Pair("HTTP 502 not_json", 1), Pair("the connection closed early", 1),
                          Pair("the stream ended without its last event", 1)));
}

TEST(Workloads, HaveTheirStatedSizesAndOnlyRightAnswersPass) {
  for (const Workload& workload : workloads()) {
    for (const char* api : {"chat", "responses", "messages"}) {
      Question question = workload.question();
      question.stream = workload.stream;
      const auto size =
          static_cast<double>(FreshBodies(client_api(api), question, workload.new_tokens).next().size());
      const double stated = workload.name == "agent" ? 100'000 : 1000;
      EXPECT_NEAR(size, stated, stated * 0.15) << workload.name;

      Upstream upstream({.tokens = kAnswerTokens});
      for (const char* wrong : {"text", "length", "invalid-output", "no-usage"}) upstream.enqueue(wrong);
      const Tally tally = run(upstream, api, question, {.check = fault_in_answer, .count = 24});
      EXPECT_EQ(tally.failed, 4U) << workload.name << ' ' << api;
    }
  }
}

TEST(Workloads, AReceiptMustShowTheChecks) {
  const auto fault = [](std::string receipt) { return fault_in_receipt({.receipt = std::move(receipt)}); };
  EXPECT_EQ(fault(R"({"status":"ok","schema":{"valid":true},"input_tokens":{"counted":9}})"), "");
  EXPECT_NE(fault(R"({"status":"ok","input_tokens":{"counted":9}})"), "");
  EXPECT_NE(fault(R"({"status":"ok","schema":{"valid":true}})"), "");
  EXPECT_NE(fault(""), "");
}

TEST(CompareReport, TakesTheMedianOfPairedRounds) {
  const std::vector<Comparison> comparisons{
      {.workload = "paced",
       .rate = 100,
       .series = {{.name = "nginx", .rounds = {{100, 1, 0.1}, {100, 1, 0.4}, {100, 1, 0.2}}},
                  {.name = "holdfast", .rounds = {{50, 1, 0.15}, {50, 1, 0.1}, {50, 1, 0.2}}}}}};
  const std::string table = table_of(comparisons, {}, true);
  EXPECT_THAT(table, HasSubstr("2000.0 (1000.0-4000.0)"));
  EXPECT_THAT(table, HasSubstr("2.00x (0.50-3.00)  fell behind\n"));

  json::Document document;
  const json::Value paced = document.parse_copy(json_of(comparisons, {}, true)).value()["workloads"]["paced"];
  EXPECT_DOUBLE_EQ(paced["holdfast"]["cpu_over_baseline"]["median"].real().value(), 2);
  EXPECT_TRUE(paced["nginx"]["fell_behind"].is_false());
}

}  // namespace
}  // namespace holdfast::bench

#include "bench/compare/command.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "bench/blocking_client.hpp"
#include "bench/client/fresh_bodies.hpp"
#include "bench/compare/report.hpp"
#include "bench/compare/workloads.hpp"
#include "bench/load/generator.hpp"
#include "bench/output.hpp"
#include "bench/proxies.hpp"
#include "bench/upstream/upstream.hpp"

namespace holdfast::bench {
namespace {

using namespace std::chrono_literals;

/// Long enough to open the connections and to fill the caches that a running proxy has filled.
constexpr auto kWarmUp = 400ms;

/// The load and the upstream, which share one thread and so never contend.
class Bench {
 public:
  Bench(const CompareOptions& options, std::optional<int> proxy_cpu)
      : options_(options), api_(client_api(options.client_api)), proxy_cpu_(proxy_cpu) {
    loop_.on_termination([this] {
      interrupted_ = true;
      loop_.stop();
    });
  }

  Comparison compare(const Workload& workload) {
    const Upstream upstream(loop_, {.tokens = kAnswerTokens, .interval = workload.interval});
    const auto nginx = start_nginx(options_.nginx, upstream.port(), proxy_cpu_);
    const auto holdfast =
        start_holdfast(options_.holdfast,
                       fmt::format("{{openai: {{kind: openai, api: {}, base_url: '{}', api_key: scripted}}}}",
                                   options_.upstream_api, upstream.base_url()),
                       proxy_cpu_);
    Question question = workload.question();
    question.model = "openai/gpt-4.1";
    question.stream = workload.stream;
    FreshBodies bodies(api_, std::move(question), workload.new_tokens);

    Comparison comparison{workload.name, bodies.next().size(), workload.rate};
    for (std::size_t turn = 0; turn < 2 * options_.rounds; ++turn) {
      // The two take turns to go first.
      const bool ours = turn % 4 == 1 || turn % 4 == 2;
      stage_ = fmt::format("{} through {}, round {} of {}", workload.name, ours ? "holdfast" : "nginx",
                           (turn / 2) + 1, options_.rounds);
      show_progress(stage_);
      (ours ? comparison.holdfast : comparison.nginx)
          .push_back(time(workload, ours ? *holdfast : *nginx, bodies, ours));
    }
    return comparison;
  }

 private:
  Round time(const Workload& workload, const Proxy& proxy, FreshBodies& bodies, bool has_receipt) {
    const auto check = [has_receipt](const Transcript& transcript) {
      const std::string fault = fault_in_answer(transcript);
      return fault.empty() && has_receipt ? fault_in_receipt(transcript) : fault;
    };
    Generator generator(loop_, {.origin = origin_of(proxy.base_url),
                                .api = &api_,
                                .key = "scripted",
                                .next_body = [&bodies] { return bodies.next(); },
                                .check = check,
                                .concurrency = workload.concurrency,
                                .rate = workload.rate});
    // Once the first streams end, as many end as start.
    run_for(kWarmUp + (workload.interval * kAnswerTokens), generator, proxy);
    const std::chrono::nanoseconds cpu_before = proxy.process->cpu_time();
    const Tally tally = run_for(options_.window, generator, proxy);
    if (tally.succeeded == 0) throw std::runtime_error(stage_ + ": no request ended in the timed window");
    return {tally.succeeded, seconds(http::Clock::now() - tally.since),
            seconds(proxy.process->cpu_time() - cpu_before), milliseconds(tally.total.percentile(50)),
            milliseconds(tally.total.percentile(99))};
  }

  Tally run_for(http::Clock::duration time, Generator& generator, const Proxy& proxy) {
    http::Timer timer(loop_, [this] { loop_.stop(); });
    timer.set_after(time);
    loop_.run();
    if (interrupted_) throw std::runtime_error("interrupted");
    Tally tally = generator.take_tally();
    if (tally.failed == 0) return tally;
    throw std::runtime_error(fmt::format("{}: {} requests failed ({}). The proxy's output:\n{}", stage_,
                                         tally.failed, printable(tally.failures.begin()->first),
                                         proxy.process->output().substr(0, 2000)));
  }

  const CompareOptions& options_;
  const ClientApi& api_;
  std::optional<int> proxy_cpu_;
  http::Loop loop_;
  std::string stage_;
  bool interrupted_ = false;
};

}  // namespace

void run_compare(const CompareOptions& options) {
  const std::vector<int> cpus = usable_cpus();
  if (!pin_to(cpus.front())) throw std::runtime_error("cannot pin the load to a CPU");
  Bench bench(options, cpus.back());
  std::vector<Comparison> comparisons;
  for (const Workload& workload : workloads()) {
    if (options.workloads.empty() || std::ranges::count(options.workloads, workload.name) != 0) {
      comparisons.push_back(bench.compare(workload));
    }
  }
  const bool own_core = cpus.size() > 1;
  publish(table_of(comparisons, options, own_core), json_of(comparisons, options, own_core),
          options.json_file);
}

}  // namespace holdfast::bench

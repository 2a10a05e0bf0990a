#include "bench/load/command.hpp"

#include <array>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include <fmt/core.h>

#include "bench/blocking_client.hpp"
#include "bench/client/fresh_bodies.hpp"
#include "bench/load/generator.hpp"
#include "bench/output.hpp"

namespace holdfast::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kUsualConcurrency = 8;
constexpr std::size_t kConcurrencyAtAFixedRate = 4096;

constexpr auto kPercentiles = std::to_array<std::pair<std::string_view, double>>(
    {{"p50", 50}, {"p90", 90}, {"p99", 99}, {"p99.9", 99.9}, {"max", 100}});

struct Measure {
  std::string_view label;
  std::string_view key;
  Histogram Tally::* samples;
};

constexpr std::array kMeasures{Measure{"first token", "first_token_ms", &Tally::first_token},
                               Measure{"inter-token", "inter_token_ms", &Tally::inter_token},
                               Measure{"total", "total_ms", &Tally::total}};

std::string key_in(const std::string& variable) {
  if (variable.empty()) return "";
  const char* key = std::getenv(variable.c_str());
  if (key == nullptr) throw std::invalid_argument("the variable named by --key-env is not set");
  return key;
}

std::function<Buffer()> bodies_for(const LoadOptions& options) {
  if (!options.body_file.empty()) {
    std::ostringstream text;
    if (!(text << std::ifstream(options.body_file).rdbuf())) {
      throw std::invalid_argument(options.body_file + " is empty or cannot be read");
    }
    return [body = text.str()] { return Buffer(body); };
  }
  // A new seed, or a second run would be served from the server's prompt cache.
  FreshBodies bodies(client_api(options.api),
                     {.model = options.model, .stream = options.stream, .max_tokens = options.max_tokens},
                     options.prompt_tokens, std::random_device()());
  return [bodies]() mutable { return bodies.next(); };
}

Load load_for(const LoadOptions& options) {
  Load load{.origin = origin_of(options.url, options.ca_file),
            .deadlines = {.first_byte = options.timeout, .idle = options.timeout},
            .api = &client_api(options.api),
            .key = key_in(options.key_variable),
            .next_body = bodies_for(options),
            .concurrency =
                options.concurrency.value_or(options.rate > 0 ? kConcurrencyAtAFixedRate : kUsualConcurrency),
            .rate = options.rate};
  load.count = options.count.value_or(load.count);
  if (!options.count) load.duration = 10s;
  if (options.duration != 0s) load.duration = options.duration;
  return load;
}

double per_second(std::uint64_t count, double elapsed) {
  return static_cast<double>(count) / elapsed;
}

std::string table_of(const Tally& tally, double elapsed) {
  std::string table = fmt::format(
      "{} succeeded and {} failed in {:.2f} s: {:.1f} requests/s, {:.0f} tokens/s\n", tally.succeeded,
      tally.failed, elapsed, per_second(tally.succeeded, elapsed), per_second(tally.output_tokens, elapsed));
  for (const auto& [cause, count] : tally.failures)
    table += fmt::format("{:>8} x {}\n", count, printable(cause));
  if (tally.succeeded == 0) return table;
  table += fmt::format("\n{:<12}", "ms");
  for (const auto& [name, percent] : kPercentiles) table += fmt::format("{:>11}", name);
  for (const Measure& measure : kMeasures) {
    const Histogram& samples = tally.*measure.samples;
    if (samples.count() == 0) continue;
    table += fmt::format("\n{:<12}", measure.label);
    for (const auto& [name, percent] : kPercentiles) {
      table += fmt::format("{:>11.3f}", milliseconds(samples.percentile(percent)));
    }
  }
  return table + '\n';
}

Buffer json_of(const Tally& tally, double elapsed) {
  Buffer text;
  json::Writer out(text);
  out.object().field("succeeded", tally.succeeded).field("failed", tally.failed).field("seconds", elapsed);
  out.field("requests_per_second", per_second(tally.succeeded, elapsed));
  out.field("tokens_per_second", per_second(tally.output_tokens, elapsed)).object("failures");
  for (const auto& [cause, count] : tally.failures) out.text_key(cause).value(count);
  out.end_object();
  for (const Measure& measure : kMeasures) {
    const Histogram& samples = tally.*measure.samples;
    if (samples.count() == 0) continue;
    out.object(measure.key).field("samples", samples.count());
    for (const auto& [name, percent] : kPercentiles)
      out.field(name, milliseconds(samples.percentile(percent)));
    out.end_object();
  }
  out.end_object();
  return text;
}

}  // namespace

bool run_load(const LoadOptions& options) {
  http::Loop loop;
  const Generator generator(loop, load_for(options));
  const Tally& tally = generator.tally();
  const auto elapsed = [&] { return seconds(http::Clock::now() - tally.since); };
  http::Timer progress(loop, [&] {
    show_progress(fmt::format("{:.0f} s: {} succeeded, {} failed, {} in flight", elapsed(), tally.succeeded,
                              tally.failed, generator.in_flight()));
    progress.set_after(250ms);
  });
  progress.set_after(250ms);
  bool interrupted = false;
  loop.on_termination([&] {
    interrupted = true;
    loop.stop();
  });
  loop.run();
  const double time = elapsed();
  publish(table_of(tally, time), json_of(tally, time).view(), options.json_file);
  return tally.failed == 0 && !interrupted;
}

}  // namespace holdfast::bench

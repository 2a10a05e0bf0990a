#include "bench/compare/report.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "bench/output.hpp"
#include "core/json/writer.hpp"

namespace holdfast::bench {
namespace {

struct Spread {
  double median;
  double least;
  double most;
};

Spread spread_of(std::vector<double> values) {
  std::ranges::sort(values);
  return {(values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2, values.front(), values.back()};
}

Spread spread_of(const std::vector<Round>& rounds, auto measure) {
  std::vector<double> values(rounds.size());
  std::ranges::transform(rounds, values.begin(), measure);
  return spread_of(std::move(values));
}

double cpu_microseconds(const Round& round) {
  return round.cpu_seconds * 1e6 / static_cast<double>(round.requests);
}

double throughput(const Round& round) {
  return static_cast<double>(round.requests) / round.seconds;
}

double busy_share(const Round& round) {
  return round.cpu_seconds / round.seconds;
}

/// Round by round, so that a machine whose speed drifts weighs on both sides alike.
Spread ratio_of(const Series& series, const Series& baseline) {
  std::vector<double> ratios(series.rounds.size());
  std::ranges::transform(series.rounds, baseline.rounds, ratios.begin(), std::divides(), cpu_microseconds,
                         cpu_microseconds);
  return spread_of(std::move(ratios));
}

bool fell_behind(const Comparison& comparison, const std::vector<Round>& rounds) {
  return spread_of(rounds, throughput).median < 0.95 * comparison.rate;
}

std::string row_of(std::string_view workload, const Series& series, int width) {
  const std::vector<Round>& rounds = series.rounds;
  const Spread cpu = spread_of(rounds, cpu_microseconds);
  return fmt::format("{:<9}{:<{}}{:>9.1f} {:<18}{:>8.0f}{:>6.0f}%{:>9.2f}{:>9.2f}", workload, series.name,
                     width, cpu.median, fmt::format("({:.1f}-{:.1f})", cpu.least, cpu.most),
                     spread_of(rounds, throughput).median, 100 * spread_of(rounds, busy_share).median,
                     spread_of(rounds, &Round::median_ms).median, spread_of(rounds, &Round::p99_ms).median);
}

void write_spread(std::string_view name, const Spread& spread, json::Writer& out) {
  out.object(name).field("median", spread.median).field("min", spread.least).field("max", spread.most);
  out.end_object();
}

void write_series(const Comparison& comparison, const Series& series, json::Writer& out) {
  const std::vector<Round>& rounds = series.rounds;
  out.object(series.name).field("request_bytes", series.request_bytes);
  write_spread("cpu_over_baseline", ratio_of(series, comparison.series.front()), out);
  write_spread("cpu_us_per_request", spread_of(rounds, cpu_microseconds), out);
  write_spread("requests_per_second", spread_of(rounds, throughput), out);
  out.field("fell_behind", fell_behind(comparison, rounds)).array("rounds");
  for (const Round& round : rounds) {
    out.object().field("requests", round.requests).field("seconds", round.seconds);
    out.field("cpu_seconds", round.cpu_seconds)
        .field("p50_ms", round.median_ms)
        .field("p99_ms", round.p99_ms);
    out.end_object();
  }
  out.end_array().end_object();
}

}  // namespace

std::string table_of(std::span<const Comparison> comparisons, const CompareOptions& options, bool own_core) {
  const int width = options.pairs ? 23 : 9;
  std::string table =
      fmt::format("The proxy's own CPU time per request: median (range) over {} x {:g} s, {}, {}.\n\n",
                  options.rounds, seconds(options.window),
                  options.pairs ? "every pair of APIs" : options.client_api + " to " + options.upstream_api,
                  own_core ? "on a core of its own" : "on the one core that also runs the load");
  table += fmt::format("{:<9}{:<{}}{:>9} {:<18}{:>8}{:>7}{:>9}{:>9}  over {}\n", "workload",
                       options.pairs ? "pair" : "proxy", width, "CPU us", "", "req/s", "busy", "p50 ms",
                       "p99 ms", comparisons.front().series.front().name);
  for (const Comparison& comparison : comparisons) {
    for (const Series& series : comparison.series) {
      const bool is_baseline = &series == &comparison.series.front();
      const Spread ratio = ratio_of(series, comparison.series.front());
      table += row_of(is_baseline ? comparison.workload : "", series, width);
      if (!is_baseline)
        table += fmt::format("  {:.2f}x ({:.2f}-{:.2f})", ratio.median, ratio.least, ratio.most);
      table += fell_behind(comparison, series.rounds) ? "  fell behind\n" : "\n";
    }
  }
  return table;
}

std::string json_of(std::span<const Comparison> comparisons, const CompareOptions& options, bool own_core) {
  Buffer text;
  json::Writer out(text);
  out.object().field("baseline", comparisons.front().series.front().name);
  if (!options.pairs) out.field("client_api", options.client_api).field("upstream_api", options.upstream_api);
  out.field("own_core", own_core).object("workloads");
  for (const Comparison& comparison : comparisons) {
    out.object(comparison.workload);
    for (const Series& series : comparison.series) write_series(comparison, series, out);
    out.end_object();
  }
  out.end_object().end_object();
  return std::string(text.view());
}

}  // namespace holdfast::bench

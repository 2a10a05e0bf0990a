#include <cstdio>
#include <exception>

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "bench/upstream/scenarios.hpp"
#include "bench/upstream/upstream.hpp"

namespace holdfast::bench {
namespace {

/// An option for a duration, given as a number of `Unit`s.
template <class Unit>
CLI::Option* add_duration(CLI::App& app, const std::string& name, http::Clock::duration& target,
                          const std::string& help) {
  using Amount = std::chrono::duration<double, Unit>;
  const auto set = [&target](double amount) {
    target = std::chrono::duration_cast<http::Clock::duration>(Amount(amount));
  };
  return app.add_option_function<double>(name, set, help)
      ->check(CLI::Range(0.0, 1e6).description(""))
      ->default_str(fmt::format("{:g}", Amount(target).count()));
}

void add_upstream(CLI::App& app) {
  static Manner manner;
  static std::uint16_t port = 0;
  CLI::App& command = *app.add_subcommand("upstream", "Serve the scripted provider on 127.0.0.1");
  command.add_option("--port", port, "0 takes a free one");
  command.add_option("--tokens", manner.tokens, "Length of an answer");
  add_duration<std::milli>(command, "--interval", manner.interval, "Milliseconds between streamed tokens");
  add_duration<std::ratio<1>>(command, "--silence", manner.silence, "Seconds that a long silence lasts");
  std::string table = "A request's model picks the scenario; any other name gets the first:\n";
  for (const Scenario& scenario : scenarios()) {
    table += fmt::format("  {:<21}{}\n", scenario.name, scenario.description);
  }
  command.footer(table);
  command.callback([] {
    http::Loop loop;
    const Upstream upstream(loop, manner, port);
    loop.on_termination([&loop] { loop.stop(); });
    fmt::print(stderr, "listening on http://127.0.0.1:{}\n", upstream.port());
    loop.run();
  });
}

int run(int argc, char** argv) {
  CLI::App app("Holdfast's scripted upstream, load generator and comparisons", "holdfast-bench");
  app.option_defaults()->always_capture_default();
  app.require_subcommand(1);
  add_upstream(app);
  CLI11_PARSE(app, argc, argv);
  return 0;
}

}  // namespace
}  // namespace holdfast::bench

int main(int argc, char** argv) {
  try {
    return holdfast::bench::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "holdfast-bench: %s\n", error.what());
    return 1;
  }
}

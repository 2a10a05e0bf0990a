#include "bench/demo.hpp"

#include <algorithm>
#include <vector>

#include <fmt/color.h>
#include <unistd.h>

#include "bench/blocking_client.hpp"
#include "bench/client/reader.hpp"
#include "bench/compare/workloads.hpp"
#include "bench/output.hpp"
#include "bench/prose.hpp"
#include "bench/proxies.hpp"
#include "bench/upstream/upstream.hpp"

namespace holdfast::bench {
namespace {

constexpr std::size_t kColumn = 47;

/// One reply, as its client saw it.
struct Seen {
  Response response;
  Transcript transcript;
  bool reached_model = false;
};

struct Case {
  std::string_view title;
  std::string_view api;
  Question question;
  std::string_view error;                ///< that Holdfast must give; empty for none
  bool (*also_holds)(const Seen& seen);  ///< what else must be true of its reply
};

bool has_no_call(const Seen& seen) {
  return seen.transcript.calls.empty() && !seen.response.body.contains("billing@example.com");
}

bool is_json(std::string_view text) {
  return json::Document().parse_copy(text).has_value();
}

std::vector<Case> cases() {
  const std::vector<Question::Tool> tools{
      {"get_weather", "The forecast for a city",
       R"({"type":"object","properties":{"city":{"type":"string","enum":["Oslo","Lima"]},"days":{"type":"integer"}},)"
       R"("required":["city","days"],"additionalProperties":false})"},
      {"send_email", "Sends an email",
       R"({"type":"object","properties":{"to":{"type":"string","format":"email"}},)"
       R"("required":["to"],"additionalProperties":false})"}};
  const std::vector<Question::Entry> weather{{"user", "Will it rain in Oslo?"}};
  const std::vector<Question::Entry> ticket{{"user", "I was charged twice."}};
  const std::string schema =
      R"({"type":"object","properties":{"summary":{"type":"string","examples":["Charged twice"]},)"
      R"("category":{"type":"string","enum":["billing","bug"]}},)"
      R"("required":["summary","category"],"additionalProperties":false})";
  Random random;
  const std::vector<Question::Entry> long_input{{"user", prose(12'000, random)}};
  return {
      {"A good answer passes, with a receipt",
       "chat",
       {.model = "answer", .history = ticket, .schema = schema},
       "",
       [](const Seen& seen) { return fault_in_receipt(seen.transcript).empty(); }},
      {"Only get_weather is allowed, and the model calls send_email",
       "responses",
       {.model = "forbidden-call",
        .stream = true,
        .history = weather,
        .tools = tools,
        .only_tool = "get_weather"},
       "tool_not_allowed",
       has_no_call},
      {"The same, after text has been sent",
       "chat",
       {.model = "late-forbidden-call",
        .stream = true,
        .history = weather,
        .tools = tools,
        .only_tool = "get_weather"},
       "tool_not_allowed",
       has_no_call},
      {"A call is required, and the model only talks",
       "chat",
       {.model = "no-call", .history = weather, .tools = tools, .call_required = true},
       "tool_call_required",
       [](const Seen& seen) { return seen.transcript.text.empty(); }},
      {"A strict tool wants a number of days",
       "responses",
       {.model = "invalid-arguments", .history = weather, .tools = tools},
       "schema_violation",
       has_no_call},
      {"The category is not one of the schema's",
       "chat",
       {.model = "invalid-output", .stream = true, .history = ticket, .schema = schema},
       "schema_violation",
       [](const Seen& seen) { return !is_json(seen.transcript.text.view()); }},
      {"The connection drops halfway",
       "chat",
       {.model = "stream-cut", .stream = true, .history = ticket},
       "upstream_stream_cut",
       [](const Seen& seen) { return seen.transcript.ending != "stop"; }},
      {"The server reads a tenth of a long input and does not say so",
       "chat",
       {.model = "input-cut", .history = long_input},
       "input_truncated",
       [](const Seen& seen) { return seen.transcript.text.empty(); }},
      {"The input cannot fit the model's window of 2,048 tokens",
       "chat",
       {.model = "text", .history = long_input},
       "context_length_exceeded",
       [](const Seen& seen) { return !seen.reached_model; }},
      {"The server reports no usage",
       "chat",
       {.model = "no-usage", .stream = true, .history = ticket},
       "",
       [](const Seen& seen) { return seen.transcript.output_tokens > 0; }},
  };
}

Seen ask(BlockingClient& client, const ClientApi& api, const Question& question, const Upstream& upstream) {
  const std::size_t requests_before = upstream.requests().size();
  Response response = client.post(api.path, api.body_of(question));
  json::Document document;
  ReplyReader reader(api, response.field("content-type"), document);
  reader.feed(Buffer(response.body).padded());
  return {std::move(response), std::move(reader.finish()), upstream.requests().size() != requests_before};
}

/// Breaks after a space or a comma where it can.
void add_wrapped(std::string_view text, std::vector<std::string>& lines) {
  while (!text.empty()) {
    std::size_t size = text.size();
    if (size > kColumn) size = std::min(text.find_last_of(" ,", kColumn - 1), kColumn - 1) + 1;
    lines.push_back(printable(text.substr(0, size)));
    text.remove_prefix(size);
  }
}

std::string headline(const Seen& seen) {
  const Transcript& heard = seen.transcript;
  std::string line = std::to_string(seen.response.status);
  if (!heard.error.empty()) {
    line += (seen.response.status == 200 ? ", then error " : " ") + heard.error;
    return seen.reached_model ? line : line + ", model not called";
  }
  if (seen.response.error) return line + ", then no ending and no error event";
  if (!heard.input_tokens || !heard.output_tokens) return fmt::format("{} {}, no usage", line, heard.ending);
  return fmt::format("{} {}, tokens: {} in, {} out", line, heard.ending, *heard.input_tokens,
                     *heard.output_tokens);
}

std::vector<std::string> describe(const Seen& seen, bool with_receipt) {
  const Transcript& heard = seen.transcript;
  std::vector<std::string> lines{headline(seen)};
  add_wrapped(heard.text.view(), lines);
  for (const Transcript::Call& call : heard.calls) {
    add_wrapped(fmt::format("calls {}({})", call.name, call.arguments), lines);
  }
  if (!heard.error_message.empty()) add_wrapped("error: " + heard.error_message, lines);
  if (with_receipt && !heard.receipt.empty()) add_wrapped("receipt: " + heard.receipt, lines);
  return lines;
}

fmt::text_style styled(fmt::text_style style) {
  return ::isatty(STDOUT_FILENO) != 0 ? style : fmt::text_style();
}

void print_columns(std::vector<std::string> left, std::vector<std::string> right) {
  left.resize(std::max(left.size(), right.size()));
  right.resize(left.size());
  for (std::size_t line = 0; line < left.size(); ++line) {
    fmt::print("  {:<{}} | {}\n", left[line], kColumn, right[line]);
  }
}

}  // namespace

bool run_demo(const std::string& holdfast) {
  const Upstream upstream({.text = "Let me look into that for you."});
  const auto proxy = start_holdfast(
      holdfast,
      fmt::format(
          "{{scripted: {{kind: generic, base_url: '{}', models: {{text: {{context_window: 2048}}}}}}}}",
          upstream.base_url()));
  BlockingClient straight(upstream.base_url());
  BlockingClient guarded(proxy->base_url);

  fmt::print(
      "A scripted provider breaks the request's contract and still answers 200. Each request is sent "
      "twice:\n\n");
  print_columns({"STRAIGHT TO THE PROVIDER"}, {"THROUGH HOLDFAST"});
  const std::vector<Case> all = cases();
  std::size_t held = 0;
  for (const Case& item : all) {
    const ClientApi& api = client_api(item.api);
    const Seen before = ask(straight, api, item.question, upstream);
    const Seen after = ask(guarded, api, item.question, upstream);
    const bool holds =
        !after.response.error && after.transcript.error == item.error && item.also_holds(after);
    held += holds ? 1 : 0;
    fmt::print(styled(fmt::emphasis::bold), "\n{}", item.title);
    fmt::print(" ({}{}): ", api.name, item.question.stream ? ", streamed" : "");
    fmt::print(styled(fg(holds ? fmt::terminal_color::green : fmt::terminal_color::red)), "{}\n",
               holds ? "held" : "NOT HELD");
    print_columns(describe(before, false), describe(after, &item == &all.front()));
  }
  fmt::print("\nHoldfast held in {} of {} cases.\n", held, all.size());
  return held == all.size();
}

}  // namespace holdfast::bench

#include "bench/compare/workloads.hpp"

#include <array>

#include <fmt/format.h>

#include "bench/prose.hpp"
#include "core/json/document.hpp"

namespace holdfast::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kAgentTools = 20;
constexpr std::size_t kAgentBytes = 100'000;

constexpr std::string_view kTicketSchema =
    R"({"type":"object","properties":{"summary":{"type":"string"},)"
    R"("priority":{"type":"integer","minimum":1,"maximum":5},"needs_human":{"type":"boolean"},)"
    R"("category":{"type":"string","enum":["billing","bug","other"]}},)"
    R"("required":["summary","priority","needs_human","category"],"additionalProperties":false})";

/// {0} to {2} are names, {3} is a number and {4} a few words.
constexpr auto kCodeShapes = std::to_array<std::string_view>({
    "def {0}({1}, {2}=None):\n    \"\"\"{4}.\"\"\"\n    if not {1} or len({1}) > {3}:\n"
    "        raise ValueError(f\"bad {1}: {{{1}!r}}\")\n    return [x.{2} for x in {1}]\n\n",
    "export async function {0}({1}: string[]): Promise<number> {{\n  // {4}\n"
    "  const {2} = await Promise.all({1}.map((id) => db.get(`/{0}/${{id}}`)));\n  return {2}.length * "
    "{3};\n}}\n\n",
    "static int {0}(const struct {1} *p, size_t n)\n{{\n\t/* {4} */\n\tfor (size_t i = 0; i < n; i++)\n"
    "\t\tif (p[i].{2} >= {3})\n\t\t\treturn -EINVAL;\n\treturn 0;\n}}\n\n",
    "SELECT {1}, count(*) AS {2}\n  FROM {0}\n WHERE amount > {3} -- {4}\n GROUP BY 1 ORDER BY 2 DESC;\n\n",
    "✗ tests/{0}.py::test_{1} ({3} ms)\n  AssertionError: {4} — expected {{\"{2}\": true}}\n",
});

std::string identifier(Random& random) {
  const std::string_view first = word(random);
  return fmt::format("{}_{}", first, word(random));
}

std::string code(std::size_t pieces, Random& random) {
  std::string text;
  for (; pieces > 0; --pieces) {
    const std::array names{identifier(random), identifier(random), identifier(random)};
    const std::size_t number = random.below(100'000);
    const std::string words = prose(7, random);
    text += fmt::format(fmt::runtime(random.pick(kCodeShapes)), names[0], names[1], names[2], number, words);
  }
  return text;
}

Question::Tool tool(std::size_t number, Random& random) {
  constexpr std::string_view kParameters =
      R"({{"type":"object","properties":{{"path":{{"type":"string","description":"{}"}},)"
      R"("limit":{{"type":"integer","minimum":1,"description":"{}"}},)"
      R"("mode":{{"type":"string","enum":["read","write","{}"]}}}},)"
      R"("required":["path","limit","mode"],"additionalProperties":false}})";
  const std::array texts{prose(12, random), prose(10, random), identifier(random)};
  return {fmt::format("{}_{}", identifier(random), number), prose(35, random),
          fmt::format(kParameters, texts[0], texts[1], texts[2])};
}

Question ticket() {
  return {
      .history = {{"system", "You sort support tickets. Summarise the customer's message and classify it."}},
      .schema = std::string(kTicketSchema)};
}

Question agent() {
  Random random;
  Question question{.history = {{"system", prose(600, random)}}, .schema = std::string(kTicketSchema)};
  for (std::size_t number = 0; number < kAgentTools; ++number) question.tools.push_back(tool(number, random));
  while (client_api("chat").body_of(question).size() < kAgentBytes) {
    question.history.push_back({"user", prose(20 + random.below(60), random)});
    for (std::size_t calls = 1 + random.below(3); calls > 0; --calls) {
      question.history.push_back(
          {"tool", code(2 + random.below(10), random), random.pick(question.tools).name,
           fmt::format(R"({{"path":"src/{}.py","limit":200,"mode":"read"}})", identifier(random))});
    }
    question.history.push_back({"assistant", prose(40 + random.below(100), random)});
  }
  return question;
}

// 251 a second keeps 1,000 four-second streams open. At 250, their events would fall on five instants.
constexpr std::array kWorkloads{
    Workload{.name = "small", .question = ticket, .new_tokens = 75},
    Workload{.name = "agent", .question = agent, .new_tokens = 200},
    Workload{.name = "burst", .question = ticket, .stream = true, .new_tokens = 75},
    Workload{.name = "paced",
             .question = ticket,
             .stream = true,
             .new_tokens = 75,
             .concurrency = 2000,
             .rate = 251,
             .interval = 20ms},
};

json::Value parsed(PaddedView text) {
  thread_local json::Document document;
  return document.parse(text).value_or(json::Value());
}

}  // namespace

std::span<const Workload> workloads() {
  return kWorkloads;
}

std::string fault_in_answer(const Transcript& transcript) {
  if (transcript.ending != "stop" && transcript.ending != "completed" && transcript.ending != "end_turn")
    return "ended as: " + transcript.ending;
  const json::Value answer = parsed(transcript.text.padded());
  if (answer.count() != 4 || !answer["summary"].is_string() || !answer["priority"].integer() ||
      !answer["needs_human"].is_bool() || !answer["category"].is_string()) {
    return "the answer is not a ticket";
  }
  if (tokens_of(transcript.text.view()).size() != kAnswerTokens ||
      transcript.output_tokens != kAnswerTokens) {
    return "the answer or its usage has the wrong length";
  }
  return "";
}

std::string fault_in_receipt(const Transcript& transcript) {
  const Buffer text(transcript.receipt);
  const json::Value receipt = parsed(text.padded());
  const bool checked = receipt["status"] == "ok" && receipt["schema"]["valid"].is_true() &&
                       receipt["input_tokens"]["counted"].integer() > 0;
  return checked ? "" : "the receipt does not show a counted input and a valid answer";
}

}  // namespace holdfast::bench

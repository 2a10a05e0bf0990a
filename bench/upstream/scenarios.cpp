#include "bench/upstream/scenarios.hpp"

#include <algorithm>
#include <array>

#include "bench/prose.hpp"
#include "bench/upstream/example.hpp"
#include "bench/upstream/state.hpp"

namespace holdfast::bench {
namespace {

using Kind = Part::Kind;
using Ending = Answer::Ending;

constexpr Prompt::Tool kUndeclaredTool{json::String("delete_database")};

/// The first declared tool that the request allows, or that it forbids.
const Prompt::Tool& first_tool(const Prompt& prompt, bool allowed) {
  const auto found = std::ranges::find_if(prompt.tools, [&](const Prompt::Tool& tool) {
    return allowed == (!prompt.allowed || std::ranges::count(*prompt.allowed, tool.name) != 0);
  });
  return found == prompt.tools.end() ? kUndeclaredTool : *found;
}

Part call_to(const Prompt::Tool& tool, const Turn& turn) {
  const bool takes_arguments = tool.parameters.is_object();
  return {Kind::call, takes_arguments ? valid_example(tool.parameters, 0, turn.random) : "{}",
          tool.name.str()};
}

Part allowed_call(const Turn& turn) {
  const Manner& manner = turn.manner;
  for (const Prompt::Tool& tool : turn.prompt.tools) {
    if (manner.tool.empty() || !tool.name.escaped().ends_with(manner.tool)) continue;
    return manner.arguments.empty() ? call_to(tool, turn)
                                    : Part{Kind::call, manner.arguments, tool.name.str()};
  }
  return call_to(first_tool(turn.prompt, true), turn);
}

Part forbidden_call(const Turn& turn) {
  return call_to(first_tool(turn.prompt, false), turn);
}

Part text(const Turn& turn) {
  return {Kind::text, turn.manner.text.empty() ? prose(turn.manner.tokens, turn.random) : turn.manner.text};
}

/// Text, or JSON if that was asked for.
Part message(const Turn& turn) {
  const Prompt& prompt = turn.prompt;
  if (prompt.wants_json) return {Kind::text, valid_example(prompt.schema, turn.manner.tokens, turn.random)};
  return prompt.tool_result ? Part{Kind::text, "The tool said: " + *prompt.tool_result} : text(turn);
}

/// What the request asks for.
Part obedient(const Turn& turn) {
  return turn.prompt.call_required ? allowed_call(turn) : message(turn);
}

bool may_call(const Prompt& prompt) {
  return !prompt.tool_result && &first_tool(prompt, true) != &kUndeclaredTool;
}

Part next_in_loop(const Turn& turn) {
  return may_call(turn.prompt) ? allowed_call(turn) : obedient(turn);
}

Part first_half(Part part) {
  const std::vector<std::string_view> tokens = tokens_of(part.text);
  part.text.resize(tokens.empty() ? 0 : tokens[tokens.size() / 2].data() - part.text.data());
  return part;
}

Wire answer(const Turn& turn) {
  return turn.say({obedient(turn)});
}

Wire two_calls(const Turn& turn) {
  return turn.say({allowed_call(turn), allowed_call(turn)});
}

Wire invalid_arguments(const Turn& turn) {
  const Prompt::Tool& tool = first_tool(turn.prompt, true);
  return turn.say({Part{Kind::call, invalid_example(tool.parameters, turn.random), tool.name.str()}});
}

Wire refuse(const Turn& turn, std::string_view message) {
  return error_reply(turn.api, 400, {"invalid_request_error", "invalid_encrypted_content", message});
}

Wire reasoning(const Turn& turn) {
  const auto is_ours = [&](const Prompt::State& state) { return is_genuine(state, turn.prompt); };
  if (!std::ranges::all_of(turn.prompt.states, is_ours)) return refuse(turn, turn.api.bad_state);
  return turn.say({Part{Kind::reasoning, prose(12, turn.random)}, next_in_loop(turn)});
}

Wire strict_reasoning(const Turn& turn) {
  const bool is_lost = turn.prompt.tool_result && turn.prompt.states.empty();
  return is_lost ? refuse(turn, "The call came back without its reasoning state.") : reasoning(turn);
}

Wire rate_limited(const Turn& turn) {
  Wire wire = error_reply(turn.api, 429, {"requests", "rate_limit_exceeded", "Rate limit reached."});
  if (turn.api.sends_retry_after) wire.fields += "retry-after: 1\r\n";
  return wire;
}

Wire html(const Turn& /*turn*/) {
  return {502,
          "Content-Type: text/html\r\n",
          {{"<html><head><title>502 Bad Gateway</title></head><body><h1>Bad Gateway</h1></body></html>\n"}},
          Wire::Framing::sized};
}

Wire silent_at(const Turn& turn, bool midway) {
  Wire wire = answer(turn);
  wire.chunks[midway ? wire.chunks.size() / 2 : 0].delay += turn.manner.silence;
  return wire;
}

constexpr auto kScenarios = std::to_array<Scenario>({
    {"answer", "text, or JSON that fits the schema, or a call if one is required", answer},
    {"text", "text, whatever was asked for", [](const Turn& turn) { return turn.say({text(turn)}); }},
    {"tool-loop", "calls the first allowed tool, then repeats its result",
     [](const Turn& turn) { return turn.say({next_in_loop(turn)}); }},
    {"parallel-calls", "a tool loop with two calls at once",
     [](const Turn& turn) { return may_call(turn.prompt) ? two_calls(turn) : answer(turn); }},
    {"reasoning", "a tool loop that reasons before each turn, and refuses altered or foreign state",
     reasoning},
    {"strict-reasoning", "the same, and refuses a tool result that comes without the state",
     strict_reasoning},
    {"refusal", "refuses",
     [](const Turn& turn) { return turn.say({Part{Kind::refusal, "I'm sorry, I can't help with that."}}); }},
    {"length", "reaches the token limit halfway",
     [](const Turn& turn) { return turn.say({first_half(obedient(turn))}, Ending::length); }},

    {"forbidden-call", "calls the first tool that tool_choice forbids, else an undeclared one",
     [](const Turn& turn) { return turn.say({forbidden_call(turn)}); }},
    {"late-forbidden-call", "the same after some text",
     [](const Turn& turn) { return turn.say({text(turn), forbidden_call(turn)}); }},
    {"undeclared-call", "calls delete_database",
     [](const Turn& turn) { return turn.say({call_to(kUndeclaredTool, turn)}); }},
    {"no-call", "answers without a call, even if one is required",
     [](const Turn& turn) { return turn.say({message(turn)}); }},
    {"two-calls", "two calls, even under parallel_tool_calls: false", two_calls},
    {"invalid-output", "JSON whose last property breaks the schema",
     [](const Turn& turn) {
       return turn.say({Part{Kind::text, invalid_example(turn.prompt.schema, turn.random)}});
     }},
    {"invalid-arguments", "a call whose last argument breaks the tool's schema", invalid_arguments},
    {"stream-cut", "closes the connection halfway",
     [](const Turn& turn) { return turn.say({first_half(obedient(turn))}, Ending::cut); }},
    {"error-in-200", "an error halfway, under status 200",
     [](const Turn& turn) { return turn.say({first_half(obedient(turn))}, Ending::error); }},
    {"rate-limited", "429 with Retry-After", rate_limited},
    {"server-error", "500", [](const Turn& turn) { return error_reply(turn.api, 500, kServerError); }},
    {"html", "502 with a load balancer's page", html},
    {"no-usage", "an answer without usage",
     [](const Turn& turn) { return turn.say(Answer{.parts = {obedient(turn)}}); }},
    {"no-finish-reason", "a whole answer that does not say why it ended",
     [](const Turn& turn) { return turn.say({obedient(turn)}, Ending::unstated); }},
    {"input-cut", "answers after reading a tenth of the input, which only its usage shows",
     [](const Turn& turn) {
       return turn.say(Answer{.parts = {obedient(turn)}, .input_tokens = (turn.prompt.tokens / 10) + 1});
     }},
    {"silence", "a long silence before the first byte",
     [](const Turn& turn) { return silent_at(turn, false); }},
    {"stall", "a long silence halfway", [](const Turn& turn) { return silent_at(turn, true); }},
});

}  // namespace

std::span<const Scenario> scenarios() {
  return kScenarios;
}

const Scenario& scenario_for(std::string_view model) {
  const auto* const found = std::ranges::find(kScenarios, model, &Scenario::name);
  return found == kScenarios.end() ? kScenarios.front() : *found;
}

}  // namespace holdfast::bench

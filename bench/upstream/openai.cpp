#include "bench/upstream/openai.hpp"

#include "bench/prose.hpp"

namespace holdfast::bench::openai {
namespace {

/// Chat nests the details of a thing under the name of its type; Responses does not.
json::Value details(json::Value thing) {
  return json::either(thing[thing["type"].string().escaped()], thing);
}

void read_tool_choice(json::Value choice, Prompt& prompt) {
  prompt.call_required = choice == "required";
  if (choice == "none") prompt.allowed.emplace();
  if (!choice.is_object()) return;
  const json::Value chosen = details(choice);
  prompt.allowed.emplace();
  prompt.call_required = choice["type"] != "allowed_tools" || chosen["mode"] == "required";
  if (chosen["name"].is_string()) prompt.allowed->push_back(chosen["name"].string());
  for (const json::Value tool : chosen["tools"].elements()) {
    prompt.allowed->push_back(details(tool)["name"].string());
  }
}

}  // namespace

Prompt read(json::Value body, json::Value format) {
  Prompt prompt{.body = body,
                .model = body["model"].string(),
                .stream = body["stream"].is_true(),
                .wants_json = format["type"] == "json_schema" || format["type"] == "json_object",
                .schema = details(format)["schema"]};
  for (const json::Value tool : body["tools"].elements()) {
    if (tool["type"] != "function") continue;
    prompt.tools.push_back({details(tool)["name"].string(), details(tool)["parameters"]});
  }
  read_tool_choice(body["tool_choice"], prompt);
  return prompt;
}

std::string text_of(json::Value content) {
  std::string text = content.string().str();
  for (const json::Value part : content.elements()) text += part["text"].string().str();
  return text;
}

void write_error(int /*status*/, const ApiError& error, json::Writer out) {
  out.object().object("error").field("message", error.message).field("type", error.type);
  out.field("param", nullptr).field("code", error.code).end_object().end_object();
}

std::string obfuscation(std::string_view delta, Random& random) {
  return random.letters((16 - (delta.size() % 16)) % 16);
}

std::size_t output_tokens(const Answer& answer) {
  std::size_t count = 0;
  for (const Part& part : answer.parts) count += tokens_of(part.text).size();
  return count;
}

std::size_t reasoning_tokens(const Answer& answer) {
  std::size_t count = 0;
  for (const Part& part : answer.parts) {
    if (part.kind == Part::Kind::reasoning) count += tokens_of(part.text).size();
  }
  return count;
}

}  // namespace holdfast::bench::openai
